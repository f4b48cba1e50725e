#include "config/options.h"

#include "base/encoding.h"
#include "base/timestamp.h"

#define MAX_JOBS 64
#define MAX_COUNT 1000
#define AT(member) offsetof(struct config, member)
#define FOR_BOTH (FOR_RUN | FOR_REPLAY)
#define FOR_FILES (FOR_REPLAY | FOR_EXPLAIN | FOR_LEARN)

/* clang-format off */
static const struct option_def options[] = {
	{ "config", 'c', NULL, OPTION_PATH, AT(file), FOR_AGENTS | FOR_CONTROL | FOR_REPORT | FOR_TAIL | FOR_FORWARD | FOR_BOTH | FOR_RULES, "FILE",
	  "read settings from a YAML file; options win over it" },
	{ "rules", 'r', "rules", OPTION_PATHS, AT(detection.rules.paths), FOR_BOTH | FOR_RULES, "PATH",
	  "rule file or folder, in place of the shipped detections; repeatable" },
	{ "add-rules", 0, "add_rules", OPTION_PATHS, AT(detection.rules.added), FOR_AGENTS | FOR_BOTH | FOR_RULES, "PATH",
	  "rules, filters, mappings, knowledge or advisories to load as well; repeatable" },
	{ "define", 0, "define", OPTION_DEFINE, AT(detection.rules.defines), FOR_BOTH | FOR_RULES, "NAME=A,B",
	  "declare services, as in model_servers=127.0.0.1:11434 or internal_services=db:5432, or set a Sigma placeholder; repeatable" },
	{ "any-product", 0, "any_product", OPTION_FLAG, AT(detection.rules.routing.any_product), FOR_BOTH | FOR_RULES, NULL,
	  "ignore the product in a rule's log source" },
	{ "enforce", 0, "enforce", OPTION_CHOICE, AT(detection.enforce.mode), FOR_BOTH | FOR_LEARN, "off|audit|block",
	  "refuse what agents may not do; audit only reports it, and works in replay (default: off)" },
	{ "egress", 0, "egress", OPTION_CHOICE, AT(detection.enforce.egress), FOR_BOTH | FOR_LEARN, "any|declared",
	  "with --enforce: what agents may reach outside (default: any)" },
	{ "output", 'o', "output", OPTION_OUTPUTS, AT(output.destinations), FOR_BOTH, "DEST",
	  "- (the default), a path, redis://HOST[?list=KEY] or syslog+tcp://HOST; repeatable" },
	{ "output", 'o', NULL, OPTION_OUTPUTS, AT(output.destinations), FOR_LEARN, "FILE",
	  "write to this file, not to standard output" },
	{ "format", 'f', "format", OPTION_TEXT, AT(output.format), FOR_BOTH, "FORMAT",
	  "text, ecs (JSON), ocsf or cef (default: text on a terminal, otherwise ecs)" },
	{ "events", 0, "events", OPTION_FLAG, AT(detection.events), FOR_BOTH, NULL,
	  "write every event, not only alerts" },
	{ "no-redact", 0, "redact", OPTION_NO_FLAG, AT(output.no_redact), FOR_BOTH | FOR_EXPLAIN, NULL,
	  "keep secrets and stolen data in the output" },
	{ "throttle", 0, "throttle", OPTION_DURATION, AT(detection.alerting.throttle), FOR_BOTH, "DURATION",
	  "fold repeats of an alert into a count (default: 60s in run, 0 in replay)" },
	{ "min-level", 0, "min_level", OPTION_LEVEL, AT(detection.alerting.min_level), FOR_BOTH, "LEVEL",
	  "hide alerts below informational, low, medium, high or critical" },
	{ "fail-on", 0, "fail_on", OPTION_LEVEL, AT(detection.alerting.fail_on), FOR_BOTH, "LEVEL",
	  "exit with 3 if an alert reaches this level" },
	{ "stats", 0, "stats", OPTION_PATH, AT(output.stats), FOR_BOTH, "FILE",
	  "write the counters as JSON at exit" },
	{ "interface", 'i', "interface", OPTION_TEXT, AT(sensor.interface), FOR_RUN, "IFACE",
	  "capture on this interface (default: any)" },
	{ "filter", 0, "filter", OPTION_TEXT, AT(input.filter), FOR_BOTH, "EXPR",
	  "read only the packets that match, in the syntax of pcap-filter(7)" },
	{ "cgroup", 0, "cgroup", OPTION_PATH, AT(sensor.cgroup), FOR_RUN, "PATH",
	  "watch only the processes in this folder of /sys/fs/cgroup, and their packets" },
	{ "attribution", 0, "attribution", OPTION_CHOICE, AT(sensor.attribution), FOR_RUN, "auto|ebpf|procfs",
	  "how flows get their processes (default: auto, eBPF if it loads)" },
	{ "read-tls", 0, "read_tls", OPTION_FLAG, AT(sensor.read_tls), FOR_RUN, NULL,
	  "fail if agents' TLS cannot be read (default: read it where that works)" },
	{ "no-read-tls", 0, NULL, OPTION_NO_FLAG, AT(sensor.no_read_tls), FOR_RUN, NULL,
	  "do not read agents' TLS" },
	{ "record", 0, "record", OPTION_PATH, AT(sensor.record), FOR_RUN, "FILE",
	  "write the packets as pcapng, with their processes, for replay" },
	{ "record-size", 0, "record_size", OPTION_SIZE, AT(sensor.record_bytes), FOR_RUN, "SIZE",
	  "cap on the recording and its rotated files together (default: 256M)" },
	{ "metrics", 0, "metrics", OPTION_TEXT, AT(daemon.metrics), FOR_RUN, "[ADDRESS:]PORT",
	  "serve Prometheus metrics at /metrics; a port alone listens on 127.0.0.1" },
	{ "spool-size", 0, "spool_size", OPTION_SIZE, AT(output.spool_bytes), FOR_RUN, "SIZE",
	  "cap on the alerts that wait on disk, for all outputs together (default: 256M)" },
	{ "rotate-size", 0, "rotate_size", OPTION_SIZE, AT(output.rotate_bytes), FOR_BOTH, "SIZE",
	  "rotate an output file before it grows beyond this (default: never)" },
	{ "rotate-count", 0, "rotate_count", OPTION_COUNT, AT(output.rotate_count), FOR_BOTH, "N",
	  "rotated files to keep (default: 5)" },
	{ "heartbeat", 0, "heartbeat", OPTION_DURATION, AT(output.heartbeat), FOR_RUN, "DURATION",
	  "write a health event with the loss counters this often (default: never)" },
	{ "inventory", 0, "inventory", OPTION_FLAG, AT(sensor.inventory), FOR_RUN, NULL,
	  "write an event when an agent starts and ends, with its version and advisories" },
	{ "user", 0, "user", OPTION_TEXT, AT(daemon.user), FOR_RUN, "NAME",
	  "become this user once all is open (default: strayflow, else nobody)" },
	{ "state-dir", 0, "state_dir", OPTION_PATH, AT(daemon.state_dir), FOR_AGENTS | FOR_RUN | FOR_CONTROL, "DIR",
	  "the daemon's folder for its spool, checkpoints and other state (default: /var/lib/strayflow)" },
	{ "assume-process", 0, "assume_process", OPTION_TEXT, AT(input.assume_process), FOR_FILES, "'EXE ARGS'",
	  "the process that made all traffic with no known owner" },
	{ "follow", 0, "follow", OPTION_PATHS, AT(sensor.follow), FOR_RUN, "FILE",
	  "read this log or quoted glob as it grows, or a fleet's redis:// streams; repeatable" },
	{ "no-capture", 0, "capture", OPTION_NO_FLAG, AT(sensor.no_capture), FOR_RUN, NULL,
	  "read only the followed logs, which needs no root" },
	{ "log-format", 0, "log_format", OPTION_TEXT, AT(input.logs.format), FOR_FILES | FOR_RUN, "NAME",
	  "read logs in this format, whatever they look like: a name, or a format string" },
	{ "encoding", 0, "encoding", OPTION_ENCODING, AT(input.logs.encoding), FOR_FILES | FOR_RUN, "NAME",
	  "the character set of logs with no byte-order mark, such as windows-1252 (default: UTF-8)" },
	{ "time-field", 0, "time_field", OPTION_TEXT, AT(input.logs.time_field), FOR_FILES | FOR_RUN, "NAME",
	  "the field that holds a log record's time, if it is none of the usual ones" },
	{ "timezone", 0, "timezone", OPTION_ZONE, AT(input.logs.local_time), FOR_FILES | FOR_RUN, "ZONE",
	  "the zone of log times that name none, such as +02:00 or Europe/Berlin (default: UTC)" },
	{ "year", 0, "year", OPTION_YEAR, AT(input.logs.year), FOR_FILES | FOR_RUN, "YEAR",
	  "the year of log times that have none (default: by the file's date)" },
	{ "date-order", 0, "date_order", OPTION_CHOICE, AT(input.logs.date_order), FOR_FILES | FOR_RUN, "auto|dmy|mdy|ymd",
	  "the order of day, month and year in log dates such as 03/10/2026 (default: auto, where it shows)" },
	{ "decimal-mark", 0, "decimal_mark", OPTION_CHOICE, AT(input.logs.decimal_mark), FOR_FILES | FOR_RUN, "auto|point|comma",
	  "what starts the fraction in a CSV file's numbers, such as 1,234 (default: auto)" },
	{ "jobs", 0, "jobs", OPTION_JOBS, AT(input.jobs), FOR_REPLAY, "N",
	  "threads that parse and match logs; the output is the same (default: 1)" },
	{ "logsource", 0, "logsource", OPTION_LOGSOURCE, AT(detection.rules.routing.logsource), FOR_FILES | FOR_RUN, "category=X,product=Y",
	  "the Sigma log source of every log record: category, product and service" },
	{ "self-test", 0, NULL, OPTION_FLAG, AT(self_test), FOR_DOCTOR, NULL,
	  "instead, play a harmless attack in a namespace of its own, and show the alerts" },
	{ "cgroup", 0, NULL, OPTION_PATH, AT(sensor.cgroup), FOR_AGENTS, "PATH",
	  "list only the processes in this folder of /sys/fs/cgroup" },
	{ "format", 'f', "agents_format", OPTION_CHOICE, AT(agents.format), FOR_AGENTS, "text|ecs",
	  "a table (the default), or one JSON document a line" },
	{ "fail-on", 0, "agents_fail_on", OPTION_LEVEL, AT(agents.fail_on), FOR_AGENTS, "LEVEL",
	  "exit with 3 if an advisory of this severity covers a version, or might cover one that is unknown" },
	{ "last", 'n', "tail_last", OPTION_TEXT, AT(feed.last), FOR_TAIL, "N",
	  "start with the last N matches; N may be 'all' (default: 10)" },
	{ "no-follow", 0, "tail_follow", OPTION_NO_FLAG, AT(feed.no_follow), FOR_TAIL, NULL,
	  "exit at the feed's end" },
	{ "min-level", 0, "tail_min_level", OPTION_LEVEL, AT(feed.min_level), FOR_TAIL, "LEVEL",
	  "hide alerts below informational, low, medium, high or critical" },
	{ "since", 0, "tail_since", OPTION_DURATION, AT(feed.since), FOR_TAIL, "DURATION",
	  "show all that is no older than this, such as 15m" },
	{ "host", 0, "tail_host", OPTION_TEXTS, AT(feed.hosts), FOR_TAIL, "PATTERN",
	  "only from this host; repeatable" },
	{ "rule", 0, "tail_rule", OPTION_TEXTS, AT(feed.rules), FOR_TAIL, "PATTERN",
	  "only of the rule with this title or id; repeatable" },
	{ "tag", 0, "tail_tag", OPTION_TEXTS, AT(feed.tags), FOR_TAIL, "PATTERN",
	  "only with this tag, such as strayflow.leak; repeatable" },
	{ "agent", 0, "tail_agent", OPTION_TEXTS, AT(feed.agents), FOR_TAIL, "PATTERN",
	  "only of the agent with this framework or id; repeatable" },
	{ "where", 0, "tail_where", OPTION_TEXTS, AT(feed.where), FOR_TAIL, "FIELD=PATTERN",
	  "only if this field of the document fits, or with != does not; all must hold" },
	{ "format", 'f', "tail_format", OPTION_TEXT, AT(feed.tail_format), FOR_TAIL, "FORMAT",
	  "text (the default), ecs, ocsf or cef" },
	{ "monitor", 0, "tail_monitor", OPTION_FLAG, AT(feed.monitor), FOR_TAIL, NULL,
	  "follow a list with MONITOR: sees what is popped at once, but slows Redis" },
	{ "output", 'o', "forward_output", OPTION_OUTPUTS, AT(feed.outputs), FOR_FORWARD, "DEST",
	  "splunk://HOST, elasticsearch://HOST, opensearch://HOST, or any output of run" },
	{ "format", 'f', "forward_format", OPTION_TEXT, AT(feed.forward_format), FOR_FORWARD, "FORMAT",
	  "text, ecs, ocsf or cef (default: as stored; text on a terminal)" },
	{ "consumer", 0, "forward_consumer", OPTION_TEXT, AT(feed.consumer), FOR_FORWARD, "NAME",
	  "a name of its own for each forwarder that shares a feed (default: forward)" },
	{ "claim-after", 0, "forward_claim_after", OPTION_DURATION, AT(feed.claim_after), FOR_FORWARD, "DURATION",
	  "take over a stream's entries that another has held this long (default: 60s)" },
	{ "drain", 0, "forward_drain", OPTION_FLAG, AT(feed.drain), FOR_FORWARD, NULL,
	  "exit once the feed is empty" },
	{ "stats", 0, "forward_stats", OPTION_PATH, AT(feed.stats), FOR_FORWARD, "FILE",
	  "write the counters as JSON at exit" },
	{ "output", 'o', "report_output", OPTION_PATH, AT(report.output), FOR_REPORT, "FILE",
	  "the page to write (default: standard output, unless that is a terminal)" },
	{ "no-redact", 0, "report_redact", OPTION_NO_FLAG, AT(report.no_redact), FOR_REPORT, NULL,
	  "keep the secrets of alerts that were made with --no-redact" },
	{ "min-level", 0, "report_min_level", OPTION_LEVEL, AT(report.filter.min_level), FOR_REPORT, "LEVEL",
	  "hide alerts below informational, low, medium, high or critical" },
	{ "since", 0, "report_since", OPTION_DURATION, AT(report.filter.since), FOR_REPORT, "DURATION",
	  "only alerts no older than this, such as 1d" },
	{ "host", 0, "report_host", OPTION_TEXTS, AT(report.filter.hosts), FOR_REPORT, "PATTERN",
	  "only from this host; repeatable" },
	{ "rule", 0, "report_rule", OPTION_TEXTS, AT(report.filter.rules), FOR_REPORT, "PATTERN",
	  "only of the rule with this title or id; repeatable" },
};
/* clang-format on */

