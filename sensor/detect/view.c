#include "detect/view.h"

#include "base/spelling.h"

#define MAX_MATCHED 32

/* A source below FIELD_COUNT is that field; from there on, an index of the native fields. */
static void add(struct view *v, uint32_t id, struct bytes value, size_t source)
{
	uint32_t narrow = (uint32_t)source;

	buffer_add(&v->sources, bytes_make(&narrow, sizeof(narrow)));
	sigma_matcher_add(v->matcher, id, (const char *)value.p, value.len);
}

int view_init(struct view *v, const struct rulebase *rules)
{
	*v = (struct view){ .rules = rules };
	return sigma_matcher_open(&v->matcher, rules->sigma);
}

void view_free(struct view *v)
{
	sigma_matcher_close(v->matcher);
	buffer_free(&v->sources);
}

/* The version at the end of an interpreter's path: "3.13t" of /usr/bin/python3.13t. */
static struct bytes interpreter_version(struct bytes path)
{
	static const char *const interpreters[] = { "python", "pypy", "perl",  "ruby",
		                                    "php",    "lua",  "tclsh", "node" };
	struct bytes name = bytes_basename(path);
	size_t letters = 0;

	while (letters < name.len && ascii_is_letter(name.p[letters]))
		letters++;
	struct bytes version = bytes_after(name, letters);
	if (!version.len || !ascii_is_digit(version.p[0]))
		return BYTES("");
	size_t end = 0;
	while (end < version.len && (ascii_is_digit(version.p[end]) || version.p[end] == '.'))
		end++;
	/* Python marks free-threaded, debug and pymalloc builds with a letter. */
	while (end < version.len && version.p[end] && strchr("tdm", version.p[end]))
		end++;
	for (size_t i = 0; end == version.len && i < COUNT_OF(interpreters); i++)
		if (bytes_equal(bytes_first(name, letters), bytes_of(interpreters[i])))
			return version;
	return BYTES("");
}

/* /usr/bin/python3.11 is also /usr/bin/python3 and /usr/bin/python. */
static void add_plain_names(struct view *v, uint32_t id, struct bytes path, enum field f)
{
	struct bytes version = interpreter_version(path);
	size_t stem = path.len - version.len;

	while (version.len) {
		size_t dot = bytes_find_last(version, '.');

		version.len = dot < version.len ? dot : 0;
		add(v, id, bytes_first(path, stem + version.len), f);
	}
}

static void add_field(struct view *v, uint32_t id, struct event *e, enum field f)
{
	const union field_value *value = &e->values[f];
	enum field_type type = field_def(f)->type;

	if (type == TYPE_LIST) {
		for (size_t i = 0; i < value->list.count; i++)
			add(v, id, value->list.items[i], f);
	} else if (type == TYPE_TEXT) {
		add(v, id, value->text, f);
		if (f == FIELD_PROCESS_EXECUTABLE || f == FIELD_PARENT_EXECUTABLE)
			add_plain_names(v, id, value->text, f);
	} else {
		char *scratch = arena_alloc(&e->arena, FIELD_TEXT_SIZE);
		if (scratch)
			add(v, id, field_text(f, value, scratch), f);
	}
}

static void add_native(struct view *v, uint32_t id, size_t at)
{
	const struct native *native = &v->event->natives[at];
	struct bytes value = native->value.p ? native->value : BYTES("");

	add(v, id, native->type == NATIVE_NULL ? bytes_make(NULL, 0) : value, FIELD_COUNT + at);
}

/* A log's field that was made into one of ours, under the same name, is shown once. */
static bool is_shown(const struct view *v, uint32_t id, const struct native *native)
{
	enum field f = v->rules->field_of[id];

	return f != FIELD_COUNT && field_def(f)->type == TYPE_TEXT && event_has(v->event, f) &&
	       bytes_equal(event_text(v->event, f), native->value);
}

static void add_natives(struct view *v, const struct route *route, bool all)
{
	for (size_t i = 0; i < v->event->native_count; i++) {
		const struct native *native = &v->event->natives[i];
		uint32_t id = sigma_ruleset_field(v->rules->sigma, (const char *)native->name.p,
		                                  native->name.len);

		if ((all || sigma_route_uses_field(route->sigma, id)) &&
		    (id == SIGMA_FIELD_OTHER || !is_shown(v, id, native)))
			add_native(v, id, i);
	}
}

