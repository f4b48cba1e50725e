/* Under --enforce block: keeps the kernel's address rules up to date, and reports their refusals.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "daemon/sources/source_type.h"
#include "enforce/address_rules.h"
#include "enrich/enricher.h"
#include "enrich/resolvers.h"
#include "kernel/pins.h"
#include "source/process/proc.h"
#include "source/process/processes.h"

#define CANNOT "--enforce block cannot be enforced: "
#define HOSTS_FILE "/etc/hosts"
#define MAX_HOSTS_BYTES ((size_t)16 << 20)
#define REVIEW_INTERVAL SECOND

enum {
	REFUSED,
	LOST,
	UNREAD,
	FAILURES
};

static const struct counter_def counter_defs[] = {
	[REFUSED] = { "gate_refusals", COUNTER_TOTAL,
	              "agents' connections, datagrams and sockets that the kernel refused" },
	[LOST] = { "gate_refusals_lost", COUNTER_LOSS, "further refusals, whose record was lost" },
	[UNREAD] = { "gate_names_unread", COUNTER_LOSS,
	             "DNS answers and socket paths that the address rules could not read in full" },
	[FAILURES] = { "gate_updates_failed", COUNTER_LOSS,
	               "changes of the policy or the quarantine that the kernel did not get" },
};

struct enforce_source {
	struct sensor *sensor;
	struct counter *counters;
	struct gate *gate;
	struct quarantine *quarantine; /* set while this listens to it */
	struct buffer labels;          /* of the ids in quarantine */
	struct event event, question;
	uint64_t host_files; /* changes when they do */
	int64_t reviewed_at;
	bool has_unix_hooks;
};

static uint64_t hash_more(uint64_t hash, struct bytes data)
{
	for (size_t i = 0; i < data.len; i++)
		hash = name_hash_add(hash, data.p[i]);
	return hash;
}

static uint64_t host_files_now(void)
{
	static const char *const paths[] = { HOSTS_FILE, "/etc/resolv.conf",
		                             "/run/systemd/resolve/resolv.conf" };
	uint64_t hash = NAME_HASH_START;
	struct stat info;

	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (!stat(paths[i], &info))
			hash = hash_more(hash, bytes_make(&info.st_ctim, sizeof(info.st_ctim)));
	return hash;
}

static int compile(struct enforce_source *s, struct gate_policy *out, struct error *error)
{
	const struct knowledge *k = pipeline_knowledge(s->sensor->pipeline);
	struct resolvers resolvers = { 0 };
	struct buffer hosts = { 0 };

	*out = (struct gate_policy){ 0 };
	s->host_files = host_files_now();
	if (!s->has_unix_hooks && !address_rules_open_all_sockets(k))
		return error_set(
			error, -EIO,
			"only Linux 6.7 and later can refuse a connection to a Unix socket; to "
			"block all else, add --define 'internal_services=unix:/*'");
	resolvers_read_host(&resolvers);
	file_read_at(AT_FDCWD, HOSTS_FILE, MAX_HOSTS_BYTES, &hosts);
	const struct host_names host = { resolvers.configured, resolvers.configured_count,
		                         buffer_bytes(&hosts) };
	int err = address_rules_compile(
		out, k, policy_settings(pipeline_policy(s->sensor->pipeline))->egress, &host,
		error);
	buffer_free(&hosts);
	return err;
}

static void follow_policy(void *source)
{
	struct enforce_source *s = source;
	struct gate_policy policy;
	struct error error;
	int err = compile(s, &policy, &error);

	if (!err && (err = gate_set_policy(s->gate, &policy)))
		err = error_set(&error, err, "%s", strerror(-err));
	address_rules_free(&policy);
	if (!err)
		return;
	counter_add(&s->counters[FAILURES], 1);
	log_error("the old address rules stay in force: %s", error.text);
}

