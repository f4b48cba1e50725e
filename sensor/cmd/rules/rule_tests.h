/* Runs the events that are kept beside a rule, in NAME.tests.yml, against that rule. */
#ifndef STRAYFLOW_CMD_RULES_RULE_TESTS_H
#define STRAYFLOW_CMD_RULES_RULE_TESTS_H

#include "config/config.h"
#include "enrich/knowledge.h"

enum {
	TESTED_MATCH = 1,
	TESTED_NO_MATCH = 2
};

struct rule_tests {
	const struct config *config;
	const struct rulebase *rules;
	const struct knowledge *knowledge;
	uint8_t *tested; /* by the rule's index: the kinds of case that it has */
	size_t passed, failed;
};

/* Logs each case that fails. A file that cannot be read counts as one failure. */
void rule_tests_run(struct rule_tests *t, const char *path);
/* Where the tests of a rule file are kept. */
void rule_tests_path(struct buffer *out, const char *rule_file);

#endif