static size_t first_with_spelling(const struct rulebase *rules, uint32_t hash)
{
	size_t low = 0, high = rules->field_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (rules->spelling_of[rules->by_spelling[middle]] < hash)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* People type a table's header, so "Event Name" is a rule's eventName, unless the row has that too.
 */
static void add_other_spellings(struct view *v, const struct route *route, size_t at)
{
	const struct rulebase *rules = v->rules;
	struct bytes column = v->event->natives[at].name;
	uint32_t hash = spelling_hash(column);

	for (size_t i = first_with_spelling(rules, hash);
	     i < rules->field_count && rules->spelling_of[rules->by_spelling[i]] == hash; i++) {
		uint32_t id = rules->by_spelling[i];
		struct bytes name = bytes_of(sigma_ruleset_field_name(rules->sigma, id));
		enum field f = rules->field_of[id];

		if (sigma_route_uses_field(route->sigma, id) && !event_native(v->event, name) &&
		    (f == FIELD_COUNT || !event_has(v->event, f)) && spelling_equal(name, column))
			add_native(v, id, at);
	}
}

static void add_binding(struct view *v, const struct route_binding *b, struct event *e)
{
	if (b->field != FIELD_COUNT && event_has(e, b->field)) {
		add_field(v, b->id, e, b->field);
		return;
	}
	for (size_t i = 0; b->native.len && i < e->native_count; i++)
		if (bytes_equal(e->natives[i].name, b->native))
			add_native(v, b->id, i);
}

void view_show(struct view *v, const struct route *route, struct event *e)
{
	bool keywords = sigma_route_has_keywords(route->sigma);

	v->event = e;
	buffer_clear(&v->sources);
	sigma_matcher_begin(v->matcher);
	if (route->community_id)
		event_add_community_id(e);
	for (size_t i = 0; i < route->binding_count; i++)
		add_binding(v, &route->bindings[i], e);
	add_natives(v, route, keywords);
	if (e->format && strcmp(e->format, "csv") == 0)
		for (size_t i = 0; i < e->native_count; i++)
			add_other_spellings(v, route, i);
	/* Keywords search what a log's record says; with no record, every field that has a name. */
	if (keywords && !e->native_count)
		EVENT_EACH_FIELD(f, e)
			if (field_def(f)->names[0])
				add_field(v, SIGMA_FIELD_OTHER, e, f);
}

/* The value as the event has it, although a plain name of it may be what matched. */
static struct alert_value describe(const struct view *v, const struct sigma_matched *m)
{
	struct alert_value value = { bytes_of(m->name), bytes_make(m->value.data, m->value.len),
		                     PRIVACY_SECRET };
	uint32_t source;

	if (m->position >= v->sources.len / sizeof(source))
		return value;
	memcpy(&source, v->sources.p + m->position * sizeof(source), sizeof(source));
	if (source >= FIELD_COUNT) {
		if (!value.name.len)
			value.name = v->event->natives[source - FIELD_COUNT].name;
		value.privacy = field_privacy_named(value.name);
		return value;
	}
	const struct field_def *def = field_def(source);
	if (!value.name.len) {
		struct bytes names = bytes_of(def->names);
		value.name = bytes_split(&names, ' ');
	}
	if (def->type == TYPE_TEXT)
		value.value = event_text(v->event, source);
	value.privacy = def->privacy;
	return value;
}

static bool is_listed(const struct alert_value *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (bytes_equal(values[i].name, values[count].name) &&
		    bytes_equal(values[i].value, values[count].value))
			return true;
	return false;
}

size_t view_matches(struct view *v, const struct sigma_rule *rule, struct alert_value *out,
                    size_t capacity)
{
	struct sigma_matched matched[MAX_MATCHED];
	size_t found = sigma_matcher_matched(v->matcher, rule, matched, MAX_MATCHED), count = 0;

	for (size_t i = 0; i < found && count < capacity; i++) {
		out[count] = describe(v, &matched[i]);
		count += !is_listed(out, count);
	}
	return count;
}
