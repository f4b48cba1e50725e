/* What a run found, for a person. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_SUMMARY_H
#define STRAYFLOW_OUTPUT_FORMAT_SUMMARY_H

#include "base/counters.h"
#include "base/table.h"
#include "output/format/terminal.h"

/* Alerts of further rules are counted by level only. */
#define SUMMARY_MAX_RULES 8192
#define SUMMARY_SHOWN_RULES 20

struct summary {
	struct table rules;
	uint64_t by_level[LEVEL_COUNT];
};

int summary_init(struct summary *s);
void summary_free(struct summary *s); /* accepts a zeroed one */
void summary_count(struct summary *s, const struct alert_rule *rule);
void summary_write(const struct summary *s, const struct counters *counters, int64_t elapsed,
                   struct terminal_style style, struct buffer *out);
/* A warning for each loss counter that is not zero. */
void summary_log_losses(const struct counters *counters);

#endif
