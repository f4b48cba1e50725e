/* Judges the matches in one send by the policy, and keeps the worst as its finding. */
#ifndef STRAYFLOW_TAINT_SEND_H
#define STRAYFLOW_TAINT_SEND_H

#include "taint/leak_state.h"
#include "taint/policy.h"

struct finding {
	enum verdict verdict;
	enum sensitivity sensitivity;
	enum send_part part;
	bool hidden;
	size_t bytes;
	struct taint_origin *origin; /* a reference, or NULL */
	char encoding[ENCODING_TEXT_SIZE];
};

struct send {
	struct scan_listener listener;
	struct leak_state *state;
	struct recipient to;
	struct position at; /* the caller sets it before each scan */
	/* They differ only while the recipient's shape is pending. Each is current after a scan. */
	struct finding finding, if_refuted;
	bool withhold;            /* what was scanned must not be printed; the caller clears it */
	bool beyond_hex;          /* and some of that is more than plain hex; likewise */
	enum verdict verdicts[2]; /* of the match in hand: if confirmed, and if refuted */
};

/* For what an agent's event sends: to its target, or to the client of a flow that it accepted. */
void send_begin(struct send *s, struct leak_state *state, struct event *e);
void send_end(struct send *s);
/* Whether the finding depends on an answer that has not come. Once it has, s->finding is final. */
bool send_awaits_answer(struct send *s);
/* Whether the agent has lost track of something that may not go there. Once for each recipient. */
const char *send_lost_track(struct send *s, struct bytes agent, const struct holding *h);

/* Sets the Leak fields, or unsets them if nothing was found. */
void finding_describe(const struct finding *f, struct event *e);

#endif
