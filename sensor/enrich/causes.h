/*
 * The stage that says which code made an agent's call. It is told the stack at each connect and
 * send, and finds an event's own by its flow and time. A process can forge its stack, so no other
 * stage reads these fields.
 */
#ifndef STRAYFLOW_ENRICH_CAUSES_H
#define STRAYFLOW_ENRICH_CAUSES_H

#include "base/timestamp.h"
#include "enrich/stage_type.h"

/* TLS text may be read this long before it is sent, so stacks must be told this far ahead. */
#define CAUSES_LEAD MILLISECOND

struct causes;

extern const struct stage_type causes_stage;

/* Takes a struct stack_record, aligned as one, and its time on the wall clock. */
void causes_note(struct causes *c, struct bytes record, int64_t time);
/* Stacks were lost, so one that is kept may no longer be the last of its flow. */
void causes_note_loss(struct causes *c, uint64_t count);

#endif
