#include "output/format/summary.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/timestamp.h"

#define COUNT_COLUMNS 9
#define LEVEL_COLUMNS 13

/* Holds a copy of the title, since a reload ends the rule. */
struct rule_count {
	struct table_node node;
	uint64_t alerts;
	enum level level;
	char title[];
};

static struct rule_count *rule_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct rule_count, node);
}

static void release(struct table_node *node)
{
	free(rule_of(node));
}

int summary_init(struct summary *s)
{
	return table_init(&s->rules, SUMMARY_MAX_RULES);
}

void summary_free(struct summary *s)
{
	table_free(&s->rules, release);
}

void summary_count(struct summary *s, const struct alert_rule *rule)
{
	struct bytes title = bytes_make(rule->title, strlen(rule->title));
	uint64_t hash = table_hash(&s->rules, title);

	s->by_level[rule->level]++;
	for (struct table_node *n = table_find(&s->rules, hash); n; n = table_find_next(n)) {
		if (rule_of(n)->level == rule->level && !strcmp(rule_of(n)->title, rule->title)) {
			rule_of(n)->alerts++;
			return;
		}
	}
	struct rule_count *entry =
		table_full(&s->rules) ? NULL : calloc(1, sizeof(*entry) + title.len + 1);
	if (!entry)
		return;
	entry->alerts = 1;
	entry->level = rule->level;
	memcpy(entry->title, title.p, title.len);
	table_insert(&s->rules, &entry->node, hash);
}

/* With a comma between thousands, right-aligned in `columns`. */
static void add_count(struct buffer *out, uint64_t count, size_t columns)
{
	char text[NUMBER_TEXT_SIZE];
	struct bytes digits = bytes_from_number((int64_t)count, text);

	for (size_t width = digits.len + (digits.len - 1) / 3; width < columns; width++)
		buffer_add_byte(out, ' ');
	for (size_t i = 0; i < digits.len; i++) {
		if (i && (digits.len - i) % 3 == 0)
			buffer_add_byte(out, ',');
		buffer_add_byte(out, digits.p[i]);
	}
}

static void add_level(struct buffer *out, struct terminal_style style, enum level level)
{
	terminal_paint(out, style, terminal_level_paint(level));
	buffer_add_text(out, level_name(level));
	terminal_plain(out, style);
}

static uint64_t write_totals(const struct summary *s, struct terminal_style style,
                             struct buffer *out)
{
	const char *separator = ": ";
	uint64_t total = 0;

	for (enum level level = 0; level < LEVEL_COUNT; level++)
		total += s->by_level[level];
	terminal_paint(out, style, PAINT_BOLD);
	if (total)
		add_count(out, total, 0);
	buffer_printf(out, "%s alert%s", total ? "" : "No", plural(total));
	terminal_plain(out, style);
	for (enum level level = LEVEL_COUNT; level--;) {
		if (!s->by_level[level])
			continue;
		buffer_add_text(out, separator);
		add_count(out, s->by_level[level], 0);
		buffer_add_byte(out, ' ');
		add_level(out, style, level);
		separator = ", ";
	}
	buffer_add_byte(out, '\n');
	return total;
}

static bool comes_before(const struct rule_count *a, const struct rule_count *b)
{
	if (a->level != b->level)
		return a->level > b->level;
	return a->alerts != b->alerts ? a->alerts > b->alerts : strcmp(a->title, b->title) < 0;
}

/* The rule that is listed after `last`, or first if that is NULL. */
static const struct rule_count *next_rule(const struct summary *s, const struct rule_count *last)
{
	const struct rule_count *next = NULL;

	for (struct table_node *n = s->rules.oldest; n; n = n->newer)
		if ((!last || comes_before(last, rule_of(n))) &&
		    (!next || comes_before(rule_of(n), next)))
			next = rule_of(n);
	return next;
}

static void write_rules(const struct summary *s, uint64_t alerts, struct terminal_style style,
                        struct buffer *out)
{
	const size_t used = COUNT_COLUMNS + 2 + LEVEL_COLUMNS + 2;
	const struct rule_count *rule = NULL;

	for (size_t i = 0; i < SUMMARY_SHOWN_RULES && (rule = next_rule(s, rule)); i++) {
		add_count(out, rule->alerts, COUNT_COLUMNS);
		buffer_add_text(out, "  ");
		add_level(out, style, rule->level);
		buffer_printf(out, "%*s  ", LEVEL_COLUMNS - (int)strlen(level_name(rule->level)),
		              "");
		terminal_add_text(out, bytes_of(rule->title),
		                  style.columns > used ? style.columns - used : 0);
		buffer_add_byte(out, '\n');
		alerts -= rule->alerts;
	}
	if (alerts) {
		add_count(out, alerts, COUNT_COLUMNS);
		buffer_add_text(out, "  from other rules\n");
	}
}

static void write_input(const struct counters *counters, int64_t elapsed, struct buffer *out)
{
	uint64_t packets = counters_get(counters, "packets");
	uint64_t records = counters_get(counters, "records");
	uint64_t events = counters_get(counters, "events");

	buffer_add_text(out, "Read ");
	if (packets || !records) {
		add_count(out, packets, 0);
		buffer_printf(out, " packet%s%s", plural(packets), records ? " and " : "");
	}
	if (records) {
		add_count(out, records, 0);
		buffer_printf(out, " log record%s", plural(records));
	}
	buffer_add_text(out, " (");
	add_count(out, events, 0);
	buffer_printf(out, " event%s) in %.2f s\n", plural(events),
	              (double)elapsed / (double)SECOND);
}

/* Writes the counters that are not losses, but explain why there are fewer alerts than expected. */
static void write_notes(const struct counters *counters, struct buffer *out)
{
	static const char *const names[] = { "alerts_hidden", "records_without_rules",
		                             "records_without_time", "flows_unwatched",
		                             "packets_malformed" };
	const struct counter_def *def;
	uint64_t value;

	for (size_t at = 0; (def = counters_at(counters, at, &value)); at++) {
		for (size_t i = 0; value && i < COUNT_OF(names); i++) {
			if (strcmp(def->name, names[i]) != 0)
				continue;
			add_count(out, value, COUNT_COLUMNS);
			buffer_printf(out, "  %s (%s)\n", def->help, def->name);
		}
	}
}

/* The first loss counter from *at on that is not zero. */
static const struct counter_def *next_loss(const struct counters *counters, size_t *at,
                                           uint64_t *value)
{
	const struct counter_def *def;

	while ((def = counters_at(counters, (*at)++, value)))
		if (def->kind == COUNTER_LOSS && *value)
			break;
	return def;
}

void summary_write(const struct summary *s, const struct counters *counters, int64_t elapsed,
                   struct terminal_style style, struct buffer *out)
{
	const struct counter_def *def;
	uint64_t value;

	write_rules(s, write_totals(s, style, out), style, out);
	write_input(counters, elapsed, out);
	write_notes(counters, out);
	for (size_t at = 0; (def = next_loss(counters, &at, &value));) {
		terminal_paint(out, style, PAINT_WARNING);
		add_count(out, value, COUNT_COLUMNS);
		buffer_printf(out, "  %s (%s)", def->help, def->name);
		terminal_plain(out, style);
		buffer_add_byte(out, '\n');
	}
}

void summary_log_losses(const struct counters *counters)
{
	const struct counter_def *def;
	uint64_t value;

	for (size_t at = 0; (def = next_loss(counters, &at, &value));)
		log_warning("%s: %ju (%s)", def->help, (uintmax_t)value, def->name);
}
