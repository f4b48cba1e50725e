#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include <cmocka.h>

#include "event/pack.h"

static struct endpoint endpoint(const char *address, uint16_t port)
{
	struct endpoint end = { .port = port };

	assert_true(address_parse(bytes_of(address), &end.address));
	return end;
}

static void begin_flow(struct event *e, enum transport transport, struct endpoint client,
                       struct endpoint server)
{
	event_begin(e, ACTION_HTTP, 1, (struct origin){ "f", 7 });
	event_set_flow(e, transport, &client, &server);
}

/* "-" stands for an absent field. */
static void expect(const struct event *e, enum field f, const char *want)
{
	char scratch[FIELD_TEXT_SIZE], got[256];
	struct bytes text = event_has(e, f) ? field_text(f, &e->values[f], scratch) : BYTES("-");

	snprintf(got, sizeof(got), "%.*s", BYTES_ARG(text));
	assert_string_equal(got, want);
}

static void a_mapped_address_is_ipv4(void **state)
{
	struct event e = { 0 };
	struct address a;

	(void)state;
	begin_flow(&e, TRANSPORT_TCP, endpoint("fe80:0:0::1%eth0", 1),
	           endpoint("::ffff:10.0.20.255", 0));
	expect(&e, FIELD_SOURCE_IP, "fe80::1");
	expect(&e, FIELD_DESTINATION_IP, "10.0.20.255");
	expect(&e, FIELD_DESTINATION_IS_IPV6, "false");
	expect(&e, FIELD_DESTINATION_PORT, "-");
	assert_false(address_parse(BYTES("10.0.0.1\0x"), &a));
	assert_false(address_parse(BYTES("10.0.0"), &a));
	event_free(&e);
}

/* The value is the example of the Community ID specification. */
static void the_community_id_is_the_same_both_ways(void **state)
{
	const struct endpoint a = endpoint("128.232.110.120", 34855),
			      b = endpoint("66.35.250.204", 80);
	struct event e = { 0 };

	(void)state;
	for (int turn = 0; turn < 2; turn++) {
		begin_flow(&e, TRANSPORT_TCP, turn ? a : b, turn ? b : a);
		event_add_community_id(&e);
		expect(&e, FIELD_NETWORK_COMMUNITY_ID, "1:LQU9qZlK+B5F3KDmev6m5PMibrg=");
	}
	event_free(&e);
}

static void each_form_of_target_gives_its_url(void **state)
{
	static const struct {
		const char *method, *target, *host, *full, *domain, *port, *path, *query;
	} cases[] = {
		{ "GET", "/a.php?x=1", "h:81", "http://h:81/a.php?x=1", "h", "81", "/a.php",
		  "x=1" },
		{ "GET", "/?", "[::1]:8000", "http://[::1]:8000/?", "::1", "8000", "/", "" },
		{ "GET", "/a#b?c", "", "http://[fd00::2]:8080/a#b?c", "-", "-", "/a#b", "c" },
		{ "GET", "HTTP://u:p@x@real?q", "decoy", "HTTP://u:p@x@real?q", "real", "-", "/",
		  "q" },
		{ "GET", "/go?to=http://x/", "h", "http://h/go?to=http://x/", "h", "-", "/go",
		  "to=http://x/" },
		{ "CONNECT", "real:443", "decoy", "real:443", "real", "443", "-", "-" },
	};
	struct event e = { 0 };

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		begin_flow(&e, TRANSPORT_TCP, endpoint("fd00::1", 1), endpoint("fd00::2", 8080));
		event_set_text(&e, FIELD_HTTP_METHOD, bytes_of(cases[i].method));
		event_set_url(&e, bytes_of(cases[i].target), bytes_of(cases[i].host));
		expect(&e, FIELD_URL_ORIGINAL, cases[i].target);
		expect(&e, FIELD_URL_FULL, cases[i].full);
		expect(&e, FIELD_URL_DOMAIN, cases[i].domain);
		expect(&e, FIELD_URL_PORT, cases[i].port);
		expect(&e, FIELD_URL_PATH, cases[i].path);
		expect(&e, FIELD_URL_QUERY, cases[i].query);
	}
	event_free(&e);
}

