/* Frames as captured: link layers, IP, fragments, tunnels and the flow table. */
#include "wire.h"

#define LINK_BITS 0x07
#define OUTBOUND 0x08
#define SNAPPED 0x10
#define PAUSE 0x20
#define LONG_PAUSE 0x40

static size_t packets(struct bytes input)
{
	static const enum link_type links[LINK_BITS + 1] = { LINK_RAW,  LINK_ETHERNET, LINK_SLL,
		                                             LINK_SLL2, LINK_NULL,     LINK_LOOP,
		                                             LINK_IPV4, LINK_IPV6 };
	struct rig *rig = wire_begin(NULL);
	struct fuzz_piece piece;

	while (fuzz_next_piece(&input, &piece)) {
		if (piece.how & (PAUSE | LONG_PAUSE))
			rig_wait(rig, (piece.how & LONG_PAUSE ? 200 : 3) * SECOND);
		rig->packet.direction =
			piece.how & OUTBOUND ? DIRECTION_OUTBOUND : DIRECTION_UNKNOWN;
		rig_frame(rig, links[piece.how & LINK_BITS], piece.data,
		          piece.how & SNAPPED ? piece.data.len / 3 : 0);
	}
	return wire_end();
}
FUZZ_TARGET("packets", packets, "sensor/flow/decode.c sensor/flow/fragments.c")
