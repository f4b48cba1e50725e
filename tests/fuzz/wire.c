#include "wire.h"

#define SMALL_SEGMENT 3
#define MAX_SMALL_SEGMENTS 64
#define MAX_DATAGRAM 65000

static struct rig rig;

struct process *wire_agent(void)
{
	static struct process *agent;

	if (!agent)
		agent = process_new(
			&(struct process_facts){ .pid = 7,
		                                 .executable = BYTES("/usr/bin/python3"),
		                                 .command_line = BYTES("python3 a.py"),
		                                 .framework = BYTES("smolagents") });
	FUZZ_CHECK(agent);
	return agent;
}

/* The flow layer is opened once, because nDPI takes long to start. */
struct rig *wire_begin(const char *protocol)
{
	const struct flow_table_options options = {
		.events = downstream_sink(),
		.counters = downstream_counters(),
		.assumed = wire_agent(),
		.want_responses = true,
		.limits = { .flows = 16, .names = 4, .stream_bytes = 2048, .total_bytes = 1 << 18 },
	};
	struct error error;

	if (!rig.flows)
		FUZZ_CHECK(!flow_table_open(&rig.flows, &options, &error));
	rig.packet = (struct packet){ .time = RIG_START };
	downstream_begin(protocol);
	return &rig;
}

size_t wire_end(void)
{
	flow_table_finish(rig.flows);
	FUZZ_CHECK(counters_get(downstream_counters(), "flows_held_bytes") == 0);
	return downstream_end();
}

static void send_piece(struct pair *flow, struct fuzz_piece piece)
{
	unsigned from = piece.how & WIRE_SERVER;
	struct bytes data = piece.data;

	if (piece.how & WIRE_LOST) {
		flow->seq[from] += (uint32_t)data.len;
		return;
	}
	for (size_t n = 0; piece.how & WIRE_SMALL && data.len && n < MAX_SMALL_SEGMENTS; n++) {
		rig_send(&rig, flow, from, bytes_first(data, SMALL_SEGMENT));
		data = bytes_after(data, SMALL_SEGMENT);
	}
	rig_send(&rig, flow, from, data);
	if (piece.how & WIRE_CLOSE)
		rig_tcp(&rig, flow, from, TCP_FIN | TCP_ACK, BYTES(""));
}

size_t wire_converse(struct bytes input, const char *protocol, uint16_t port)
{
	struct pair flows[] = { pair_of("10.0.0.1", 40000, "10.9.8.7", port),
		                pair_of("2001:db8::1", 40001, "2001:db8::9", port) };
	bool connected[COUNT_OF(flows)] = { 0 };
	struct fuzz_piece piece;

	wire_begin(protocol);
	while (fuzz_next_piece(&input, &piece)) {
		size_t which = !!(piece.how & WIRE_OUTSIDE);

		if (piece.how & WIRE_PAUSE)
			rig_wait(&rig, 3 * SECOND);
		if (piece.how & WIRE_UDP) {
			rig_udp(&rig, &flows[which], piece.how & WIRE_SERVER,
			        bytes_first(piece.data, MAX_DATAGRAM));
			continue;
		}
		if (!connected[which])
			rig_handshake(&rig, &flows[which]);
		connected[which] = true;
		send_piece(&flows[which], piece);
	}
	return wire_end();
}
