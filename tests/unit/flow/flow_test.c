#include "support/flow_rig.h"

#define REQUEST "GET / HTTP/1.1\r\nHost: site.test:81\r\n\r\n"
#define EXPECT_STATES(r, text) EXPECT(r, text, ACTION_CONNECTION, FIELD_CONNECTION_STATE)
#define EXPECT_OWNERS(r, text)                                                                     \
	EXPECT(r, text, ACTION_COUNT, FIELD_PROCESS_PID, FIELD_NETWORK_DIRECTION)

static struct process *process_with(uint32_t pid)
{
	return process_new(&(struct process_facts){ .pid = pid });
}

static void notify(struct rig *r, const struct pair *p, unsigned end, enum socket_change change,
                   uint64_t netns, uint32_t pid)
{
	struct socket_event event = {
		.time = r->packet.time += MICROSECOND,
		.change = change,
		.transport = p->ends[SERVER].port == 53 ? TRANSPORT_UDP : TRANSPORT_TCP,
		.netns = netns,
		.local = p->ends[end],
		.remote = p->ends[!end],
		.direction = end == CLIENT ? DIRECTION_OUTBOUND : DIRECTION_INBOUND,
		.process = process_with(pid),
		.attribution = ATTRIBUTION_EBPF,
	};

	flow_table_socket_event(r->flows, &event);
	process_release(event.process);
}

static void the_connection_comes_first_with_the_first_packets_time(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 81);

	assert_int_equal(r->event_count, 0);
	rig_say(r, &p, CLIENT, REQUEST);
	EXPECT(r, "established http site.test true|- http site.test true", ACTION_COUNT,
	       FIELD_CONNECTION_STATE, FIELD_NETWORK_PROTOCOL, FIELD_DESTINATION_DOMAIN,
	       FIELD_INITIATED);
	assert_int_equal(rig_event(r, 0)->time, RIG_START + MICROSECOND);
	assert_int_equal(rig_event(r, 0)->origin.record, 1);
	assert_int_equal(rig_event(r, 1)->origin.record, 4);
	flow_table_finish(r->flows);
	EXPECT_STATES(r, "established");
}

static void a_flow_is_reported_when_refused_closed_or_old(void **state)
{
	struct rig *r = *state;
	struct pair p = pair_of("10.0.0.1", 30000, "10.0.0.2", 50000), again = p;

	rig_tcp(r, &p, CLIENT, TCP_SYN, BYTES(""));
	rig_wait(r, 1900 * MILLISECOND);
	EXPECT_STATES(r, "");
	rig_wait(r, 200 * MILLISECOND);
	rig_tcp(r, &again, CLIENT, TCP_SYN, BYTES(""));
	EXPECT_STATES(r, "unanswered");
	rig_tcp(r, &p, CLIENT, TCP_SYN, BYTES(""));
	rig_tcp(r, &p, SERVER, TCP_RST | TCP_ACK, BYTES(""));
	EXPECT_STATES(r, "unanswered|refused");
	rig_handshake(r, &p);
	rig_tcp(r, &p, CLIENT, TCP_FIN | TCP_ACK, BYTES(""));
	EXPECT_STATES(r, "unanswered|refused|established");
	rig_wait(r, 8000 * SECOND);
	EXPECT_COUNT(r, "flows_tracked", 0);
	EXPECT(r, "50000|50000|50000", ACTION_COUNT, FIELD_DESTINATION_PORT);
}

static void timers_go_on_after_the_clock_is_set_back(void **state)
{
	struct rig *r = *state;

	rig_wait(r, 86400 * SECOND);
	rig_wait(r, -86400 * SECOND);
	rig_connect(r, 80);
	rig_wait(r, 3 * SECOND);
	EXPECT_STATES(r, "established");
}

static void ports_are_reused_although_the_close_was_missed(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	for (int i = 0; i < 2; i++) {
		p.seq[CLIENT] -= 500;
		p.seq[SERVER] += 500;
		rig_handshake(r, &p);
		rig_say(r, &p, CLIENT, REQUEST);
	}
	EXPECT(r, "-|-|/|-|/", ACTION_COUNT, FIELD_URL_ORIGINAL);
}

