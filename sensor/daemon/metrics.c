#include "daemon/metrics.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "daemon/metrics_server.h"
#include "detect/correlation.h"
#include "detect/throttle.h"
#include "flow/flow_table.h"
#include "source/process/processes.h"
#include "source/process/sockets.h"
#include "taint/accounts.h"

/* However many clients there are, they get no more of the loop than a turn this often. */
#define TURN_EVERY (40 * MILLISECOND)
#define MAX_RULES 4096 /* further ones share a series with empty labels */
#define MAX_LABEL 200

static const struct counter_def cut_def = { "metrics_clients_cut", COUNTER_TOTAL,
	                                    "metrics clients cut off as too slow or too many" };

struct capped {
	const char *store, *gauge;
	uint64_t cap;
};

static const struct capped memories[] = {
	{ "streams", "flows_held_bytes", FLOW_TABLE_DEFAULT_TOTAL_BYTES },
	{ "leak_fingerprints", "leak_fingerprint_bytes", ACCOUNTS_MAX_BYTES },
	{ "correlations", "correlation_bytes", CORRELATION_MAX_BYTES },
	{ "throttle", "throttle_bytes", THROTTLE_MAX_BYTES },
};

static const struct capped tables[] = {
	{ "flows", "flows_tracked", FLOW_TABLE_DEFAULT_FLOWS },
	{ "processes", "live_processes", PROCESSES_MAX },
	{ "sockets", "sockets", SOCKETS_MAX },
	{ "throttle", "throttle_windows", THROTTLE_MAX_WINDOWS },
};

/* Known by its labels, so its count goes on across a reload. */
struct series {
	struct table_node node;
	uint64_t alerts;
	size_t len;
	uint8_t labels[];
};

struct metrics {
	struct metrics_server *server;
	struct counters *counters;
	struct counter *cut;
	struct table rules;
	uint64_t other_alerts;
	struct buffer labels;
	uint64_t spool_cap;
	int statm;
	int64_t started, next_turn;
};

/* A label's value must be UTF-8, with its backslashes, quotes and line feeds escaped. */
static void add_label(struct buffer *out, const char *name, const char *value)
{
	buffer_printf(out, "%s%s=\"", out->len ? "," : "", name);
	for (struct bytes rest = bytes_first(bytes_of(value), MAX_LABEL); rest.len;) {
		uint32_t code_point;
		size_t len = text_decode(rest, &code_point);

		if (!len || text_is_control(code_point)) {
			buffer_add_byte(out, ' ');
		} else {
			if (code_point == '"' || code_point == '\\')
				buffer_add_byte(out, '\\');
			buffer_add(out, bytes_first(rest, len));
		}
		rest = bytes_after(rest, len ? len : 1);
	}
	buffer_add_byte(out, '"');
}

static struct series *series_of(struct metrics *m, struct bytes labels)
{
	uint64_t hash = table_hash(&m->rules, labels);
	struct series *s;

	for (struct table_node *n = table_find(&m->rules, hash); n; n = table_find_next(n)) {
		s = CONTAINER_OF(n, struct series, node);
		if (bytes_equal(bytes_make(s->labels, s->len), labels))
			return s;
	}
	s = table_full(&m->rules) ? NULL : calloc(1, sizeof(*s) + labels.len);
	if (s) {
		s->len = labels.len;
		memcpy(s->labels, labels.p, labels.len);
		table_insert(&m->rules, &s->node, hash);
	}
	return s;
}

static void count_alert(void *context, const struct alert *alert)
{
	struct metrics *m = context;

	buffer_clear(&m->labels);
	add_label(&m->labels, "rule", alert->rule->title);
	add_label(&m->labels, "rule_id", alert->rule->id);
	add_label(&m->labels, "level", level_name(alert->rule->level));
	struct series *s = m->labels.failed ? NULL : series_of(m, buffer_bytes(&m->labels));
	++*(s ? &s->alerts : &m->other_alerts);
}

