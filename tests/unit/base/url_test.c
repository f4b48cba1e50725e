#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/url.h"

#define assert_text(b, text) assert_true(bytes_equal(b, bytes_of(text)))

static void a_url_is_split_into_its_parts(void **state)
{
	struct url url = url_parse(BYTES("redis+x://u:p#@ss@[::1]:7/a/b?k=v=w&flag"));
	struct bytes name, value;

	(void)state;
	assert_text(url.scheme, "redis+x");
	assert_text(url.login, "u:p#@ss");
	assert_text(url.server, "[::1]:7");
	assert_text(url.path, "/a/b");
	assert_true(url_next_parameter(&url.query, &name, &value));
	assert_text(name, "k");
	assert_text(value, "v=w");
	assert_true(url_next_parameter(&url.query, &name, &value));
	assert_text(value, "");
	assert_false(url_next_parameter(&url.query, &name, &value));
}

static void a_target_leads_where_a_proxy_would_go(void **state)
{
	(void)state;
	assert_text(url_split(BYTES("GET"), BYTES("http://a#@b/")).host, "a");
	assert_int_equal(url_split(BYTES("GET"), BYTES("HTTPS://u@a/")).port, 443);
	assert_int_equal(url_split(BYTES("connect"), BYTES("a:8")).port, 8);
	assert_false(url_split(BYTES("GET"), BYTES("a:8")).absolute);
	assert_false(url_split(BYTES("GET"), BYTES("/?u=http://a/")).absolute);
}

static void a_named_server_is_read_strictly(void **state)
{
	static const char *const bad[] = { "",     ":1", "[]",  "[::1",   "[::1]x:1",
		                           "a::1", "h:", "h:0", "h:65536" };
	struct bytes host;
	uint16_t port;

	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		assert_non_null(url_split_server(bytes_of(bad[i]), &host, &port));
	assert_null(url_split_server(BYTES("[::1]:65535"), &host, &port));
	assert_text(host, "::1");
	assert_int_equal(port, 65535);
}

static void percent_encoding_goes_both_ways(void **state)
{
	struct buffer out = { 0 };

	(void)state;
	url_decode(&out, BYTES("%41%2f%zz%4"));
	assert_text(buffer_bytes(&out), "A/%zz%4");
	assert_true(url_has_stray_percent(BYTES("%41%4")));
	assert_false(url_has_stray_percent(BYTES("%41")));
	buffer_clear(&out);
	url_encode(&out, BYTES("a~/\0\xff"));
	assert_text(buffer_bytes(&out), "a~%2F%00%FF");
	buffer_free(&out);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_url_is_split_into_its_parts),
		cmocka_unit_test(a_target_leads_where_a_proxy_would_go),
		cmocka_unit_test(a_named_server_is_read_strictly),
		cmocka_unit_test(percent_encoding_goes_both_ways),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