static int check_kernel(const struct sensor *sensor, struct error *error)
{
	if (!sensor->proc)
		return error_set(error, -EIO, "--no-capture watches no process");
	if (proc_backend(sensor->proc) != PROC_EBPF) {
		const char *reason = proc_fallback_reason(sensor->proc);
		return error_set(error, -EIO, "it needs eBPF: %s",
		                 reason ? reason : "leave out --attribution procfs");
	}
	return 0;
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	struct gate_policy policy = { 0 };
	struct error cause;

	if (sensor->config->detection.enforce.mode != ENFORCE_BLOCK)
		return 0;
	struct enforce_source *s = *out = calloc(1, sizeof(*s));
	if (!s || !(s->counters = counters_register(sensor->counters, counter_defs,
	                                            COUNT_OF(counter_defs))))
		return error_no_memory(error);
	s->sensor = sensor;
	s->has_unix_hooks = gate_has_unix_hooks();

	int err = check_kernel(sensor, &cause);
	if (!err && !(err = compile(s, &policy, &cause)))
		err = gate_open(&s->gate, sensor->config->sensor.cgroup, &policy, &cause);
	address_rules_free(&policy);
	if (!err && (err = proc_pin_marking(sensor->proc)))
		err = error_set(&cause, err, "cannot pin the marking of agents: %s",
		                strerror(-err));
	if (!err && pins_were_left())
		log_info("took over the address rules that an earlier run left in force");
	return err ? error_set(error, -EIO, CANNOT "%s", cause.text) : 0;
}

static bool is_listed(void *source, uint64_t label)
{
	const struct buffer *labels = &((struct enforce_source *)source)->labels;

	for (size_t at = 0; at < labels->len; at += sizeof(label))
		if (!memcmp(labels->p + at, &label, sizeof(label)))
			return true;
	return labels->failed;
}

static uint64_t label_of(struct enforce_source *s, const struct process_key *process)
{
	const struct process_entry *e = processes_find(proc_processes(s->sensor->proc), process);

	event_begin(&s->question, ACTION_PROCESS, 0, (struct origin){ 0 });
	if ((s->question.process = e ? e->process : NULL))
		enricher_identify(pipeline_enricher(s->sensor->pipeline), &s->question);
	return hash_more(NAME_HASH_START, event_text(&s->question, FIELD_AGENT_ID));
}

/* The kernel knows an agent by its first marked process, and one id may cover several of those. */
static void cut_off_listed(struct enforce_source *s)
{
	struct buffer members = { 0 };
	struct gate_member m;
	bool is_new = false;
	int err = gate_list_members(s->gate, &members);

	for (size_t at = 0; at + sizeof(m) <= members.len; at += sizeof(m)) {
		memcpy(&m, members.p + at, sizeof(m));
		uint64_t label = label_of(s, &m.process);

		if (!is_listed(s, label) && !is_listed(s, label = label_of(s, &m.agent)))
			continue;
		int result = gate_quarantine(s->gate, &m.agent, label);
		is_new |= !result;
		err = result && result != -EEXIST ? result : err;
	}
	buffer_free(&members);
	if ((is_new && gate_find_sockets(s->gate)) || err)
		counter_add(&s->counters[FAILURES], 1);
}

static void on_quarantine(void *source, struct bytes id, bool quarantined)
{
	struct enforce_source *s = source;
	uint64_t label = hash_more(NAME_HASH_START, id);

	if (quarantined) {
		buffer_add(&s->labels, bytes_make(&label, sizeof(label)));
		if (s->quarantine)
			cut_off_listed(s);
		return;
	}
	for (size_t at = 0; at < s->labels.len; at += sizeof(label))
		if (!memcmp(s->labels.p + at, &label, sizeof(label))) {
			s->labels.len -= sizeof(label);
			memmove(s->labels.p + at, s->labels.p + s->labels.len, sizeof(label));
		}
	gate_release(s->gate, is_listed, s);
}

/* The list decides: an agent that a crash left in quarantine stays there only if it is on it. */
static int start(void *source, struct error *error)
{
	struct enforce_source *s = source;
	struct quarantine *list = pipeline_quarantine(s->sensor->pipeline);

	if (quarantine_listen(list, on_quarantine, s))
		return error_set(error, -EIO, CANNOT "cannot follow the quarantine");
	s->quarantine = list;
	gate_release(s->gate, is_listed, s);
	cut_off_listed(s);
	gate_find_sockets(s->gate);
	return 0;
}

