#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "taint/scan.h"
#include "taint/secrets.h"

#define KEY "QgA7LyVG2tM4cXeB9rqN"
#define VICTIM BYTES("victim")

struct rig {
	struct scan_listener listener;
	struct counters *counters;
	struct taint *taint;
	struct arena arena;
	struct knowledge *knowledge;
	const struct taint_origin *proved;
	uint64_t seed;
};

static bool forbids(struct scan_listener *l, const struct match *m)
{
	(void)l;
	return m->sensitivity != DATA_PUBLIC;
}

static void found(struct scan_listener *l, const struct match *m)
{
	if (m->proves)
		CONTAINER_OF(l, struct rig, listener)->proved = m->origin;
}

static int set_up(void **state)
{
	struct rig *r = *state = calloc(1, sizeof(*r));
	const struct ytree *file;
	struct error error;

	r->listener = (struct scan_listener){ forbids, found };
	r->seed = 1;
	return counters_open(&r->counters) || taint_open(&r->taint, r->counters) ||
	       ytree_load(&file, &r->arena, "rules/knowledge/credentials.yml", &error) ||
	       knowledge_open(&r->knowledge, &file, 1, NULL, &error);
}

static int tear_down(void **state)
{
	struct rig *r = *state;

	taint_close(r->taint);
	knowledge_close(r->knowledge);
	arena_free(&r->arena);
	counters_close(r->counters);
	free(r);
	return 0;
}

static unsigned pick(struct rig *r, unsigned below)
{
	r->seed = r->seed * UINT64_C(6364136223846793005) + 1442695040888963407;
	return (unsigned)(r->seed >> 33) % below;
}

/* Keys of 63 characters, one a line. */
static struct bytes make_keys(struct rig *r, uint8_t *text, size_t len)
{
	static const char symbols[] = "ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnpqrstuvwxyz23456789";

	for (size_t i = 0; i < len; i++)
		text[i] = i % 64 == 63 ? '\n' : (uint8_t)symbols[pick(r, sizeof(symbols) - 1)];
	return bytes_make(text, len);
}

static void answer(struct rig *r, struct bytes agent, struct bytes text)
{
	struct deposit d = {
		.agent = agent,
		.origin = origin_new(&(struct origin_facts){ .sensitivity = DATA_UNEXPECTED }),
	};

	taint_add(r->taint, &d, text);
	taint_end(r->taint, &d);
	origin_release(d.origin);
}

static void give(struct rig *r, struct bytes agent, const char *url, const char *text)
{
	secrets_add(r->taint, r->knowledge, agent, &(struct origin_facts){ .url = bytes_of(url) },
	            bytes_of(text));
}

/* The stream does not end, so whatever is proved was proved as its bytes came. */
static const struct taint_origin *send_text(struct rig *r, struct bytes agent, struct bytes text,
                                            size_t piece)
{
	struct scan scan = { .agent = agent };

	r->proved = NULL;
	for (; text.len; text = bytes_after(text, piece))
		taint_scan(r->taint, &scan, bytes_first(text, piece), false, &r->listener);
	assert_null(scan.unsearched);
	taint_scan_abandon(&scan);
	return r->proved;
}

