#include "source/logs/record.h"

#include "base/spelling.h"

_Static_assert(RECORD_MAX_FIELDS <= UINT16_MAX, "a span can hold any index");

void record_begin(struct record *r, const char *format, struct origin origin)
{
	event_begin(&r->event, ACTION_LOG, 0, origin);
	r->event.format = format;
	buffer_clear(&r->natives);
	memset(r->spans, 0, sizeof(r->spans));
	r->skip = r->year_guessed = false;
	r->problem = r->blind = NULL;
	r->dropped = 0;
	r->forgot_process = false;
	r->bad_time = r->yearless = r->blind_value = bytes_make(NULL, 0);
}

void record_free(struct record *r)
{
	event_free(&r->event);
	buffer_free(&r->natives);
}

void record_add(struct record *r, struct bytes name, struct bytes value, enum native_type type)
{
	if (r->event.native_count == RECORD_MAX_FIELDS || !name.p || name.len > RECORD_MAX_NAME ||
	    !buffer_reserve(&r->natives, sizeof(struct native))) {
		r->dropped++;
		return;
	}
	struct native *natives = (struct native *)(void *)r->natives.p;
	struct record_span *span = &r->spans[record_name_mark(name)];
	if (!span->end)
		span->first = (uint16_t)r->event.native_count;
	natives[r->event.native_count++] = (struct native){ name, value, type };
	span->end = (uint16_t)r->event.native_count;
	r->natives.len += sizeof(*natives);
	r->event.natives = natives;
}

struct bytes record_join(struct record *r, struct bytes first, uint8_t separator,
                         struct bytes second)
{
	size_t len = first.len + 1 + second.len;
	bool fits = first.p && len <= RECORD_MAX_NAME && r->event.native_count < RECORD_MAX_FIELDS;
	uint8_t *name = fits ? arena_alloc(&r->event.arena, len) : NULL;

	if (!name)
		return bytes_make(NULL, 0);
	memcpy(name, first.p, first.len);
	name[first.len] = separator;
	if (second.len)
		memcpy(name + first.len + 1, second.p, second.len);
	return bytes_make(name, len);
}

void record_add_json(struct record *r, struct bytes name, const struct json_node *value)
{
	static const enum native_type types[] = {
		[JSON_NULL] = NATIVE_NULL,     [JSON_BOOL] = NATIVE_BOOL,
		[JSON_NUMBER] = NATIVE_NUMBER, [JSON_STRING] = NATIVE_TEXT,
		[JSON_ARRAY] = NATIVE_NULL,    [JSON_OBJECT] = NATIVE_NULL,
	};

	if (value->size == 1) {
		record_add(r, name, value->text, types[value->type]);
		return;
	}
	size_t limit = r->event.native_count + RECORD_MAX_MEMBERS;
	JSON_EACH(child, value) {
		if (value->type == JSON_OBJECT)
			record_add_json(r, record_join(r, name, '.', child->key), child);
		else if (r->event.native_count < limit)
			record_add_json(r, name, child);
		else
			r->dropped++;
	}
}

void record_trim_numbers(struct record *r)
{
	struct native *natives = (struct native *)(void *)r->natives.p;

	for (size_t i = 0; i < r->event.native_count; i++) {
		struct bytes number = natives[i].value;

		if (natives[i].type != NATIVE_NUMBER)
			continue;
		while (number.len && number.p[number.len - 1] == '0')
			number.len--;
		if (number.len && number.p[number.len - 1] == '.')
			natives[i].value.len = number.len - 1;
	}
}

bool record_set_time(struct record *r, struct bytes text)
{
	enum timestamp_reading reading = timestamp_parse_in(text, &r->clock, &r->event.time);

	if (reading != TIMESTAMP_UNKNOWN && reading != TIMESTAMP_AMBIGUOUS) {
		r->year_guessed |= reading == TIMESTAMP_YEAR_GUESSED;
		r->yearless = bytes_first(text, reading == TIMESTAMP_YEAR_GIVEN ? text.len : 0);
		return true;
	}
	if (!r->bad_time.len) {
		r->bad_time = text;
		r->bad_time_reading = reading;
	}
	return false;
}

#define NAME(literal)                                                                              \
	{                                                                                          \
		(const uint8_t *)(literal), sizeof(literal) - 1                                    \
	}

/* The first that a record has, ignoring case, and that reads as a time. */
static const struct bytes time_names[] = {
	NAME("@timestamp"),    NAME("timestamp"),  NAME("UtcTime"),    NAME("TimeCreated"),
	NAME("SystemTime"),    NAME("eventTime"),  NAME("event_time"), NAME("TimeGenerated"),
	NAME("CreationTime"),  NAME("time"),       NAME("_time"),      NAME("ts"),
	NAME("datetime"),      NAME("created_at"), NAME("published"),  NAME("createdDateTime"),
	NAME("event.created"), NAME("date"),
};

size_t record_time_rank(struct bytes name)
{
	for (size_t k = 0; k < COUNT_OF(time_names); k++)
		if (spelling_equal(name, time_names[k]))
			return k;
	return spelling_among(name, "date-and-time start-time log-time receive-time")
	               ? COUNT_OF(time_names)
	               : RECORD_NO_TIME;
}

void record_find_time(struct record *r)
{
	const struct event *e = &r->event;

	for (size_t k = 0; k < COUNT_OF(time_names); k++) {
		for (size_t i = 0; i < e->native_count; i++) {
			const struct native *n = &e->natives[i];

			if (n->name.len == time_names[k].len && n->type != NATIVE_NULL &&
			    bytes_equal_nocase(n->name, time_names[k]) &&
			    record_set_time(r, n->value))
				return;
		}
	}
}

void record_add_members(struct record *r, const struct json_node *object)
{
	JSON_EACH(member, object)
		record_add_json(r, member->key, member);
}
