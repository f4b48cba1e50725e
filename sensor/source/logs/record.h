/* One record of a log on its way to an event. */
#ifndef STRAYFLOW_SOURCE_LOGS_RECORD_H
#define STRAYFLOW_SOURCE_LOGS_RECORD_H

#include "base/json.h"
#include "base/timestamp.h"
#include "event/event.h"
#include "source/logs/history.h"
#include "source/logs/numeral.h"

/* Fields beyond these limits are left out, and counted. */
#define RECORD_MAX_FIELDS 16384
#define RECORD_MAX_MEMBERS 4096 /* of one array, so that padding cannot crowd out other fields */
#define RECORD_MAX_NAME 512

#define RECORD_NAME_MARKS 128

/* The range of native fields in which all names of one mark lie. A mark is a small hash. */
struct record_span {
	uint16_t first, end;
};

/* Start with all zeroes. It keeps its memory from one record to the next. */
struct record {
	struct event event;
	struct buffer natives;
	struct record_span spans[RECORD_NAME_MARKS]; /* by a name's mark */
	struct timestamp_context clock;              /* set by the reader */
	enum decimal_mark decimal_mark;              /* set by the reader */
	struct log_history *history;                 /* set by the reader; may be NULL */
	bool skip;           /* it is no record, but a header or a part of one */
	const char *problem; /* why it cannot be read; a constant */
	const char *blind;   /* what the log cannot show, and the fix; a constant, warned of once */
	struct bytes blind_value; /* if `blind` speaks of one value, and goes on from it */
	bool year_guessed;
	struct bytes yearless; /* the text of its time, if the clock's year completed that */
	size_t dropped;
	bool forgot_process;   /* the history dropped a process to make room for this one's */
	struct bytes bad_time; /* the first text that should have been a time, and was not */
	enum timestamp_reading bad_time_reading;
};

static inline size_t record_name_mark(struct bytes name)
{
	return name.len ? (name.len * 37 + (size_t)name.p[0] * 11 +
	                   (size_t)name.p[name.len / 2] * 5 + name.p[name.len - 1]) %
	                          RECORD_NAME_MARKS
	                : 0;
}

/* No native field of this name lies outside it. Formats ask for many that a record lacks. */
static inline struct record_span record_span_of(const struct record *r, struct bytes name)
{
	return r->spans[record_name_mark(name)];
}

/* As event_native(). */
static inline const struct native *record_find(const struct record *r, struct bytes name)
{
	for (struct record_span s = record_span_of(r, name); s.first < s.end; s.first++)
		if (bytes_equal(r->event.natives[s.first].name, name))
			return &r->event.natives[s.first];
	return NULL;
}

void record_begin(struct record *r, const char *format, struct origin origin);
void record_free(struct record *r);

/* Adds a native field. Name and value are borrowed, or live in the event's arena. */
void record_add(struct record *r, struct bytes name, struct bytes value, enum native_type type);
/* Adds a JSON value. An object's members become NAME.KEY; an array's members all become NAME. */
void record_add_json(struct record *r, struct bytes name, const struct json_node *value);
/* Adds each member of an object under its key. Accepts NULL. */
void record_add_members(struct record *r, const struct json_node *object);
/* Exporters that know only floats write 3.0. For records whose numbers are all whole. */
void record_trim_numbers(struct record *r);
/* The two with a separator between them, in the event's arena. Empty if that is too long. */
struct bytes record_join(struct record *r, struct bytes first, uint8_t separator,
                         struct bytes second);
/* Sets the event's time, unless the text is none. */
bool record_set_time(struct record *r, struct bytes text);
#define RECORD_NO_TIME SIZE_MAX
/* How usual a name for the time this is, in any spelling: 0 is the best. Or RECORD_NO_TIME. */
size_t record_time_rank(struct bytes name);
/* Takes the time from the first native field that has a usual name for one. */
void record_find_time(struct record *r);

#endif
