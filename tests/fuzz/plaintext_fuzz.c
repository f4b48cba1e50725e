/* What the probes on a TLS library hand over. */
#include "flow/plaintext.h"
#include "wire.h"

static size_t plaintext(struct bytes input)
{
	struct pair flow = pair_of("10.0.0.1", 40000, "10.9.8.7", 443);
	uint64_t offsets[2][2] = { 0 };
	struct plaintext *sessions;
	struct fuzz_piece piece;

	downstream_begin(NULL);
	FUZZ_CHECK(!plaintext_open(&sessions, downstream_sink(), downstream_counters()));
	plaintext_set_want_responses(sessions, true);
	while (fuzz_next_piece(&input, &piece)) {
		unsigned session = !!(piece.how & WIRE_OUTSIDE), read = piece.how & WIRE_SERVER;
		struct plaintext_piece p = { .time = RIG_START,
			                     .kind = read ? PLAINTEXT_READ : PLAINTEXT_WRITTEN,
			                     .process = wire_agent(),
			                     .session = session + 1,
			                     .offset = offsets[session][read],
			                     .data = fuzz_copy(piece.data),
			                     .midway = piece.how & WIRE_PAUSE,
			                     .tied = !session,
			                     .local = flow.ends[CLIENT],
			                     .remote = flow.ends[SERVER] };

		offsets[session][read] += p.data.len;
		if (piece.how & WIRE_CLOSE)
			p.kind = read ? PLAINTEXT_EXIT : PLAINTEXT_END;
		if (!(piece.how & WIRE_LOST))
			plaintext_take(sessions, &p);
		fuzz_free(p.data);
	}
	plaintext_finish(sessions);
	plaintext_close(sessions);
	return downstream_end();
}
FUZZ_TARGET("plaintext", plaintext, "sensor/flow/plaintext.c")