static void a_fork_loop_does_not_grow_a_chain(void **state)
{
	struct process *last = NULL;

	(void)state;
	for (uint32_t pid = 1; pid < 5 * PROCESS_MAX_DEPTH; pid++) {
		struct process *p =
			process_new(&(struct process_facts){ .pid = pid, .parent = last });

		assert_in_range(p->depth, 0, PROCESS_MAX_DEPTH);
		if (last) {
			assert_string_equal(p->facts.parent->guid, last->guid);
			assert_string_not_equal(p->guid, last->guid);
		}
		process_release(last);
		last = p;
	}
	process_release(last);
}

static void a_packed_event_comes_back_whole_or_not_at_all(void **state)
{
	const struct bytes answers[] = { BYTES("one"), BYTES("") };
	const struct native native = { BYTES("EventID"), BYTES("1"), NATIVE_NUMBER };
	struct event e = { 0 }, back = { 0 };
	struct buffer packed = { 0 };

	(void)state;
	begin_flow(&e, TRANSPORT_UDP, endpoint("10.0.0.1", 5), endpoint("10.0.0.2", 53));
	event_set_list(&e, FIELD_DNS_ANSWERS, answers, COUNT_OF(answers));
	e.natives = &native;
	e.native_count = 1;
	event_pack(&e, &packed);
	for (size_t len = 0; len < packed.len; len++)
		assert_int_not_equal(event_unpack(&back, bytes_make(packed.p, len)), 0);
	assert_int_equal(event_unpack(&back, buffer_bytes(&packed)), 0);
	assert_int_equal(back.origin.record, 7);
	expect(&back, FIELD_DESTINATION_IP, "10.0.0.2");
	expect(&back, FIELD_NETWORK_TRANSPORT, "udp");
	assert_int_equal(event_list(&back, FIELD_DNS_ANSWERS).count, 2);
	assert_int_equal(event_native(&back, BYTES("EventID"))->type, NATIVE_NUMBER);
	buffer_free(&packed);
	event_free(&e);
	event_free(&back);
}

static void no_two_fields_share_a_name(void **state)
{
	(void)state;
	for (enum field f = 0; f < FIELD_COUNT; f++)
		for (struct bytes names = bytes_of(field_def(f)->names); names.len;)
			assert_int_equal(field_named(bytes_split(&names, ' ')), f);
}

static void ipv4_is_read_as_libc_reads_it(void **state)
{
	static const char *const parts[] = { "",    "0",    "00", "07", "9",  "255",
		                             "256", "1000", "1 ", "a",  "1.1" };
	const size_t n = COUNT_OF(parts);

	(void)state;
	for (size_t i = 0; i < n * n * n * n; i++) {
		struct address ours;
		uint8_t theirs[4];
		char text[32];

		snprintf(text, sizeof(text), "%s.%s.%s.%s", parts[i % n], parts[i / n % n],
		         parts[i / n / n % n], parts[i / n / n / n]);
		bool good = inet_pton(AF_INET, text, theirs) == 1;
		assert_int_equal(address_parse(bytes_of(text), &ours), good);
		if (good)
			assert_memory_equal(ours.bytes + 12, theirs, sizeof(theirs));
	}
	assert_false(address_parse(BYTES("10.0.1"), &(struct address){ 0 }));
}

static void a_whole_number_may_end_in_point_zero(void **state)
{
	struct event e = { 0 };

	(void)state;
	assert_false(event_parse_field(&e, FIELD_DESTINATION_PORT, BYTES("80.5")));
	assert_true(event_parse_field(&e, FIELD_DESTINATION_PORT, BYTES("80.0")));
	expect(&e, FIELD_DESTINATION_PORT, "80");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapped_address_is_ipv4),
		cmocka_unit_test(the_community_id_is_the_same_both_ways),
		cmocka_unit_test(each_form_of_target_gives_its_url),
		cmocka_unit_test(a_fork_loop_does_not_grow_a_chain),
		cmocka_unit_test(a_packed_event_comes_back_whole_or_not_at_all),
		cmocka_unit_test(ipv4_is_read_as_libc_reads_it),
		cmocka_unit_test(a_whole_number_may_end_in_point_zero),
		cmocka_unit_test(no_two_fields_share_a_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