_Static_assert(COUNT_OF(options) <= CONFIG_MAX_OPTIONS, "each option has its place in `given`");

const struct option_def *option_at(size_t row)
{
	return row < COUNT_OF(options) ? &options[row] : NULL;
}

/* The array doubles whenever its length is a power of two. */
static int append(struct arena *arena, struct ytree_texts *list, const char *text,
                  struct error *error)
{
	if (text && (list->count & (list->count - 1)) == 0) {
		const char **items = arena_array(arena, list->count * 2 + 1, sizeof(*items));

		if (items && list->count)
			memcpy(items, list->items, list->count * sizeof(*items));
		list->items = items;
	}
	if (!text || !list->items)
		return error_no_memory(error);
	list->items[list->count++] = text;
	return 0;
}

int option_add_rules(struct config *c, const char *path, struct error *error)
{
	return append(&c->arena, &c->detection.rules.added, path, error);
}

int option_define(struct config *c, const char *name, struct ytree_texts values,
                  struct error *error)
{
	struct define **at = &c->detection.rules.defines, *d = arena_alloc(&c->arena, sizeof(*d));

	if (!d || !name)
		return error_no_memory(error);
	while (*at && strcmp((*at)->name, name) != 0)
		at = &(*at)->next;
	*d = (struct define){ *at ? (*at)->next : NULL, name, values };
	*at = d;
	return 0;
}

