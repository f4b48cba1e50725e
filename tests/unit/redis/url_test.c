#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "output/sink/shard.h"
#include "redis/cluster.h"
#include "redis/url.h"

static void urls_are_taken_apart(void **state)
{
	struct arena arena = { 0 };
	struct redis_url url;
	struct error error;

	(void)state;
	assert_int_equal(redis_url_parse(&url, &arena, "redis://cache", &error), 0);
	assert_string_equal(url.name, "redis://cache:6379?list=strayflow:alerts");
	assert_int_equal(url.user.len + url.password.len, 0);

	assert_int_equal(
		redis_url_parse(&url, &arena, "redis://al:p@%2Fw@[::1]:7/3?stream=a%20b", &error),
		0);
	assert_string_equal(url.name, "redis://[::1]:7/3?stream=a b");
	assert_string_equal(url.servers[0].host, "::1");
	assert_true(bytes_equal(url.user, BYTES("al")));
	assert_true(bytes_equal(url.password, BYTES("p@/w")));

	assert_int_equal(redis_url_parse(&url, &arena, "redis://pw@h/?channel=c", &error), 0);
	assert_true(!url.user.len && bytes_equal(url.password, BYTES("pw")));
	assert_int_equal(url.structure, REDIS_CHANNEL);
	arena_free(&arena);
}

static void bad_urls_are_refused_without_their_password(void **state)
{
	static const char *const urls[] = {
		"redis://",
		"redis:/h",
		"redis://:sesame@",
		"redis://h:0",
		"redis://h:65536",
		"redis://[::1",
		"redis://::1",
		"redis://h/x",
		"redis://h?list=",
		"redis://h?sesame=1",
		"redis://:sesame%@h",
		"redis://h?list=a&stream=b",
		"redis://u:sesame/x@h",
		"redis://u:1?sesame@h",
		"redis://h,,i",
		"redis://a,b,c,d,e,f,g,h,i,j,k,l,m,n,o,p,q",
		"redis://:sesame@h?password=sesame",
		"redis://h?password_env=sesame",
		"redis://h?ca=ca.pem",
		"rediss://h?key=key.pem",
		"redis://h?list=a&list=a",
		"redis://h?list=a&maxlen=5",
		"redis://h?stream=a&maxlen=0",
		"redis://h?stream=a&shards=257",
		"redis://h?stream=a&shard_by=host.name",
		"redis://h?channel=a&replicas=1",
		"redis://h?sentinel_password=sesame",
		"redis://h/1?db=2",
		"redis+unix://host/path",
		"redis+unix://:sesame@",
	};
	struct arena arena = { 0 };
	struct redis_url url;
	struct error error;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(urls); i++) {
		assert_int_equal(redis_url_parse(&url, &arena, urls[i], &error), -EINVAL);
		assert_null(strstr(error.text, "sesame"));
	}
	arena_free(&arena);
}

static void servers_sockets_and_shards_are_named(void **state)
{
	struct arena arena = { 0 };
	struct redis_url url;
	struct error error;

	(void)state;
	assert_int_equal(redis_url_parse(&url, &arena,
	                                 "rediss://:pw@a,b:7?sentinel=m&stream=s&shards=12",
	                                 &error),
	                 0);
	assert_string_equal(url.name, "rediss://a:26379,b:7?stream=s&shards=12&sentinel=m");
	assert_true(url.servers[0].tls && url.servers[1].tls);
	assert_true(bytes_equal(url.streams[11], BYTES("s:{11}")));
	redis_url_close(&url);

	assert_int_equal(redis_url_parse(&url, &arena, "redis+unix://:pw@/run/r%20s?db=2", &error),
	                 0);
	assert_string_equal(url.servers[0].socket_path, "/run/r s");
	assert_string_equal(url.name, "redis+unix:///run/r s?list=strayflow:alerts&db=2");
	arena_free(&arena);
}

static void slots_and_redirects_follow_the_specification(void **state)
{
	static const char *const others[] = { "MOVED",          "MOVED 16384 h:1", "MOVED 1 h",
		                              "MOVED 1 h:0",    "MOVED 1 ",        "ASKING 1 h:1",
		                              "ERR MOVED 1 h:1" };
	struct cluster_redirect to;

	(void)state;
	assert_int_equal(cluster_slot(BYTES("123456789")), 0x31c3);
	assert_int_equal(cluster_slot(BYTES("a{123456789}{b}")), 0x31c3);
	assert_int_not_equal(cluster_slot(BYTES("{}{123456789}")), 0x31c3);

	assert_true(cluster_redirect_parse(&to, BYTES("MOVED 3999 ::1:6381"), "from"));
	assert_true(!to.ask && to.slot == 3999 && to.address.port == 6381);
	assert_string_equal(to.address.host, "::1");
	assert_true(cluster_redirect_parse(&to, BYTES("ASK 0 :6380"), "from") && to.ask);
	assert_string_equal(to.address.host, "from");
	for (size_t i = 0; i < COUNT_OF(others); i++)
		assert_false(cluster_redirect_parse(&to, bytes_of(others[i]), "from"));
}

static void a_site_is_the_same_however_it_is_reached(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"url\":{\"domain\":\"A.b.Evil.example.\"}}", "evil.example" },
		{ "{\"dns\":{\"question\":{\"name\":\"6162.evil.co.uk\"}},\"destination\":{\"ip\":"
		  "\"10.0.0.2\"}}",
		  "evil.co.uk" },
		{ "{\"strayflow\":{\"target\":{\"proxied\":true,\"endpoint\":\"w.evil.io:443\"}},"
		  "\"destination\":{\"domain\":\"proxy.corp\"}}",
		  "evil.io" },
		{ "{\"destination\":{\"ip\":\"203.0.113.9\"}}", "203.0.113.9" },
		{ "{\"destination\":{\"ip\":\"fd00::1\"}}", "fd00::1" },
		{ "{\"url\":{\"domain\":\"intranet\"}}", "intranet" },
		{ "{\"url\":{\"domain\":\".\"}}", "" },
		{ "{\"url\":7}", "" },
	};
	struct json_parser parser = { 0 };
	const struct json_node *document;
	char text[SHARD_SITE_SIZE];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(json_parse(&parser, bytes_of(cases[i][0]), &document), 0);
		assert_true(bytes_equal(shard_site(document, text), bytes_of(cases[i][1])));
	}
	/* Sensors of different versions must agree, so these numbers never change. */
	assert_int_equal(shard_of(&parser, bytes_of(cases[0][0]), BYTES(""), 256), 247);
	assert_int_equal(shard_of(&parser, bytes_of(cases[0][0]), BYTES("url.domain"), 256), 106);
	json_parser_free(&parser);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(urls_are_taken_apart),
		cmocka_unit_test(bad_urls_are_refused_without_their_password),
		cmocka_unit_test(servers_sockets_and_shards_are_named),
		cmocka_unit_test(slots_and_redirects_follow_the_specification),
		cmocka_unit_test(a_site_is_the_same_however_it_is_reached),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