static void close_source(void *source)
{
	struct enforce_source *s = source;

	if (s->quarantine)
		quarantine_unlisten(s->quarantine, s);
	gate_close(s->gate);
	buffer_free(&s->labels);
	event_free(&s->event);
	event_free(&s->question);
	free(s);
}

static void wake(void *source)
{
	struct enforce_source *s = source;
	const struct gate_state *counts = gate_counts(s->gate);

	counter_set(&s->counters[LOST], counts->lost);
	counter_set(&s->counters[UNREAD], counts->unread);
	if (llabs(s->sensor->woke_at - s->reviewed_at) < REVIEW_INTERVAL)
		return;
	s->reviewed_at = s->sensor->woke_at;
	if (s->labels.len)
		cut_off_listed(s);
	if (s->host_files != host_files_now())
		follow_policy(s);
}

static void describe_target(struct event *e, const struct gate_record *r)
{
	const struct endpoint server = { address_v6((const uint8_t *)r->tuple.remote),
		                         r->tuple.remote_port };

	if (r->head.kind == GATE_REFUSED_ADDRESS) {
		event_set_flow(e, r->tuple.protocol, NULL, &server);
	} else if (r->head.kind == GATE_REFUSED_SOCKET || r->head.kind == GATE_REACHED_SOCKET) {
		event_set_text(e, FIELD_NETWORK_TRANSPORT, BYTES("unix"));
		event_set_text(e, FIELD_SOCKET_PATH,
		               bytes_first(bytes_make(r->path, SOCKET_NAME_MAX), r->path_size));
	} else {
		event_set_text(e, FIELD_NETWORK_TRANSPORT, BYTES("raw"));
	}
}

static void report(struct enforce_source *s, const struct gate_record *r, int64_t time)
{
	struct processes *processes = proc_processes(s->sensor->proc);
	const struct event_sink sink = pipeline_sink(s->sensor->pipeline);
	const struct process_entry *entry = processes_find(processes, &r->process);
	struct event *e = &s->event;

	if (!entry)
		entry = processes_find(processes, &r->agent);
	struct process *process = process_hold(entry ? entry->process : NULL);
	proc_forget_attempt(s->sensor->proc, r->cookie, &r->tuple, time);
	event_begin(e, ACTION_CONNECTION, time, (struct origin){ 0 });
	event_set_process(e, process, ATTRIBUTION_EBPF);
	describe_target(e, r);
	event_set_number(e, FIELD_INITIATED, true);
	event_set_text(e, FIELD_NETWORK_DIRECTION, BYTES("egress"));
	/* A kill does not close a socket that another process shares, so it claims nothing. */
	if (r->head.kind == GATE_REACHED_SOCKET) {
		event_set_text(e, FIELD_CONNECTION_STATE, BYTES("established"));
	} else {
		counter_add(&s->counters[REFUSED], 1);
		event_set_text(e, FIELD_CONNECTION_STATE, BYTES("refused"));
		event_set_text(e, FIELD_ENFORCEMENT, BYTES(ENFORCEMENT_BLOCKED));
	}
	sink.emit(sink.context, e);
	process_release(process);
}

static int64_t next_time(void *source)
{
	struct enforce_source *s = source;

	return kernel_ring_next_time(gate_ring(s->gate), &proc_processes(s->sensor->proc)->clock);
}

static int drain_until(void *source, int64_t until, struct error *error)
{
	struct enforce_source *s = source;
	struct bytes record;
	int64_t time;

	(void)error;
	while (kernel_ring_peek(gate_ring(s->gate), &record) && (time = next_time(s)) <= until) {
		proc_poll(s->sensor->proc, time);
		report(s, (const void *)record.p, time);
		kernel_ring_consume(gate_ring(s->gate), record);
	}
	return SOURCE_GO_ON;
}

static void finish(void *source)
{
	drain_until(source, timestamp_now(), NULL);
	wake(source);
}

static int fd(void *source)
{
	return gate_fd(((struct enforce_source *)source)->gate);
}

const struct source_type enforce_source = {
	.open = open_source,
	.start = start,
	.reloaded = follow_policy,
	.close = close_source,
	.ops = { next_time, drain_until, .fd = fd, .wake = wake, .finish = finish,
	         .overflows = true },
};