static void a_request_may_come_with_the_syn(void **state)
{
	struct rig *r = *state;
	struct pair p = pair_of("10.0.0.1", 40000, "10.0.0.2", 80);

	rig_tcp(r, &p, CLIENT, TCP_SYN, BYTES(REQUEST));
	rig_tcp(r, &p, SERVER, TCP_SYN | TCP_ACK, BYTES(""));
	rig_say(r, &p, CLIENT, REQUEST);
	EXPECT(r, "-|/|/", ACTION_COUNT, FIELD_URL_ORIGINAL);
}

static void midstream_the_client_is_who_asks(void **state)
{
	struct rig *r = *state;
	struct pair p = pair_of("10.0.0.1", 80, "10.0.0.2", 50000);

	rig_say(r, &p, SERVER, "the rest of a body");
	rig_say(r, &p, CLIENT, REQUEST);
	rig_wait(r, SECOND);
	EXPECT(r, "50000 http|50000 http", ACTION_COUNT, FIELD_DESTINATION_PORT,
	       FIELD_NETWORK_PROTOCOL);
}

static void other_protocols_get_their_label_from_ndpi(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 2222);

	rig_say(r, &p, CLIENT, "SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n");
	rig_say(r, &p, SERVER, "SSH-2.0-OpenSSH_9.2p1 Debian-2\r\n");
	EXPECT(r, "ssh", ACTION_COUNT, FIELD_NETWORK_PROTOCOL);
}

static void socket_events_alone_make_connections(void **state)
{
	struct rig *r = *state;
	struct pair p = pair_of("127.0.0.1", 40000, "127.0.0.1", 80);
	struct pair nowhere = pair_of("::", 0, "10.1.1.1", 80);

	notify(r, &p, CLIENT, SOCKET_OPENED, 7, 1);
	notify(r, &p, CLIENT, SOCKET_OPENED, 8, 2);
	notify(r, &p, CLIENT, SOCKET_ESTABLISHED, 7, 1);
	notify(r, &p, CLIENT, SOCKET_REFUSED, 8, 2);
	notify(r, &p, CLIENT, SOCKET_OPENED, 8, 3);
	notify(r, &p, CLIENT, SOCKET_FAILED, 8, 3);
	notify(r, &nowhere, CLIENT, SOCKET_UNROUTABLE, 8, 4);
	rig_handshake(r, &p);
	rig_wait(r, 3 * SECOND);
	EXPECT(r,
	       "2 refused 127.0.0.1|3 unanswered 127.0.0.1|4 unroutable -|"
	       "1 established 127.0.0.1|- established 127.0.0.1",
	       ACTION_COUNT, FIELD_PROCESS_PID, FIELD_CONNECTION_STATE, FIELD_SOURCE_IP);
}

static void packets_on_the_host_join_their_containers_flows(void **state)
{
	struct rig *r = *state;
	struct pair one = pair_of("172.17.0.2", 40000, "10.0.0.2", 80), two = one;

	two.seq[CLIENT] = 2000000000;
	two.seq[SERVER] = 3000000000;
	notify(r, &one, CLIENT, SOCKET_OPENED, 7, 1);
	notify(r, &two, CLIENT, SOCKET_OPENED, 8, 2);
	rig_handshake(r, &one);
	rig_handshake(r, &two);
	rig_say(r, &two, CLIENT, "GET /two HTTP/1.1\r\n\r\n");
	rig_say(r, &one, CLIENT, "GET /one HTTP/1.1\r\n\r\n");
	flow_table_finish(r->flows);
	EXPECT(r, "2 -|2 /two|1 -|1 /one", ACTION_COUNT, FIELD_PROCESS_PID, FIELD_URL_ORIGINAL);
}

static void the_client_owns_a_flow_unless_it_is_elsewhere(void **state)
{
	struct rig *r = *state;

	for (int local_client = 0; local_client < 2; local_client++) {
		struct pair p = pair_of("172.17.0.2", 40000, "172.17.0.3", 80);

		if (local_client)
			notify(r, &p, CLIENT, SOCKET_OPENED, 7, 1);
		rig_handshake(r, &p);
		notify(r, &p, SERVER, SOCKET_OPENED, 8, 2);
		rig_say(r, &p, CLIENT, REQUEST);
		flow_table_finish(r->flows);
		EXPECT_OWNERS(r, local_client ? "1 egress|1 egress" : "2 ingress|2 ingress");
		rig_reset(r);
	}
}

