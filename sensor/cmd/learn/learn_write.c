#include <inttypes.h>

#include "base/timestamp.h"
#include "cmd/learn/learn_pattern.h"
#include "cmd/learn/learn_write.h"

static const char heading[] =
	"# Proposed by 'strayflow learn'. Review it, then load it with --add-rules.\n"
	"# A * stands for an id or a withheld secret, and fits any text.\n"
	"#\n"
	"# Declaring a service ends inference for its kind (model, mcp, executor, telemetry or\n"
	"# proxy) for every agent: each other service of that kind then needs a row too.\n"
	"strayflow_knowledge: 1\n\n";

static void add_comment(struct buffer *out, const char *indent, const struct learn_entry *entry)
{
	uint64_t events = entry->counts[LEARN_FROM_EVENT].count;
	uint64_t alerts = entry->counts[LEARN_FROM_ALERT].count;
	uint64_t count = events > alerts ? events : alerts;
	char first[TIMESTAMP_TEXT_SIZE], last[TIMESTAMP_TEXT_SIZE];

	buffer_printf(out, "%s# Seen %" PRIu64 " time%s", indent, count, count == 1 ? "" : "s");
	if (entry->first) {
		buffer_add_text(out, ", first ");
		buffer_add(out, timestamp_format(entry->first, first));
		buffer_add_text(out, ", last ");
		buffer_add(out, timestamp_format(entry->last, last));
	}
	buffer_add_text(out, ".\n");
	LEARN_EACH(item, entry->rules)
	{
		const struct sigma_rule *rule = item->rule;

		buffer_printf(out, "%s# Silences ", indent);
		learn_add_quoted(out, bytes_of(rule->title));
		buffer_add_text(out, ".\n");
	}
	if (entry->disguised)
		buffer_printf(
			out,
			"%s# Check this: a redirect, an odd spelling or a public name led here.\n",
			indent);
	if (entry->receives)
		buffer_printf(out, "%s# Check this: it lets data from inside go to this server.\n",
		              indent);
	if (entry->overflowed)
		buffer_printf(out, "%s# Only the first %d kinds of request are listed.\n", indent,
		              LEARN_MAX_REQUESTS);
}

static void add_requests(struct buffer *out, const char *key, const struct learn_entry *entry)
{
	if (entry->requests.count)
		buffer_add_text(out, key);
	LEARN_EACH(request, entry->requests)
	buffer_printf(out, "%.*s- %.*s\n", (int)strspn(key, " ") + 2, "        ",
	              BYTES_ARG(request->key));
}

static void add_service(struct buffer *out, const struct learn_entry *entry)
{
	add_comment(out, "  ", entry);
	if (entry->kind.len)
		buffer_add_text(out, "  # Ends inference for its kind.\n");
	buffer_add_text(out, "  - kind: ");
	learn_add_quoted(out, entry->kind.len ? entry->kind : BYTES("other"));
	buffer_printf(out, "\n%.*s", BYTES_ARG(entry->yaml));
	add_requests(out, "    requests:\n", entry);
}

static void add_destinations(struct buffer *out, const struct learn_store *store)
{
	const char *before = "\ndestinations:\n";

	LEARN_EACH(item, store->destinations)
	{
		const struct learn_entry *entry = item->entry;

		if (entry->refused)
			continue;
		buffer_add_text(out, before);
		before = "\n";
		add_comment(out, "  ", entry);
		buffer_printf(out, "  - %.*s", BYTES_ARG(bytes_after(entry->yaml, strlen("    "))));
		add_requests(out, "    requests:\n", entry);
	}
}

static void add_logsource_part(struct buffer *out, const char *key, const char *value)
{
	if (!value)
		return;
	buffer_printf(out, "  %s: ", key);
	learn_add_quoted(out, bytes_of(value));
	buffer_add_byte(out, '\n');
}

static bool reads_field(const struct sigma_rule *rule, const char *name)
{
	for (size_t i = 0; i < rule->field_count; i++)
		if (strcmp(rule->fields[i].name, name) == 0)
			return true;
	return false;
}

/* A filter has one log source, and an entry's rules may differ in theirs. */
static void add_filter(struct buffer *out, const struct learn_entry *entry,
                       const struct learn_item *item)
{
	const struct sigma_rule *rule = item->rule;
	struct buffer title = { 0 };

	buffer_printf(&title, "%.*s to %.*s: %s", BYTES_ARG(entry->who), BYTES_ARG(entry->where),
	              rule->title);
	out->failed |= title.failed;
	buffer_add_text(out, "title: ");
	learn_add_quoted(out, buffer_bytes(&title));
	buffer_free(&title);
	buffer_add_text(out, "\nlogsource:\n");
	add_logsource_part(out, "category", rule->logsource.category);
	add_logsource_part(out, "product", rule->logsource.product);
	add_logsource_part(out, "service", rule->logsource.service);
	buffer_add_text(out, "filter:\n  rules: [");
	learn_add_quoted(out, item->key);
	buffer_printf(out, "]\n  known:\n%.*s", BYTES_ARG(entry->yaml));
	if (reads_field(rule, "LeakBytes"))
		buffer_add_text(out, "    LeakBytes|exists: false\n");
	add_requests(out, "  requests:\n", entry);
	/* A wildcard must not cover a path that climbs out of its folder. */
	if (entry->requests.count)
		buffer_add_text(out, "  climbs:\n    c-uri-stem|re|i: '(\\.|%(25)*2e){2}'\n");
	buffer_printf(out, "  condition: not %s\n",
	              entry->requests.count ? "(known and requests and not climbs)" : "known");
}

void learn_write(const struct learn_store *store, struct buffer *out)
{
	bool any = false;

	buffer_add_text(out, heading);
	LEARN_EACH(item, store->services)
	{
		const struct learn_entry *entry = item->entry;

		if (entry->refused)
			continue;
		buffer_add_text(out, any ? "\n" : "services:\n");
		add_service(out, entry);
		any = true;
	}
	if (!any)
		buffer_add_text(out, "services: []\n");
	add_destinations(out, store);
	LEARN_EACH(item, store->filters)
	{
		const struct learn_entry *entry = item->entry;

		if (entry->refused)
			continue;
		LEARN_EACH(rule, entry->rules)
		{
			buffer_add_text(out, "---\n");
			if (rule == entry->rules.items)
				add_comment(out, "", entry);
			add_filter(out, entry, rule);
		}
	}
}