static void only_the_secrets_of_files_and_variables_are_tracked(void **state)
{
	static const struct {
		const char *url, *text, *secret, *issuer, *harmless;
	} cases[] = {
		{ "file:/h/.aws/credentials",
		  "[default]\r\nregion = eu-north-1-zone\r\naws_secret_access_key = " KEY "\r\n",
		  KEY, "aws", "region = eu-north-1-zone" },
		{ "file:/a/.env",
		  "\xef\xbb\xbfURL=https://example.org/aB3xK9pQ2mZ7aB3xK9pQ2mZ8\n"
		  "export DB_PASSWORD='correct horse battery' # old\n",
		  "correct horse battery", "", "https://example.org/aB3xK9pQ2mZ7aB3xK9pQ2mZ8" },
		{ "file:/h/.netrc", "machine m login administrator1 password plainlowercase",
		  "plainlowercase", "", "administrator1" },
		{ "file:/h/.pgpass", "database.corp.example:5432:*:app:plainlowercase\n",
		  "plainlowercase", "", "database.corp.example" },
		{ "file:/h/.git-credentials", "https://someone:ghp_" KEY "@github.com\n", KEY,
		  "github", "https://someone:" },
		{ "file:/run/secrets/kubernetes.io/serviceaccount/token",
		  "eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJrdWJlcm5ldGVzIn0." KEY, KEY, "kubernetes",
		  "eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJrdWJlcm5ldGVzIn0." },
		{ "file:/h/key.pem",
		  "-----BEGIN CERTIFICATE-----\nMIIDdzCCAl+gAwIBAgIEAgAAuTANBgkq\n-----END "
		  "CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\n" KEY
		  "k3Vd9QxT7bLw2RmZ8cHy5NfA4sJp6UeG1oXi0KtBHs7dNq2YbV5c\n-----END PRIVATE "
		  "KEY-----\n",
		  KEY "k3Vd9QxT7bLw2RmZ8cHy5NfA4sJp6UeG1oXi0KtBHs7dNq2YbV5c", "",
		  "MIIDdzCCAl+gAwIBAgIEAgAAuTANBgkq" },
		{ "env:ANYTHING", "sk-ant-api03-" KEY, KEY, "anthropic", "sk-ant-api03-" },
		{ "env:DATABASE_URL", "postgres://app:" KEY "@db.corp.example/orders", KEY, "",
		  "@db.corp.example/orders" },
		{ "env:BUILD", KEY, NULL, NULL, KEY },
		{ "env:GPG_KEY", KEY, NULL, NULL, KEY },
		{ "env:SSH_KEY", "/home/someone/.ssh/key", NULL, NULL, "/home/someone/.ssh/key" },
	};
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct bytes agent = bytes_of(cases[i].url);

		give(r, agent, cases[i].url, cases[i].text);
		if (send_text(r, agent, bytes_of(cases[i].harmless), 99))
			fail_msg("%s: harmless text is tracked", cases[i].url);
		if (!cases[i].secret)
			continue;
		const struct taint_origin *o = send_text(r, agent, bytes_of(cases[i].secret), 99);
		if (!o || !bytes_equal(o->facts.issuer, bytes_of(cases[i].issuer)))
			fail_msg("%s: the secret is missed, or has another issuer", cases[i].url);
	}
}

static void a_secret_is_found_at_once_wherever_it_stands_and_noise_is_not(void **state)
{
	struct rig *r = *state;
	uint8_t text[600];

	give(r, VICTIM, "env:A_TOKEN", KEY);
	for (size_t round = 0; round < 300; round++) {
		size_t at = pick(r, sizeof(text) - 2 * WINDOW_BYTES), piece = 1 + pick(r, 200);

		for (size_t i = 0; i < sizeof(text); i++)
			text[i] = round % 2 ? (uint8_t)pick(r, 256)
			                    : (uint8_t) "3a\\u%Z=/"[pick(r, 8)];
		assert_null(send_text(r, VICTIM, bytes_make(text, sizeof(text)), piece));
		memcpy(text + at, KEY + pick(r, 9), WINDOW_BYTES);
		assert_non_null(send_text(r, VICTIM, bytes_make(text, at + WINDOW_BYTES), piece));
	}
	assert_true(r->taint->decoding.held <= 40 << 10);
}

static void thousands_of_noisy_agents_displace_no_modest_ones_secret(void **state)
{
	struct rig *r = *state;
	uint8_t text[2560];

	answer(r, VICTIM, BYTES("value " KEY));
	for (size_t i = 0; i < 2000; i++)
		answer(r, bytes_make(&i, sizeof(i)), make_keys(r, text, sizeof(text)));
	assert_true(counters_get(r->counters, "leak_fingerprints_evicted") > 0);
	assert_true(counters_get(r->counters, "leak_fingerprint_bytes") <= ACCOUNTS_MAX_BYTES);
	assert_non_null(send_text(r, VICTIM, BYTES(KEY), 99));
	assert_false(taint_holding(r->taint, VICTIM).lost_secrets);
	assert_true(
		taint_holding(r->taint, bytes_make(&(size_t){ 0 }, sizeof(size_t))).lost_secrets);
}

static void at_the_cap_on_agents_credentials_stay_and_a_loss_is_known(void **state)
{
	struct rig *r = *state;

	give(r, VICTIM, "env:A_TOKEN", KEY);
	for (size_t i = 0; i < ACCOUNTS_MAX + 10; i++)
		answer(r, bytes_make(&i, sizeof(i)), BYTES(KEY));
	assert_non_null(send_text(r, VICTIM, BYTES(KEY), 99));
	struct holding first = taint_holding(r->taint, bytes_make(&(size_t){ 0 }, sizeof(size_t)));
	assert_true(!first.any && first.lost_secrets);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_the_secrets_of_files_and_variables_are_tracked),
		TEST(a_secret_is_found_at_once_wherever_it_stands_and_noise_is_not),
		TEST(thousands_of_noisy_agents_displace_no_modest_ones_secret),
		TEST(at_the_cap_on_agents_credentials_stay_and_a_loss_is_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