/* Sends the flow's opening packet once more, with a comment and a flag. */
static void send_copy(struct rig *r, struct pair p, uint32_t pid, enum direction direction)
{
	struct buffer query = { 0 };

	add_dns(&query, 1, "a.test", false);
	r->packet.process = process_with(pid);
	r->packet.direction = direction;
	if (p.ends[SERVER].port == 53)
		rig_udp(r, &p, CLIENT, buffer_bytes(&query));
	else
		rig_tcp(r, &p, CLIENT, TCP_SYN, BYTES(""));
	process_release(r->packet.process);
	buffer_free(&query);
}

static void of_two_copies_the_outbound_one_decides(void **state)
{
	struct rig *r = *state;

	for (int i = 0; i < 4; i++) {
		struct pair p = pair_of("127.0.0.1", 40000, "127.0.0.53", i & 2 ? 53 : 80);

		if (i & 1)
			send_copy(r, p, 2, DIRECTION_INBOUND);
		send_copy(r, p, 1, DIRECTION_OUTBOUND);
		send_copy(r, p, 2, DIRECTION_INBOUND);
		flow_table_finish(r->flows);
		EXPECT_OWNERS(r, i & 2 ? "1 egress|1 egress" : "1 egress");
		rig_reset(r);
	}
	send_copy(r, pair_of("10.0.0.1", 40000, "10.0.0.2", 80), 3, DIRECTION_UNKNOWN);
	send_copy(r, pair_of("10.0.0.1", 40001, "10.0.0.2", 80), 4, DIRECTION_INBOUND);
	flow_table_finish(r->flows);
	EXPECT(r, "3 true capture|4 false capture", ACTION_COUNT, FIELD_PROCESS_PID,
	       FIELD_INITIATED, FIELD_ATTRIBUTION);
}

struct directory {
	struct process *process;
	unsigned calls, answered_call;
};

static bool look_up(void *context, int64_t now, enum transport transport, uint64_t netns,
                    const struct endpoint *client, const struct endpoint *server,
                    bool roles_certain, struct socket_owner *out)
{
	struct directory *d = context;

	assert_true(now > RIG_START && transport == TRANSPORT_TCP && netns == NETNS_HOST);
	assert_true(roles_certain && client->port >= 40000 && server->port == 80);
	*out = (struct socket_owner){ d->process, ATTRIBUTION_PROCFS, DIRECTION_OUTBOUND, false };
	return ++d->calls == d->answered_call;
}

static void the_owner_is_looked_up_twice_and_then_assumed(void **state)
{
	struct rig *r = *state;
	struct directory d = { process_with(5), 0, 2 };
	struct process *assumed = process_with(6);

	for (int owned_only = 0; owned_only < 2; owned_only++) {
		rig_reopen(r, (struct flow_table_options){ .lookup = look_up,
		                                           .lookup_context = &d,
		                                           .assumed = owned_only ? NULL : assumed,
		                                           .owned_only = owned_only });
		d.calls = 0;
		for (int i = 0; i < 2; i++) {
			struct pair p = rig_connect(r, 80);

			rig_say(r, &p, CLIENT, REQUEST);
		}
		flow_table_finish(r->flows);
		assert_int_equal(d.calls, 4);
		assert_int_equal(r->event_count, owned_only ? 2 : 4);
		EXPECT(r, owned_only ? "5 procfs" : "5 procfs|6 assumed", ACTION_HTTP,
		       FIELD_PROCESS_PID, FIELD_ATTRIBUTION);
	}
	process_release(d.process);
	process_release(assumed);
}

static void a_flood_of_half_open_flows_displaces_itself(void **state)
{
	struct rig *r = *state;

	rig_reopen(r, (struct flow_table_options){ .limits.flows = 10 });
	struct pair p = rig_connect(r, 80);
	rig_say(r, &p, CLIENT, "GET /in");
	for (uint16_t port = 1; port <= 100; port++) {
		struct pair flood = pair_of("10.0.0.3", 50000, "10.0.0.2", port);

		rig_tcp(r, &flood, CLIENT, TCP_SYN, BYTES(""));
	}
	rig_say(r, &p, CLIENT, "side HTTP/1.1\r\n\r\n");
	EXPECT_TARGETS(r, "/inside");
	EXPECT_COUNT(r, "flows_tracked", 10);
	EXPECT_COUNT(r, "flows_evicted", 91);
	flow_table_finish(r->flows);
	assert_int_equal(r->event_count, 102);
}

