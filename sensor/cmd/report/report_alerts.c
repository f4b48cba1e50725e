#include "cmd/report/report_alerts.h"

#include <math.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "output/redact/redact_key.h"

/* Beside its text, a value takes about this much of the page: quotes, commas and its name. */
#define VALUE_OVERHEAD 6

#define TABLES_OF(b)                                                                               \
	{                                                                                          \
		&(b)->names, &(b)->hosts, &(b)->values, &(b)->rules, &(b)->ids, &(b)->incidents,   \
			&(b)->notes[REPORT_INPUTS], &(b)->notes[REPORT_PROBLEMS]                   \
	}

int report_alerts_open(struct report_alerts **out, struct report_options options,
                       struct error *error)
{
	struct report_alerts *b = *out = calloc(1, sizeof(*b));
	struct hash_key key;

	if (!b)
		return error_no_memory(error);
	struct intern *tables[] = TABLES_OF(b);
	int err = redact_load_key(&key, NULL, error);

	if (err)
		return err;
	b->options = options;
	for (size_t i = 0; !err && i < COUNT_OF(tables); i++)
		err = intern_init(tables[i]);
	if (err || redact_open(&b->redactor, key))
		return error_no_memory(error);
	redact_keep_markers(b->redactor);
	return 0;
}

void report_alerts_close(struct report_alerts *b)
{
	if (!b)
		return;
	struct intern *tables[] = TABLES_OF(b);
	struct buffer *buffers[] = { &b->rows, &b->ranks, &b->text, &b->scratch, &b->shown };

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		intern_free(tables[i]);
	for (size_t i = 0; i < COUNT_OF(buffers); i++)
		buffer_free(buffers[i]);
	redact_close(b->redactor);
	free(b);
}

static bool has_failed(struct report_alerts *b)
{
	struct intern *tables[] = TABLES_OF(b);
	bool failed = b->rows.failed || b->ranks.failed || b->text.failed || b->scratch.failed ||
	              b->shown.failed;

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		failed |= tables[i]->failed;
	return failed;
}

static bool is_plain(struct bytes text)
{
	for (size_t i = 0; i < text.len; i++)
		if (text.p[i] < ' ' || text.p[i] > '~')
			return false;
	return true;
}

/* Text as the page shows it: short enough, and with nothing that steers a reader. Borrowed. */
static struct bytes shown(struct report_alerts *b, struct bytes text)
{
	size_t len = text.len < REPORT_MAX_VALUE ? text.len : REPORT_MAX_VALUE;

	if (len == text.len && is_plain(text))
		return text;
	for (int back = 0; back < 3 && len < text.len && (text.p[len] & 0xc0) == 0x80; back++)
		len--;
	b->shown.len = 0;
	text_add_printable(&b->shown, bytes_first(text, len));
	if (len < text.len)
		buffer_printf(&b->shown, "... (%zu more bytes)", text.len - len);
	return buffer_bytes(&b->shown);
}

void report_alerts_note(struct report_alerts *b, enum report_notes kind, const char *text)
{
	bool full = b->notes[kind].count >= REPORT_MAX_NOTES;

	intern_add(&b->notes[kind], 0, full ? BYTES("and more") : shown(b, bytes_of(text)));
}

static void put(struct report_alerts *b, struct json_writer *w, struct bytes name,
                struct bytes value)
{
	if (!value.len)
		return;
	uint32_t tag = intern_add(&b->names, 0, shown(b, name));

	json_number(w, intern_add(&b->values, tag, shown(b, value)));
}

/* The prefix keeps a name from the input apart from those that the page relies on. */
static void put_foreign(struct report_alerts *b, struct json_writer *w, const char *prefix,
                        struct bytes name, struct bytes value)
{
	b->scratch.len = 0;
	buffer_add_text(&b->scratch, prefix);
	buffer_add(&b->scratch, name);
	put(b, w, buffer_bytes(&b->scratch), value);
}

static void put_number(struct report_alerts *b, struct json_writer *w, const char *name,
                       uint64_t number)
{
	char digits[NUMBER_TEXT_SIZE];

	if (number)
		put(b, w, bytes_of(name), bytes_from_number((int64_t)number, digits));
}

/* Whether other fields already show what this one says. */
static bool is_redundant(const struct event *e, enum field f)
{
	bool in_url = f == FIELD_URL_ORIGINAL || f == FIELD_URL_PATH || f == FIELD_URL_QUERY ||
	              f == FIELD_URL_PORT;

	return (in_url && event_has(e, FIELD_URL_FULL)) || f == FIELD_NETWORK_TYPE ||
	       f == FIELD_CARRIES_LEAK;
}

