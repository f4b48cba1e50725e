/* What the flow layer asks of the kernel, and what it makes of translated addresses. */
#include "support/flow_rig.h"

#define SLL2_HOST 0
#define SLL2_OUTGOING 4
#define HELLO "\x16\3\1\0\x2d\1\0\0\x29\3\3................................\0\0\2\x13\1\1\0"

static void note_bypass(void *context, uint64_t netns, const struct endpoint ends[2], int64_t since)
{
	(void)netns;
	assert_true(ends[0].port < ends[1].port);
	*(int64_t *)context = since;
}

static void send_records(struct rig *r, struct pair *p, int count)
{
	while (count--)
		rig_say(r, p, CLIENT, "\x17\3\3");
}

static void announce(struct rig *r, const struct pair *p, uint64_t netns)
{
	flow_table_socket_event(r->flows,
	                        &(struct socket_event){ .time = r->packet.time,
	                                                .transport = TRANSPORT_TCP,
	                                                .netns = netns,
	                                                .local = p->ends[CLIENT],
	                                                .remote = p->ends[SERVER],
	                                                .direction = DIRECTION_OUTBOUND });
}

static void only_a_long_unread_flow_is_bypassed_and_until_its_end(void **state)
{
	struct rig *r = *state;
	struct pair clear = rig_connect(r, 80), tls = rig_connect(r, 443);
	int64_t since = 0;

	flow_table_set_bypass(r->flows, note_bypass, &since);
	send_records(r, &clear, 100);
	rig_send(r, &tls, CLIENT, BYTES(HELLO));
	send_records(r, &tls, 10);
	assert_int_equal(since, 0);
	send_records(r, &tls, 10);
	assert_in_range(since, RIG_START, r->packet.time);
	flow_table_finish(r->flows);
	assert_int_equal(since, 0);
}

static void tls_is_not_bypassed_beside_cleartext_with_equal_addresses(void **state)
{
	struct rig *r = *state;
	struct pair tls = pair_of("172.17.0.2", 40000, "192.0.2.2", 443), clear = tls;
	int64_t since = 0;

	flow_table_set_bypass(r->flows, note_bypass, &since);
	clear.seq[CLIENT] += 1 << 28;
	clear.seq[SERVER] += 1 << 28;
	announce(r, &tls, 1);
	rig_handshake(r, &tls);
	announce(r, &clear, 2);
	rig_handshake(r, &clear);
	rig_send(r, &tls, CLIENT, BYTES(HELLO));
	send_records(r, &tls, 100);
	rig_say(r, &clear, CLIENT, "GET /clear HTTP/1.1\r\n\r\n");
	assert_int_equal(since, 0);
	EXPECT(r, "tls|http", ACTION_CONNECTION, FIELD_NETWORK_PROTOCOL);
}

/* A packet that goes out has passed one router. */
static void ask(struct rig *r, const struct pair *p, int packet_type, const char *name)
{
	struct buffer frame = { 0 }, query = { 0 };

	add_dns(&query, 1, name, false);
	add_be(&frame, 0x0800ULL << 48 | 2, 8);
	add_be(&frame, 0x00010006 | (unsigned)packet_type << 8, 4);
	add_be(&frame, 0, 8);
	size_t ip = frame.len;
	add_ip(&frame, p, CLIENT, -1, buffer_bytes(&query));
	frame.p[ip + 8] = packet_type == SLL2_OUTGOING ? 63 : 64;
	rig_frame(r, LINK_SLL2, buffer_bytes(&frame), 0);
	buffer_free(&query);
	buffer_free(&frame);
}

static void a_masquerading_port_may_pass_to_the_host(void **state)
{
	struct rig *r = *state;
	struct pair inner = pair_of("172.17.0.2", 40000, "192.0.2.2", 53);
	struct pair outer = pair_of("192.0.2.1", 40000, "192.0.2.2", 53);

	for (int i = 0; i < 2; i++) {
		ask(r, &inner, SLL2_HOST, "container");
		ask(r, &outer, SLL2_OUTGOING, "container");
		rig_wait(r, 10 * SECOND);
	}
	ask(r, &outer, SLL2_OUTGOING, "host");
	EXPECT(r, "172.17.0.2|172.17.0.2|192.0.2.1", ACTION_DNS, FIELD_SOURCE_IP);
	EXPECT_COUNT(r, "flows_translated", 1);
}

static void what_comes_in_twice_is_no_copy(void **state)
{
	struct rig *r = *state;
	struct pair decoy = pair_of("172.17.0.2", 40000, "192.0.2.2", 53);
	struct pair real = pair_of("172.17.0.2", 40000, "192.0.2.3", 53);

	ask(r, &decoy, SLL2_HOST, "same");
	ask(r, &real, SLL2_HOST, "same");
	ask(r, &real, SLL2_OUTGOING, "same");
	EXPECT(r, "192.0.2.2|192.0.2.3", ACTION_DNS, FIELD_DESTINATION_IP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(only_a_long_unread_flow_is_bypassed_and_until_its_end),
		RIG_TEST(tls_is_not_bypassed_beside_cleartext_with_equal_addresses),
		RIG_TEST(a_masquerading_port_may_pass_to_the_host),
		RIG_TEST(what_comes_in_twice_is_no_copy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