static int set_define(struct config *c, const char *text, struct error *error)
{
	struct bytes rest = bytes_of(text), name = bytes_trim(bytes_split(&rest, '='));
	struct ytree_texts values = { 0 };

	if (!name.len || !strchr(text, '='))
		return error_set(error, -EINVAL, "'%s' is not NAME=A,B", text);
	const char *kept = arena_text(&c->arena, name);
	const struct define *earlier = kept ? define_find(c->detection.rules.defines, kept) : NULL;
	if (earlier)
		values = earlier->values;
	while (rest.len) {
		struct bytes value = bytes_trim(bytes_split(&rest, ','));
		int err = value.len
		                  ? append(&c->arena, &values, arena_text(&c->arena, value), error)
		                  : 0;

		if (err)
			return err;
	}
	return option_define(c, kept, values, error);
}

int option_logsource_part(struct config *c, struct bytes part, struct bytes value,
                          struct error *error)
{
	struct sigma_logsource *source = &c->detection.rules.routing.logsource;
	const char **target = bytes_equal_nocase(part, BYTES("category"))  ? &source->category
	                      : bytes_equal_nocase(part, BYTES("product")) ? &source->product
	                      : bytes_equal_nocase(part, BYTES("service")) ? &source->service
	                                                                   : NULL;