static void put_event(struct report_alerts *b, struct json_writer *w, const struct event *e)
{
	put(b, w, BYTES("event.action"), bytes_of(event_action_name(e->action)));
	EVENT_EACH_FIELD(f, e) {
		const struct field_def *def = field_def(f);
		struct bytes name = bytes_of(def->ecs);
		char scratch[FIELD_TEXT_SIZE];

		if (!name.len || is_redundant(e, f))
			continue;
		if (def->type != TYPE_LIST) {
			put(b, w, name, field_text(f, &e->values[f], scratch));
			continue;
		}
		for (size_t i = 0; i < e->values[f].list.count && i < REPORT_MAX_VALUES; i++)
			put(b, w, name, e->values[f].list.items[i]);
	}
	put(b, w, BYTES("log.file.path"), bytes_of(e->origin.path));
	put_number(b, w, "strayflow.record", e->origin.record);
	put(b, w, BYTES("strayflow.format"), bytes_of(e->format));
	for (size_t i = 0; i < e->native_count && i < REPORT_MAX_VALUES; i++)
		put_foreign(b, w, "strayflow.fields.", e->natives[i].name, e->natives[i].value);
	if (e->native_count > REPORT_MAX_VALUES)
		put_number(b, w, "fields left out", e->native_count - REPORT_MAX_VALUES);
}

static void put_values(struct report_alerts *b, struct json_writer *w, const char *prefix,
                       const struct alert_value *values, size_t count)
{
	for (size_t i = 0; i < count && i < REPORT_MAX_VALUES; i++)
		put_foreign(b, w, prefix, values[i].name, values[i].value);
}

static void put_correlation(struct report_alerts *b, struct json_writer *w,
                            const struct alert_correlation *c)
{
	put(b, w, BYTES("strayflow.correlation.type"), bytes_of(c->type));
	b->scratch.len = 0;
	if (isfinite(c->value))
		buffer_printf(&b->scratch, "%.15g", c->value);
	put(b, w, BYTES("strayflow.correlation.value"), buffer_bytes(&b->scratch));
	put_values(b, w, "grouped by ", c->group, c->group_count);
}

static uint32_t rule_number(struct report_alerts *b, const struct alert_rule *rule)
{
	const char *const texts[][2] = { { "title", rule->title },
		                         { "id", rule->id },
		                         { "author", rule->author },
		                         { "description", rule->description },
		                         { "level", level_name(rule->level) } };
	struct json_writer w = { .out = &b->scratch, .printable = true };

	b->scratch.len = 0;
	json_begin_object(&w);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		json_key(&w, bytes_of(texts[i][0]));
		json_string(&w, shown(b, bytes_of(texts[i][1])));
	}
	json_key(&w, BYTES("tags"));
	json_begin_array(&w);
	for (size_t i = 0; i < rule->tag_count && i < REPORT_MAX_VALUES; i++)
		json_string(&w, shown(b, bytes_of(rule->tags[i])));
	json_end_array(&w);
	json_end_object(&w);
	return intern_add(&b->rules, 0, buffer_bytes(&b->scratch));
}

/* [rule, host, count, microseconds, [value...], [microseconds, [value...]]...] */
static void put_alert(struct report_alerts *b, const struct output_record *record,
                      const struct alert *alert)
{
	const struct alert_correlation *c = alert->correlation;
	struct json_writer w = { .out = &b->text, .printable = true };

	json_begin_array(&w);
	json_number(&w, rule_number(b, alert->rule));
	json_number(&w, intern_add(&b->hosts, 0, shown(b, bytes_of(record->host))));
	json_number(&w, (int64_t)alert->count);
	json_number(&w, alert->event->time / MICROSECOND);
	json_begin_array(&w);
	put(b, &w, BYTES("event.id"), record->id);
	put_event(b, &w, alert->event);
	put_values(b, &w, "matched ", alert->matches, alert->match_count);
	if (c)
		put_correlation(b, &w, c);
	json_end_array(&w);
	for (size_t i = 0; c && i < c->event_count; i++) {
		json_begin_array(&w);
		json_number(&w, c->events[i].time / MICROSECOND);
		json_begin_array(&w);
		put_event(b, &w, &c->events[i]);
		json_end_array(&w);
		json_end_array(&w);
	}
	json_end_array(&w);
}

