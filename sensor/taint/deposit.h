/* Adds what an agent receives to the tracker, and tells it which text is harmless. */
#ifndef STRAYFLOW_TAINT_DEPOSIT_H
#define STRAYFLOW_TAINT_DEPOSIT_H

#include "taint/escapes.h"
#include "taint/tracker.h"

#define DEPOSIT_CONTEXT 256

/* The extent that a deposit is filling. */
struct extent_claim {
	uint64_t serial, block;
	size_t index;
};

/* One answer on its way in. Set the first three, which are borrowed, and leave the rest zero. */
struct deposit {
	struct bytes agent;
	struct taint_origin *origin;
	bool relayed; /* the source is a server on this host, and may pass on what it fetched */
	bool decoded, counted, in_block;
	uint64_t offset;
	struct extent_claim own, inherited;
	struct unescaper unescaper;
	size_t context_len;
	uint8_t context[DEPOSIT_CONTEXT]; /* the last bytes, which may name the next */
};

/* The bytes can be found as soon as this returns. */
void taint_add(struct taint *t, struct deposit *d, struct bytes data);
/* The answer has ended, and its origin's shape is settled. */
void taint_end(struct taint *t, struct deposit *d);
/* Adds one value that is known to be secret: TEXTURE_SECRET or TEXTURE_BLOCK. */
void taint_add_secret(struct taint *t, struct bytes agent, struct taint_origin *from,
                      struct bytes value, enum texture texture);

/* A stream of harmless text. Set the first two, and leave the rest zero. */
struct common_text {
	struct bytes agent;
	bool own; /* the agent wrote it, so it counts for no other agent, and covers only prose */
	struct unescaper unescaper;
	uint8_t tail[WINDOW_BYTES - 1], tail_len;
};

/* Later answers that repeat the text are not tracked for it. What the agent holds stays tracked. */
void taint_note_common(struct taint *t, struct common_text *c, struct bytes data);
/* Text that is never tracked, until taint->boilerplate is cleared. */
void taint_add_boilerplate(struct taint *t, struct bytes text);

#endif
