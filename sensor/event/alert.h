/* A rule's finding. Everything in it is borrowed while it is handed on. */
#ifndef STRAYFLOW_EVENT_ALERT_H
#define STRAYFLOW_EVENT_ALERT_H

#include "event/event.h"

#define ALERT_MAX_EVIDENCE 10

enum level {
	LEVEL_INFORMATIONAL,
	LEVEL_LOW,
	LEVEL_MEDIUM,
	LEVEL_HIGH,
	LEVEL_CRITICAL,
	LEVEL_COUNT
};

/* All but the title may be NULL or empty. */
struct alert_rule {
	const char *title;
	const char *id;
	const char *author;
	const char *description;
	const char *const *tags;
	size_t tag_count;
	const char *const *references;
	size_t reference_count;
	enum level level;
	size_t number; /* its place in the loaded set; 0 for a rule from a stored alert */
};

/* A field by the name that the rule uses, and the event's value. */
struct alert_value {
	struct bytes name; /* empty for a keyword */
	struct bytes value;
	enum field_privacy privacy;
};

struct alert_correlation {
	const char *type;
	const struct alert_value *group;
	size_t group_count;
	double value; /* the count, sum or the like that met the condition */
	int64_t first, last;
	struct event *events; /* those that made it, oldest first; ALERT_MAX_EVIDENCE at most */
	size_t event_count;
};

struct alert {
	const struct alert_rule *rule;
	struct event *event; /* for a correlation, the one that completed it */
	const struct alert_value *matches;
	size_t match_count;
	const struct alert_correlation *correlation; /* or NULL */
	uint64_t count; /* 1, or the number of repeats that throttling folded into this alert */
};

struct alert_sink {
	void (*emit)(void *context, const struct alert *alert);
	void *context;
};

bool alert_has_tag(const struct alert *alert, const char *tag);
const char *level_name(enum level level);
bool level_parse(struct bytes name, enum level *out);

#endif