static void a_reused_udp_port_goes_to_the_process_that_the_packet_names(void **state)
{
	static const uint32_t senders[] = { 1, 1, 2 };
	struct rig *r = *state;

	for (int i = 0; i < 4; i++) {
		struct pair p = pair_of("10.0.0.1", 40000, i & 2 ? "10.0.0.1" : "10.0.0.53", 53);

		for (size_t at = 0; at < COUNT_OF(senders); at++) {
			send_copy(r, p, senders[at],
			          i & 1 ? DIRECTION_OUTBOUND : DIRECTION_UNKNOWN);
			if (i & 2)
				send_copy(r, p, 9, i & 1 ? DIRECTION_INBOUND : DIRECTION_UNKNOWN);
			rig_wait(r, 50 * MILLISECOND);
		}
		EXPECT(r, "1|2", ACTION_CONNECTION, FIELD_PROCESS_PID);
		EXPECT(r, "1|1|2", ACTION_DNS, FIELD_PROCESS_PID);
		rig_reset(r);
	}
}

static bool look_up_udp(void *context, int64_t now, enum transport transport, uint64_t netns,
                        const struct endpoint *client, const struct endpoint *server,
                        bool roles_certain, struct socket_owner *out)
{
	struct process *const *holder = context;

	(void)now, (void)netns, (void)roles_certain;
	assert_true(transport == TRANSPORT_UDP && client->port == 40000 && server->port == 53);
	*out = (struct socket_owner){ *holder, ATTRIBUTION_PROCFS, DIRECTION_OUTBOUND, false };
	return *holder;
}

static void the_owner_of_an_idle_udp_flow_is_looked_up_again(void **state)
{
	static const struct {
		uint32_t pid; /* 0 if the socket has closed */
		int64_t silence;
	} steps[] = { { 1, 0 }, { 1, 30 }, { 2, 2 }, { 0, 5 }, { 0, 30 }, { 3, 2 } };
	struct rig *r = *state;
	struct pair p = pair_of("10.0.0.1", 40000, "10.0.0.53", 53);
	struct buffer query = { 0 };
	struct process *holder = NULL;

	add_dns(&query, 1, "a.test", false);
	rig_reopen(r,
	           (struct flow_table_options){ .lookup = look_up_udp, .lookup_context = &holder });
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		rig_wait(r, steps[i].silence * SECOND);
		holder = steps[i].pid ? process_with(steps[i].pid) : NULL;
		rig_udp(r, &p, CLIENT, buffer_bytes(&query));
		process_release(holder);
	}
	EXPECT(r, "1|2|-|3", ACTION_CONNECTION, FIELD_PROCESS_PID);
	EXPECT(r, "1|1|2|2|-|3", ACTION_DNS, FIELD_PROCESS_PID);
	rig_reset(r);
	buffer_free(&query);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(the_connection_comes_first_with_the_first_packets_time),
		RIG_TEST(a_flow_is_reported_when_refused_closed_or_old),
		RIG_TEST(timers_go_on_after_the_clock_is_set_back),
		RIG_TEST(ports_are_reused_although_the_close_was_missed),
		RIG_TEST(a_request_may_come_with_the_syn),
		RIG_TEST(midstream_the_client_is_who_asks),
		RIG_TEST(other_protocols_get_their_label_from_ndpi),
		RIG_TEST(socket_events_alone_make_connections),
		RIG_TEST(packets_on_the_host_join_their_containers_flows),
		RIG_TEST(the_client_owns_a_flow_unless_it_is_elsewhere),
		RIG_TEST(of_two_copies_the_outbound_one_decides),
		RIG_TEST(the_owner_is_looked_up_twice_and_then_assumed),
		RIG_TEST(a_flood_of_half_open_flows_displaces_itself),
		RIG_TEST(a_reused_udp_port_goes_to_the_process_that_the_packet_names),
		RIG_TEST(the_owner_of_an_idle_udp_flow_is_looked_up_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
