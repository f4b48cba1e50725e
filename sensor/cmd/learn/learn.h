/* Decides what known-good events and alerts teach, and what must never be learned. */
#ifndef STRAYFLOW_CMD_LEARN_LEARN_H
#define STRAYFLOW_CMD_LEARN_LEARN_H

#include "detect/rulebase.h"
#include "enrich/knowledge.h"

struct learner;

/* The rules and the knowledge must outlive the learner. */
int learn_open(struct learner **out, const struct rulebase *rules, const struct knowledge *k,
               bool closes_outside);
void learn_close(struct learner *l);

/* An enriched event, and an alert that the rules have just raised. */
void learn_event(struct learner *l, struct event *e);
void learn_alert(struct learner *l, const struct alert *alert);
/* Takes a log's record if it is an alert of an earlier run, and says whether it was. */
bool learn_recorded_alert(struct learner *l, const struct event *record);

/* Logs what was refused and why, and adds the YAML file. */
int learn_finish(struct learner *l, struct buffer *out, struct error *error);

#endif
