/* Finds the shipped rules, and loads what the configuration asks for. */
#ifndef STRAYFLOW_DETECT_RULES_H
#define STRAYFLOW_DETECT_RULES_H

#include <limits.h>

#include "config/config.h"
#include "enrich/knowledge.h"

int rules_load(struct rulebase **out, const struct config *config, struct error *error);
/* The tables that came with the rules, which must outlive them. Warns of a --define that nothing
 * uses. */
int rules_load_knowledge(struct knowledge **out, const struct rulebase *rules,
                         const struct config *config, struct error *error);
/* For the `rules` commands, whose arguments stand for -r. Logs a failure, and returns NULL. */
struct rulebase *rules_load_paths(struct config *config, struct ytree_texts paths,
                                  struct knowledge **knowledge);
/* The folder of the shipped rules. */
int rules_find_shipped(char path[PATH_MAX], struct error *error);

#endif
