/*
 * The alerts of one report: each once, redacted, and sorted into incidents. Names, values and
 * rules repeat, so each is kept once and alerts hold their numbers. page/data.js reads this.
 */
#ifndef STRAYFLOW_CMD_REPORT_REPORT_ALERTS_H
#define STRAYFLOW_CMD_REPORT_REPORT_ALERTS_H

#include "cmd/report/intern.h"
#include "output/format/encoder.h"
#include "output/redact/redact.h"

#define REPORT_MAX_VALUE 2048 /* bytes shown of one value */
#define REPORT_MAX_VALUES 64  /* of one list, of a log's own fields, or of a rule's matches */
#define REPORT_MAX_NOTES 100  /* of each kind */

struct report_options {
	/*
	 * Alerts below `high` may fill 80% of each limit, and `high` ones 90%. This keeps room for
	 * the more severe.
	 */
	size_t max_alerts, max_bytes;
	bool no_redact;
};

enum report_count {
	REPORT_ALERTS,
	REPORT_DUPLICATES,
	REPORT_OVERFLOW,
	REPORT_EVENTS,
	REPORT_FILTERED,
	REPORT_UNREADABLE,
	REPORT_COUNTS
};

enum report_notes {
	REPORT_INPUTS,
	REPORT_PROBLEMS,
	REPORT_NOTE_KINDS
};

struct report_rank {
	enum level level; /* the worst */
	bool leak;
	int64_t last;
};

struct report_row {
	const struct report_rank *rank; /* after report_alerts_sort() */
	uint32_t incident;
	enum level level;
	int64_t time;
	size_t at, len; /* its JSON, in `text` */
};

struct report_alerts {
	struct report_options options;
	uint64_t counts[REPORT_COUNTS];
	struct intern names, hosts;
	struct intern values; /* each tagged with its name's number */
	struct intern rules;  /* JSON objects */
	struct intern notes[REPORT_NOTE_KINDS];
	struct intern ids, incidents;
	struct buffer rows, ranks, text;

	struct redactor *redactor;
	struct buffer scratch, shown;
};

/* Whatever it returns, call report_alerts_close(). */
int report_alerts_open(struct report_alerts **out, struct report_options options,
                       struct error *error);
void report_alerts_close(struct report_alerts *b); /* accepts NULL */

/* Copies an alert, or counts why not. 0 or -ENOMEM. */
int report_alerts_add(struct report_alerts *b, const struct output_record *record);
void report_alerts_note(struct report_alerts *b, enum report_notes kind, const char *text);
/* All rows, worst incident first and by time within it. Add nothing afterwards. */
const struct report_row *report_alerts_sort(struct report_alerts *b);

#endif