static void add_family(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void add_counters(const struct metrics *m, struct buffer *out)
{
	const struct counter_def *def;
	struct buffer name = { 0 };
	uint64_t value;

	for (size_t at = 0; (def = counters_at(m->counters, at, &value)); at++) {
		bool gauge = def->kind == COUNTER_GAUGE;

		buffer_clear(&name);
		buffer_printf(&name, "strayflow_%s%s", def->name, gauge ? "" : "_total");
		add_family(out, buffer_text(&name), gauge ? "gauge" : "counter", def->help);
		buffer_printf(out, "%s %" PRIu64 "\n", buffer_text(&name), value);
		out->failed |= name.failed;
	}
	buffer_free(&name);
	add_family(out, "strayflow_losses_total", "counter",
	           "the counters that mean that something was not seen or not delivered");
	for (size_t at = 0; (def = counters_at(m->counters, at, &value)); at++)
		if (def->kind == COUNTER_LOSS)
			buffer_printf(out, "strayflow_losses_total{cause=\"%s\"} %" PRIu64 "\n",
			              def->name, value);
}

static void add_rules(const struct metrics *m, struct buffer *out)
{
	add_family(out, "strayflow_rule_alerts_total", "counter",
	           "alerts by rule, before --min-level and throttling");
	for (struct table_node *n = m->rules.oldest; n; n = n->newer) {
		const struct series *s = CONTAINER_OF(n, struct series, node);

		buffer_printf(out, "strayflow_rule_alerts_total{%.*s} %" PRIu64 "\n", (int)s->len,
		              s->labels, s->alerts);
	}
	if (m->other_alerts)
		buffer_printf(out, "strayflow_rule_alerts_total %" PRIu64 "\n", m->other_alerts);
}

static void add_stores(const struct metrics *m, struct buffer *out, const char *const names[2],
                       const struct capped *stores, size_t count)
{
	for (size_t caps = 0; caps < 2; caps++) {
		add_family(out, names[caps], "gauge",
		           caps ? "the most that a store may hold" : "what a store holds");
		for (const struct capped *c = stores; c < stores + count; c++)
			buffer_printf(out, "%s{store=\"%s\"} %" PRIu64 "\n", names[caps], c->store,
			              caps ? c->cap : counters_get(m->counters, c->gauge));
	}
}

static void add_attribution(const struct metrics *m, struct buffer *out)
{
	uint64_t all = counters_get(m->counters, "connections");

	add_family(out, "strayflow_attribution_ratio", "gauge",
	           "the share of connections since the start whose process is known");
	if (all)
		buffer_printf(out, "strayflow_attribution_ratio %.6f\n",
		              (double)counters_get(m->counters, "connections_attributed") /
		                      (double)all);
}

/* Under the names that Prometheus's own client libraries use. */
static void add_process(const struct metrics *m, struct buffer *out)
{
	struct timespec cpu;
	char text[128];
	ssize_t len = pread(m->statm, text, sizeof(text), 0);
	struct bytes fields = bytes_make(text, len > 0 ? (size_t)len : 0);
	uint64_t pages;

	bytes_split(&fields, ' ');
	if (bytes_to_number(bytes_split(&fields, ' '), UINT32_MAX, &pages)) {
		add_family(out, "process_resident_memory_bytes", "gauge", "resident memory");
		buffer_printf(out, "process_resident_memory_bytes %" PRIu64 "\n",
		              pages * (uint64_t)getpagesize());
	}
	if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu) == 0) {
		add_family(out, "process_cpu_seconds_total", "counter", "user and system time");
		buffer_printf(out, "process_cpu_seconds_total %.3f\n",
		              (double)cpu.tv_sec + (double)cpu.tv_nsec / (double)SECOND);
	}
	add_family(out, "process_start_time_seconds", "gauge", "the start, in seconds since 1970");
	buffer_printf(out, "process_start_time_seconds %" PRId64 "\n", m->started / SECOND);
	add_family(out, "strayflow_build_info", "gauge", "the version, as a label");
	buffer_add_text(out, "strayflow_build_info{version=\"" STRAYFLOW_VERSION "\"} 1\n");
}

static void write_page(void *context, struct buffer *out)
{
	static const char *const memory[] = { "strayflow_store_bytes",
		                              "strayflow_store_cap_bytes" };
	static const char *const table[] = { "strayflow_store_entries",
		                             "strayflow_store_cap_entries" };
	const struct metrics *m = context;

	add_counters(m, out);
	add_rules(m, out);
	add_attribution(m, out);
	add_stores(m, out, memory, memories, COUNT_OF(memories));
	add_stores(m, out, table, tables, COUNT_OF(tables));
	add_family(out, "strayflow_spool_cap_bytes", "gauge",
	           "the most disk that the spools may take");
	buffer_printf(out, "strayflow_spool_cap_bytes %" PRIu64 "\n", m->spool_cap);
	add_process(m, out);
}

int metrics_open(struct metrics **out, const char *address, uint64_t spool_cap,
                 struct counters *counters, struct error *error)
{
	if (!address)
		return 0;
	struct metrics *m = calloc(1, sizeof(*m));
	if (!m)
		return error_no_memory(error);
	m->counters = counters;
	m->cut = counters_register(counters, &cut_def, 1);
	m->spool_cap = spool_cap;
	m->started = timestamp_now();
	m->statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
	int err = !m->cut || table_init(&m->rules, MAX_RULES)
	                  ? error_no_memory(error)
	                  : metrics_server_open(&m->server, address, error);
	if (err)
		metrics_close(m);
	else
		*out = m;
	return err;
}

void metrics_watch(struct metrics *m, struct alerting *alerting)
{
	if (m)
		alerting_watch(alerting, (struct alert_sink){ count_alert, m });
}

void metrics_turn(struct metrics *m)
{
	int64_t now = timestamp_monotonic();

	if (!m || now < m->next_turn)
		return;
	counter_add(m->cut, metrics_server_turn(m->server, now, write_page, m));
	m->next_turn = timestamp_monotonic() + TURN_EVERY;
}

static void release(struct table_node *node)
{
	free(CONTAINER_OF(node, struct series, node));
}

void metrics_close(struct metrics *m)
{
	if (!m)
		return;
	metrics_server_close(m->server);
	table_free(&m->rules, release);
	buffer_free(&m->labels);
	if (m->statm >= 0)
		close(m->statm);
	free(m);
}
