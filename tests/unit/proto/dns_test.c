#include "support/flow_rig.h"

#define EXPECT_DNS(r, text) EXPECT(r, text, ACTION_DNS, FIELD_DNS_TYPE, FIELD_DNS_NAME)
#define RESPONSE_OF(answers) "\0\1\x81\x80\0\1\0" answers "\0\0\0\0\1a\0\0\1\0\1"

static struct pair resolver(uint16_t port)
{
	return pair_of("10.0.0.1", 40000, "10.0.0.53", port);
}

static void say(struct rig *r, struct pair *p, unsigned from, uint16_t id, const char *name)
{
	struct buffer message = { 0 };

	add_dns(&message, id, name, from == SERVER);
	rig_udp(r, p, from, buffer_bytes(&message));
	buffer_free(&message);
}

static void an_answer_that_was_asked_for_names_later_flows(void **state)
{
	struct rig *r = *state;
	struct pair p = resolver(53);

	say(r, &p, CLIENT, 7, "Asked.test");
	say(r, &p, SERVER, 7, "Asked.test");
	EXPECT(r, "query 7 A 53 - -|answer 7 A 53 NOERROR 10.9.8.7", ACTION_DNS, FIELD_DNS_TYPE,
	       FIELD_DNS_ID, FIELD_DNS_RECORD_TYPE, FIELD_DESTINATION_PORT, FIELD_DNS_RESPONSE_CODE,
	       FIELD_DNS_RESOLVED_IP);
	say(r, &p, SERVER, 8, "forged.test");
	p = rig_connect(r, 3128);
	rig_say(r, &p, CLIENT, "GET http://far.test/ HTTP/1.1\r\nHost: far.test\r\n\r\n");
	EXPECT(r, "dns -|http Asked.test", ACTION_CONNECTION, FIELD_NETWORK_PROTOCOL,
	       FIELD_DESTINATION_DOMAIN);
}

static void a_copy_is_no_event_but_a_retransmission_is(void **state)
{
	struct rig *r = *state;
	struct pair p = resolver(53);

	for (int i = 0; i < 3; i++) {
		p.ip_id = 0;
		say(r, &p, CLIENT, 1, "a");
		rig_wait(r, i * SECOND);
	}
	say(r, &p, CLIENT, 1, "a");
	EXPECT_DNS(r, "query a|query a|query a");
	EXPECT_COUNT(r, "packets_duplicate", 1);
}

static void other_ports_need_the_exact_shape(void **state)
{
	struct rig *r = *state;
	struct buffer message = { 0 };

	add_dns(&message, 1, "a.test", true);
	size_t whole = message.len;
	buffer_add_byte(&message, 0);
	for (size_t len = 0; len <= message.len; len++) {
		struct pair p = resolver(8600), usual = resolver(53);

		rig_udp(r, &p, SERVER, bytes_make(message.p, len));
		EXPECT_DNS(r, len == whole ? "answer a.test" : "");
		rig_reset(r);
		rig_udp(r, &usual, SERVER, bytes_make(message.p, len));
		EXPECT_DNS(r, len >= 24 ? "answer a.test" : "");
		rig_reset(r);
	}
	buffer_free(&message);
}

static void records_are_read_and_pointers_only_go_back(void **state)
{
	struct rig *r = *state;
	struct pair p = resolver(53);

	rig_udp(r, &p, SERVER,
	        BYTES(RESPONSE_OF("\3") "\xc0\x0c\0\5\0\1\0\0\0\0\0\4\1b\xc0\x0c"
	                                "\xc0\x0c\0\x10\0\1\0\0\0\0\0\4\1x\1y"
	                                "\xc0\x0c\0\x0f\0\1\0\0\0\0\0\4\0\1\xc0\x1f"));
	EXPECT(r, "b.a,xy,b.a", ACTION_DNS, FIELD_DNS_ANSWERS);
	EXPECT_COUNT(r, "dns_malformed", 0);
	rig_udp(r, &p, SERVER, BYTES(RESPONSE_OF("\1") "\1b\xc0\x13\0\1\0\1\0\0\0\0\0\0"));
	rig_udp(r, &p, SERVER, BYTES(RESPONSE_OF("\1") "\xc0\x15\0\1\0\1\0\0\0\0\0\0"));
	EXPECT_COUNT(r, "dns_malformed", 2);
}

