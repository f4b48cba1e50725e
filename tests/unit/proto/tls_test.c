#include "support/flow_rig.h"

#define EXTENSIONS "\0\0\0\x0b\0\x09\0\0\6x.test\0\x10\0\x08\0\6\2h2\2h3"
#define EXPECT_HELLO(r, text) EXPECT(r, text, ACTION_TLS, FIELD_TLS_SERVER_NAME, FIELD_TLS_ALPN)

/* A hello in records of a size, with `padding` bytes of empty extensions at its end. */
static struct buffer hello_in_records(size_t record_size, size_t padding)
{
	struct buffer hello = { 0 }, out = { 0 };

	add_be(&hello, 0x01000000 + 43 + BYTES(EXTENSIONS).len + padding, 4);
	buffer_add(&hello, BYTES("\3\3................................\0\0\2\x13\1\1\0"));
	add_be(&hello, BYTES(EXTENSIONS).len + padding, 2);
	buffer_add(&hello, BYTES(EXTENSIONS));
	for (size_t i = 0; i < padding; i += 4)
		add_be(&hello, 0x00150000, 4);
	for (struct bytes rest = buffer_bytes(&hello); rest.len;
	     rest = bytes_after(rest, record_size)) {
		add_be(&out, 0x1603010000 + bytes_first(rest, record_size).len, 5);
		buffer_add(&out, bytes_first(rest, record_size));
	}
	buffer_free(&hello);
	return out;
}

static void a_hello_is_read_across_segments_and_records(void **state)
{
	struct rig *r = *state;

	for (size_t record_size = 1; record_size < 200; record_size *= 3) {
		struct buffer hello = hello_in_records(record_size, 0);

		for (size_t cut = 0; cut < hello.len; cut++) {
			struct pair p = rig_connect(r, 8443);

			rig_send_at(r, &p, CLIENT, cut, bytes_after(buffer_bytes(&hello), cut));
			rig_send(r, &p, CLIENT, bytes_make(hello.p, cut));
			EXPECT_HELLO(r, "x.test h2,h3");
			EXPECT(r, "tls x.test", ACTION_CONNECTION, FIELD_NETWORK_PROTOCOL,
			       FIELD_DESTINATION_DOMAIN);
			rig_reset(r);
		}
		buffer_free(&hello);
	}
	EXPECT_COUNT(r, "tls_malformed", 0);
}

static void a_hello_cut_at_any_length_gives_what_it_has(void **state)
{
	struct rig *r = *state;
	struct buffer hello = hello_in_records(200, 0);

	for (size_t cut = 0; cut < hello.len; cut++) {
		struct pair p = rig_connect(r, 443);

		rig_send(r, &p, CLIENT, bytes_make(hello.p, cut));
		flow_table_finish(r->flows);
		EXPECT_HELLO(r, cut < 11 ? "" : cut < hello.len - 12 ? "- -" : "x.test -");
		rig_reset(r);
	}
	EXPECT_COUNT(r, "tls_malformed", hello.len - 6);
	buffer_free(&hello);
}

static void a_hello_in_a_tunnel_does_not_name_the_proxy(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 3128);
	struct buffer hello = hello_in_records(200, 0);

	rig_say(r, &p, CLIENT, "CONNECT x.test:443 HTTP/1.1\r\nHost: x.test\r\n\r\n");
	rig_say(r, &p, SERVER, "HTTP/1.1 200 OK\r\n\r\n");
	rig_send(r, &p, CLIENT, buffer_bytes(&hello));
	EXPECT(r, "http - -|http - -|tls - x.test", ACTION_COUNT, FIELD_NETWORK_PROTOCOL,
	       FIELD_DESTINATION_DOMAIN, FIELD_TLS_SERVER_NAME);
	buffer_free(&hello);
}

static void nothing_is_held_after_the_hello_or_its_cap(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 443);
	struct buffer hello = hello_in_records(16384, 100000);

	rig_send(r, &p, CLIENT, buffer_bytes(&hello));
	rig_send_at(r, &p, SERVER, 500, BYTES("out of order"));
	EXPECT_HELLO(r, "x.test h2,h3");
	EXPECT_COUNT(r, "tls_hellos_overlong", 1);
	EXPECT_COUNT(r, "flows_held_bytes", 0);
	buffer_free(&hello);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_hello_is_read_across_segments_and_records),
		RIG_TEST(a_hello_cut_at_any_length_gives_what_it_has),
		RIG_TEST(a_hello_in_a_tunnel_does_not_name_the_proxy),
		RIG_TEST(nothing_is_held_after_the_hello_or_its_cap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