	if (!target || !value.len)
		return error_set(
			error, -EINVAL,
			"give a category, product or service, as in category=proxy,product=linux");
	*target = arena_text(&c->arena, value);
	return *target ? 0 : error_no_memory(error);
}

static int set_logsource(struct config *c, const char *text, struct error *error)
{
	int err = 0;

	for (struct bytes rest = bytes_of(text); !err && rest.len;) {
		struct bytes value = bytes_split(&rest, ','), part = bytes_split(&value, '=');

		err = option_logsource_part(c, bytes_trim(part), bytes_trim(value), error);
	}
	return err;
}

static int set_choice(unsigned *out, const char *words, const char *value, struct error *error)
{
	unsigned position = 0;

	for (struct bytes rest = bytes_of(words); rest.len; position++) {
		if (bytes_equal_nocase(bytes_split(&rest, '|'), bytes_of(value))) {
			*out = position;
			return 0;
		}
	}
	return error_set(error, -EINVAL, "'%s' is not one of %s", value, words);
}

static int set_count(unsigned *out, const char *value, struct error *error)
{
	uint64_t number;

	if (!bytes_to_number(bytes_of(value), MAX_COUNT, &number) || !number)
		return error_set(error, -EINVAL, "'%s' is no number from 1 to %d", value,
		                 MAX_COUNT);
	*out = (unsigned)number;
	return 0;
}