static void messages_over_tcp_may_be_split_anywhere(void **state)
{
	struct rig *r = *state;
	struct buffer stream = { 0 };

	for (uint16_t id = 0; id < 2; id++) {
		add_be(&stream, 19, 2);
		add_dns(&stream, id, id ? "b" : "a", false);
	}
	for (size_t i = 0; i < 2 * stream.len; i++) {
		struct pair p = rig_connect(r, i % 2 ? 53 : 8600);

		rig_send(r, &p, CLIENT, bytes_make(stream.p, i / 2));
		rig_send(r, &p, CLIENT, bytes_after(buffer_bytes(&stream), i / 2));
		EXPECT_DNS(r, "query a|query b");
		rig_reset(r);
	}
	buffer_free(&stream);
}

static void records_and_names_are_capped(void **state)
{
	struct rig *r = *state;
	struct pair p = resolver(53);
	struct buffer message = { 0 };

	rig_reopen(r, (struct flow_table_options){ .limits.names = 100 });
	buffer_add(&message, BYTES("\0\1\0\0\0\x21\0\0\0\0\0\0"));
	for (int i = 0; i < 33; i++)
		buffer_add(&message, BYTES("\1a\0\0\1\0\1"));
	rig_udp(r, &p, CLIENT, buffer_bytes(&message));
	assert_int_equal(r->event_count, 1 + 32);
	buffer_clear(&message);
	buffer_add(&message, BYTES(RESPONSE_OF("\x81")));
	for (unsigned i = 0; i < 129; i++) {
		buffer_add(&message, BYTES("\xc0\x0c\0\1\0\1\0\0\0\0\0\4"));
		add_be(&message, i, 4);
	}
	rig_udp(r, &p, SERVER, buffer_bytes(&message));
	assert_int_equal(event_list(rig_event(r, 33), FIELD_DNS_RESOLVED_IP).count, 128);
	EXPECT_COUNT(r, "dns_messages_overlong", 2);
	EXPECT_COUNT(r, "dns_names_evicted", 28);
	buffer_free(&message);
}

static void an_answer_to_ones_own_question_is_not_believed(void **state)
{
	struct rig *r = *state;
	struct buffer answer = { 0 };

	add_dns(&answer, 7, "forged.test", true);
	for (unsigned forger = CLIENT; forger <= SERVER; forger++) {
		struct pair p = resolver(53);
		struct buffer query = { 0 };

		add_dns(&query, 7, "forged.test", false);
		say(r, &p, CLIENT, 1, "first.test");
		rig_udp(r, &p, forger, buffer_bytes(&query));
		rig_udp(r, &p, forger, buffer_bytes(&answer));
		assert_int_equal(rig_event(r, 3)->stage, STAGE_WHOLE);
		rig_connect(r, 443);
		flow_table_finish(r->flows);
		EXPECT(r, "-|-", ACTION_CONNECTION, FIELD_DESTINATION_DOMAIN);
		rig_reset(r);
		buffer_free(&query);
	}
	buffer_free(&answer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(an_answer_that_was_asked_for_names_later_flows),
		RIG_TEST(a_copy_is_no_event_but_a_retransmission_is),
		RIG_TEST(other_ports_need_the_exact_shape),
		RIG_TEST(records_are_read_and_pointers_only_go_back),
		RIG_TEST(messages_over_tcp_may_be_split_anywhere),
		RIG_TEST(records_and_names_are_capped),
		RIG_TEST(an_answer_to_ones_own_question_is_not_believed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
