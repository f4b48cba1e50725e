/* Follows an agent's requests and their answers, to prove that what came from inside has left. */
#ifndef STRAYFLOW_TAINT_LEAKS_H
#define STRAYFLOW_TAINT_LEAKS_H

#include "base/counters.h"
#include "enrich/target.h"

struct leaks;

/* A request whose body holds a leak goes to the sink again, as STAGE_BODY. */
int leaks_open(struct leaks **out, struct counters *counters, struct event_sink sink);
/* Every body watcher must be closed before. */
void leaks_close(struct leaks *l);
void leaks_set_knowledge(struct leaks *l, const struct knowledge *k);

/* Searches an agent's event for stolen data, and sets the leak's fields. `t` may be NULL. */
void leaks_search(struct leaks *l, const struct target *t, struct event *e);
/* Asks for the bodies of an agent's request, as far as they matter. */
void leaks_watch(struct leaks *l, const struct target *t, struct event *e);
/* The outside URL that has just redirected the agent to this place; or empty. */
struct bytes leaks_redirected_by(struct leaks *l, const struct place *to, struct event *e);
/* Reports the leaks in bodies that are slow to end. */
void leaks_advance(struct leaks *l, int64_t now);

#endif
/*
 * On at first. Where nothing reads the proof, sent bodies and outside answers are left unread.
 * Sources are still fingerprinted, since redaction withholds what was stolen.
 */
void leaks_set_proving(struct leaks *l, bool proving);