static int set_size(uint64_t *out, const char *value, struct error *error)
{
	struct bytes digits = bytes_make(value, strspn(value, "0123456789"));
	struct bytes unit = bytes_of(value + digits.len);
	size_t power = unit.len ? bytes_find(BYTES("kmg"), ascii_lower(unit.p[0])) + 1 : 0;
	uint64_t number;

	if (unit.len > 1 || power > 3 ||
	    !bytes_to_number(digits, INT64_MAX >> 10 * power, &number) ||
	    number << 10 * power < 1 << 20)
		return error_set(error, -EINVAL,
		                 "'%s' is no size of 1M or more; write it as 1500K, 256M or 2G",
		                 value);
	*out = number << 10 * power;
	return 0;
}

static int set_year(int *out, const char *value, struct error *error)
{
	uint64_t year;

	if (!bytes_to_number(bytes_of(value), 2198, &year) || year < 1970)
		return error_set(error, -EINVAL, "'%s' is no year; write all four digits", value);
	*out = (int)year;
	return 0;
}

static int set_jobs(unsigned *out, const char *value, struct error *error)
{
	uint64_t jobs;

	if (!bytes_to_number(bytes_of(value), MAX_JOBS, &jobs) || !jobs)
		return error_set(error, -EINVAL, "'%s' is no number from 1 to %d", value, MAX_JOBS);
	*out = (unsigned)jobs;
	return 0;
}

int option_set(struct config *c, const struct option_def *o, const char *value, struct error *error)
{
	void *target = (char *)c + o->offset;

	if (o->value && !*value)
		return error_set(error, -EINVAL, "the value is empty");
	switch (o->type) {
	case OPTION_FLAG:
	case OPTION_NO_FLAG:
		*(bool *)target = true;
		break;
	case OPTION_TEXT:
	case OPTION_PATH:
		*(const char **)target = value;
		break;
	case OPTION_PATHS:
	case OPTION_OUTPUTS:
	case OPTION_TEXTS:
		return append(&c->arena, target, value, error);
	case OPTION_CHOICE:
		return set_choice(target, o->value, value, error);
	case OPTION_DURATION:
		if (!timestamp_parse_duration(bytes_of(value), target))
			return error_set(
				error, -EINVAL,
				"'%s' is no duration; write it as 500ms, 30s, 5m, 2h, 1d or 0",
				value);
		break;
	case OPTION_SIZE:
		return set_size(target, value, error);
	case OPTION_ENCODING:
		*(const char **)target = value;
		return encoding_check(value, error);
	case OPTION_ZONE:
		if (!(*(bool *)target = timestamp_set_zone(value)))
			return error_set(error, -EINVAL,
			                 "'%s' is no zone; write +02:00, UTC, or a name of "
			                 "/usr/share/zoneinfo",
			                 value);
		break;
	case OPTION_JOBS:
		return set_jobs(target, value, error);
	case OPTION_COUNT:
		return set_count(target, value, error);
	case OPTION_YEAR:
		return set_year(target, value, error);
	case OPTION_LEVEL:
		if (!level_parse(bytes_of(value), target))
			return error_set(error, -EINVAL,
			                 "'%s' is no level; use informational, low, medium, high "
			                 "or critical",
			                 value);
		break;
	case OPTION_DEFINE:
		return set_define(c, value, error);
	case OPTION_LOGSOURCE:
		return set_logsource(c, value, error);
	}
	return 0;
}
