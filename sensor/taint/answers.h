/* Hands what an agent receives to the tracker: as a source if it comes from inside, else as public.
 */
#ifndef STRAYFLOW_TAINT_ANSWERS_H
#define STRAYFLOW_TAINT_ANSWERS_H

#include "taint/leak_state.h"

/* For an agent's request or connection on the wire, after its own text has been searched. */
void answers_watch(struct leak_state *l, struct event *e);
/* For a request or connection in a log, which shows that there was an answer but not its bytes. */
void answers_note_record(struct leak_state *l, struct event *e);

#endif