/* The field that tells who acted, or FIELD_COUNT. page/facts.js names incidents likewise. */
static enum field subject_of(const struct output_record *record)
{
	static const enum field fields[] = { FIELD_AGENT_ID, FIELD_PROCESS_GUID, FIELD_PROCESS_PID,
		                             FIELD_PROCESS_EXECUTABLE };
	const struct event *e = record->event;

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (event_has(e, fields[i]))
			return fields[i];
	/* A host's own flows come from any of its addresses; a log's clients are others. */
	return event_has(e, FIELD_SOURCE_IP) && (e->format || !record->host) ? FIELD_SOURCE_IP
	                                                                     : FIELD_COUNT;
}

static void add_key_part(struct buffer *key, struct bytes part)
{
	buffer_add(key, bytes_first(part, REPORT_MAX_VALUE));
	buffer_add_byte(key, 0);
}

static uint32_t incident_number(struct report_alerts *b, const struct output_record *record)
{
	const struct event *e = record->event;
	enum field subject = subject_of(record);
	char scratch[FIELD_TEXT_SIZE];

	b->scratch.len = 0;
	add_key_part(&b->scratch, bytes_of(record->host));
	if (subject != FIELD_COUNT)
		add_key_part(&b->scratch, field_text(subject, &e->values[subject], scratch));
	else if (!record->host)
		add_key_part(&b->scratch, bytes_of(e->origin.path));
	if (subject == FIELD_PROCESS_PID)
		add_key_part(&b->scratch, event_text(e, FIELD_PROCESS_EXECUTABLE));
	return intern_add(&b->incidents, subject, buffer_bytes(&b->scratch));
}

static bool has_room(const struct report_alerts *b, enum level level)
{
	size_t tenths = level > LEVEL_HIGH ? 10 : level == LEVEL_HIGH ? 9 : 8;
	size_t bytes = b->text.len + b->names.bytes + b->hosts.bytes + b->rules.bytes +
	               b->values.bytes + b->values.count * VALUE_OVERHEAD;

	return b->counts[REPORT_ALERTS] < b->options.max_alerts / 10 * tenths &&
	       bytes < b->options.max_bytes / 10 * tenths;
}

static void raise_rank(struct report_alerts *b, const struct report_row *row, bool leak)
{
	struct report_rank fresh = { 0 };

	if (row->incident == b->ranks.len / sizeof(fresh))
		buffer_add(&b->ranks, bytes_make(&fresh, sizeof(fresh)));
	if (has_failed(b))
		return;
	struct report_rank *rank = (struct report_rank *)(void *)b->ranks.p + row->incident;

	rank->level = row->level > rank->level ? row->level : rank->level;
	rank->last = row->time > rank->last ? row->time : rank->last;
	rank->leak |= leak;
}

int report_alerts_add(struct report_alerts *b, const struct output_record *record)
{
	const struct alert *alert = record->alert;
	struct bytes id = bytes_first(record->id, REPORT_MAX_VALUE);
	bool known = id.len && intern_holds(&b->ids, 0, id);

	if (known || !has_room(b, alert->rule->level)) {
		b->counts[known ? REPORT_DUPLICATES : REPORT_OVERFLOW]++;
		return 0;
	}
	if (!b->options.no_redact && !(alert = redact_alert(b->redactor, alert)))
		return -ENOMEM;
	struct report_row row = { .incident = incident_number(b, record),
		                  .level = alert->rule->level,
		                  .time = alert->event->time,
		                  .at = b->text.len };

	intern_add(&b->ids, 0, id);
	put_alert(b, record, alert);
	row.len = b->text.len - row.at;
	buffer_add(&b->rows, bytes_make(&row, sizeof(row)));
	raise_rank(b, &row, event_has(alert->event, FIELD_LEAK_BYTES));
	if (has_failed(b))
		return -ENOMEM;
	b->counts[REPORT_ALERTS]++;
	return 0;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int worst_first(const void *left, const void *right)
{
	const struct report_row *a = left, *b = right;
	const int orders[] = { ORDER(b->rank->level, a->rank->level),
		               ORDER(b->rank->leak, a->rank->leak),
		               ORDER(b->rank->last, a->rank->last),
		               ORDER(a->incident, b->incident),
		               ORDER(a->time, b->time),
		               ORDER(a->at, b->at) };

	for (size_t i = 0; i < COUNT_OF(orders); i++)
		if (orders[i])
			return orders[i];
	return 0;
}

const struct report_row *report_alerts_sort(struct report_alerts *b)
{
	struct report_row *rows = (struct report_row *)(void *)b->rows.p;
	const struct report_rank *ranks = (struct report_rank *)(void *)b->ranks.p;
	size_t count = b->counts[REPORT_ALERTS];

	for (size_t i = 0; i < count; i++)
		rows[i].rank = &ranks[rows[i].incident];
	if (count)
		qsort(rows, count, sizeof(*rows), worst_first);
	return rows;
}
