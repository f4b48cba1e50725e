/* The URLs of outputs, and the address in a Redis Cluster's redirect. Nothing connects. */
#include "fuzz.h"
#include "output/sink/siem_url.h"
#include "output/sink/syslog_url.h"
#include "redis/cluster.h"
#include "redis/url.h"

/* A fuzzer that copies the password elsewhere must not be taken for a leak, so it is added here. */
#define PASSWORD_GOES_HERE '\1'
#define PASSWORD "Zq7Kx"

static bool has(struct bytes text, const char *part)
{
	return bytes_search(text, bytes_of(part)) < text.len;
}

/* The fuzzer must not choose files and variables of the host to read. TLS alone reads files. */
static bool reads_the_host(struct bytes url)
{
	return has(url, "_file=") || has(url, "_env=") ||
	       bytes_starts_nocase(url, BYTES("rediss:"));
}

/* As a C string of exactly its size, for fuzz_free(). */
static struct bytes plant_password(struct bytes input)
{
	size_t at = bytes_find(input, PASSWORD_GOES_HERE);
	struct buffer text = { 0 };

	buffer_add(&text, bytes_first(input, at));
	if (at < input.len)
		buffer_add_text(&text, ":" PASSWORD "@");
	buffer_add(&text, bytes_after(input, at + 1));
	struct bytes exact = fuzz_copy(bytes_make(buffer_text(&text), text.len + 1));
	buffer_free(&text);
	return exact;
}

static size_t redis_url(struct bytes input)
{
	if (has(input, PASSWORD) || reads_the_host(input))
		return 0;
	struct bytes text = plant_password(input);
	struct arena arena = { 0 };
	struct error error = { "" };
	struct redis_url url;
	int err = redis_url_parse(&url, &arena, (const char *)text.p, &error);

	FUZZ_CHECK(!err || (error.text[0] && !strstr(error.text, PASSWORD)));
	if (!err) {
		FUZZ_CHECK(!has(url.password, PASSWORD) || !strstr(url.name, PASSWORD));
		redis_url_close(&url);
	}
	fuzz_free(text);
	arena_free(&arena);
	return !err;
}
FUZZ_TARGET("redis-url", redis_url, "sensor/redis/url.c sensor/base/url.c")

static size_t syslog_url(struct bytes input)
{
	struct bytes text = plant_password(input);
	struct arena arena = { 0 };
	struct error error = { "" };
	struct syslog_url url;
	int err = syslog_url_parse(&url, &arena, (const char *)text.p, &error);

	FUZZ_CHECK(err ? error.text[0] : url.host[0] && url.port && url.name[0]);
	FUZZ_CHECK(has(input, PASSWORD) || !strstr(error.text, PASSWORD));
	fuzz_free(text);
	arena_free(&arena);
	return !err;
}
FUZZ_TARGET("syslog-url", syslog_url, "sensor/output/sink/syslog_url.c")

static size_t siem_url(struct bytes input)
{
	struct bytes text = plant_password(input);
	struct arena arena = { 0 };
	struct error error = { "" };
	struct siem_url url;
	bool known = siem_knows((const char *)text.p);
	int err = known ? siem_url_parse(&url, &arena, (const char *)text.p, &error) : 0;

	FUZZ_CHECK(!known || (err ? error.text[0] : url.base[0] && url.name[0]));
	fuzz_free(text);
	arena_free(&arena);
	return known && !err;
}
FUZZ_TARGET("siem-url", siem_url, "sensor/output/sink/siem_url.c")

static size_t redis_redirect(struct bytes input)
{
	struct cluster_redirect redirect;
	bool read = cluster_redirect_parse(&redirect, input, "h.example");

	FUZZ_CHECK(cluster_slot(input) < CLUSTER_SLOTS && (!read || redirect.slot < CLUSTER_SLOTS));
	return read;
}
FUZZ_TARGET("redis-redirect", redis_redirect, "sensor/redis/cluster.c")
