/* Finds the shipped rules, and loads them with the user's own. */
#ifndef STRAYFLOW_DETECT_RULES_H
#define STRAYFLOW_DETECT_RULES_H

#include <limits.h>

#include "detect/route.h"
#include "enrich/knowledge.h"

struct rules_settings {
	struct ytree_texts paths; /* in place of the shipped detections, if there are any */
	struct ytree_texts added; /* beside them */
	struct define *defines;
	struct routing routing;
};

int rules_load(struct rulebase **out, const struct rules_settings *settings, struct error *error);
/* The tables that came with the rules, which must outlive them. Warns of an unused --define. */
int rules_load_knowledge(struct knowledge **out, const struct rulebase *rules,
                         const struct rules_settings *settings, struct error *error);
/* For the `rules` commands, whose arguments stand for -r. Logs a failure, and returns NULL. */
struct rulebase *rules_load_paths(struct rules_settings *settings, struct ytree_texts paths,
                                  struct knowledge **knowledge);

/* The folder of the shipped rules. */
int rules_find_shipped(char path[PATH_MAX], struct error *error);

#endif
