/* One TCP flow whose segments have any flags, order and overlap. */
#include "base/cursor.h"
#include "wire.h"

#define FROM_SERVER 0x08 /* beside enum tcp_flag */
#define PAUSE 0x20
#define FAR 0x40
#define TCP_FLAGS (TCP_FIN | TCP_SYN | TCP_RST | TCP_ACK)

/* Each piece starts with two signed numbers: how far its seq and its ack are from those due. */
static size_t streams(struct bytes input)
{
	struct pair flow = pair_of("10.0.0.1", 40000, "10.9.8.7", 80);
	struct rig *rig = wire_begin("http");
	struct fuzz_piece piece;

	flow.seq[CLIENT] = UINT32_MAX - 20; /* so that the numbers wrap */
	while (fuzz_next_piece(&input, &piece)) {
		struct cursor c = cursor_over(bytes_first(piece.data, 16000));
		unsigned from = !!(piece.how & FROM_SERVER), shift = piece.how & FAR ? 16 : 0;
		uint32_t seq = (uint32_t)(int16_t)cursor_be16(&c) << shift;
		uint32_t ack = (uint32_t)(int16_t)cursor_be16(&c) << shift;

		if (piece.how & PAUSE)
			rig_wait(rig, 3 * SECOND);
		flow.seq[from] += seq;
		flow.seq[!from] += ack;
		rig_tcp(rig, &flow, from, piece.how & TCP_FLAGS, cursor_rest(&c));
		flow.seq[!from] -= ack;
	}
	return wire_end();
}
FUZZ_TARGET("streams", streams, "sensor/flow/stream.c sensor/flow/tcp.c")
