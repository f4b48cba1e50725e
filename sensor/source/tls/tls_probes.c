#include "source/tls/tls_probes.h"

#include <stdlib.h>

#include "source/process/duty_cycle.h"
#include "source/process/processes.h"
#include "source/tls/tls_libraries.h"

#define SWEEP_EVERY (PROC_POLL_MILLISECONDS * MILLISECOND)
#define SWEEP_ONE_IN 200
#define LOADS_AT_ONCE 64

enum {
	LIBRARIES,
	LIBRARIES_REFUSED,
	AGENTS_UNREAD,
	BYTES_READ,
	BYTES_LOST,
	RECORDS_LOST,
	OWNERLESS,
	HTTP2
};

static const struct counter_def counter_defs[] = {
	[LIBRARIES] = { "tls_libraries", COUNTER_GAUGE, "copies of libssl that are probed" },
	[LIBRARIES_REFUSED] = { "tls_libraries_unread", COUNTER_LOSS,
	                        "copies of libssl that could not be probed" },
	[AGENTS_UNREAD] = { "tls_agents_unread", COUNTER_LOSS,
	                    "failed tries to start reading an agent's TLS" },
	[BYTES_READ] = { "tls_bytes", COUNTER_TOTAL, "bytes read inside TLS" },
	[BYTES_LOST] = { "tls_bytes_lost", COUNTER_LOSS, "bytes inside TLS that were not copied" },
	[RECORDS_LOST] = { "tls_notes_lost", COUNTER_LOSS,
	                   "loads of libssl and ends of TLS sessions that were missed" },
	[OWNERLESS] = { "tls_bytes_ownerless", COUNTER_LOSS,
	                "bytes inside TLS whose process was not known" },
	[HTTP2] = { "tls_sessions_http2", COUNTER_LOSS, "TLS sessions skipped for being HTTP/2" },
};

struct tls_probes {
	struct tls_probes_options options;
	struct counter *counters;
	struct processes *processes;
	struct tls_hooks hooks;
	struct tls_libraries libraries;
	struct duty_cycle sweeps;
	int64_t next_sweep;
};

int tls_probes_open(struct tls_probes **out, const struct tls_probes_options *options,
                    struct error *error)
{
	if (proc_backend(options->proc) != PROC_EBPF)
		return error_set(error, -ENOTSUP, "--read-tls needs attribution through eBPF");
	struct counter *c =
		counters_register(options->counters, counter_defs, COUNT_OF(counter_defs));
	struct tls_probes *t = c ? calloc(1, sizeof(*t)) : NULL;
	if (!t)
		return error_no_memory(error);
	t->options = *options;
	t->counters = c;
	t->processes = proc_processes(options->proc);
	t->libraries.hooks = &t->hooks;
	t->libraries.probed_count = &c[LIBRARIES];
	t->libraries.refused_count = &c[LIBRARIES_REFUSED];
	t->sweeps.one_in = SWEEP_ONE_IN;

	int err = tls_hooks_open(&t->hooks, options->cgroup, error);
	if (err) {
		tls_probes_close(t);
		return err;
	}
	*out = t;
	return 0;
}

void tls_probes_close(struct tls_probes *t)
{
	if (!t)
		return;
	tls_hooks_close(&t->hooks);
	tls_libraries_free(&t->libraries);
	free(t);
}

int tls_probes_fd(const struct tls_probes *t)
{
	return t->hooks.loads_fd;
}

static bool is_agent(const struct tls_probes *t, const struct process_entry *e)
{
	return !e->dead && e->process->facts.pid &&
	       t->options.is_agent(t->options.context, e->process);
}

/*
 * Adds the process to the kernel's map of agents, and probes its libraries. The kernel removes the
 * entry at exit; if the process had exited already, that is done here.
 */
static void start_reading(struct tls_probes *t, const struct process_entry *e)
{
	int err = tls_hooks_mark(&t->hooks, &e->key);

	if (!err)
		err = tls_libraries_search(&t->libraries, e->process->facts.pid);
	if (err == -ESRCH || err == -EAGAIN) /* the periodic search tries it again */
		tls_hooks_unmark(&t->hooks, &e->key);
	if (err && err != -ESRCH)
		counter_add(&t->counters[AGENTS_UNREAD], 1);
}

/*
 * Loads of libssl are handled at once, not in order of time: the first request is milliseconds
 * away.
 */
static void take_loads(struct tls_probes *t)
{
	struct bytes record;

	for (int i = 0; i < LOADS_AT_ONCE && kernel_ring_peek(&t->hooks.loads, &record); i++) {
		const struct tls_record *r = (const void *)record.p;

		boot_clock_update(&t->processes->clock);
		proc_poll(t->options.proc, boot_clock_to_wall(&t->processes->clock, r->time));
		const struct process_entry *e = processes_find(t->processes, &r->process);
		if (e && is_agent(t, e))
			start_reading(t, e);
		kernel_ring_consume(&t->hooks.loads, record);
	}
}

/*
 * Finds agents that ran before the sensor, or became agents with libssl already loaded. Testing
 * every process is costly, so most rounds test only those with a framework.
 */
static void sweep(struct tls_probes *t)
{
	int64_t began = timestamp_monotonic();

	if (began < t->next_sweep)
		return;
	bool all = duty_cycle_allows(&t->sweeps, began);
	for (struct table_node *n = t->processes->live.oldest; n; n = n->newer) {
		const struct process_entry *e = CONTAINER_OF(n, struct process_entry, node);

		if ((all || e->process->facts.framework.len) && is_agent(t, e) &&
		    tls_hooks_mark_of(&t->hooks, &e->key) != TLS_MARK_SEARCHED)
			start_reading(t, e);
	}
	if (all)
		duty_cycle_charge(&t->sweeps, began, timestamp_monotonic());
	t->next_sweep = began + SWEEP_EVERY;
}

static void copy_count(struct counter *to, const __u64 *from)
{
	counter_set(to, __atomic_load_n(from, __ATOMIC_RELAXED));
}

void tls_probes_find_agents(struct tls_probes *t)
{
	take_loads(t);
	sweep(t);
}

static struct endpoint endpoint_of(const __u32 address[4], uint16_t port)
{
	return (struct endpoint){ address_v6((const uint8_t *)address), port };
}

static void emit_piece(struct tls_probes *t, const struct tls_record *r, int64_t time)
{
	static const enum plaintext_kind kinds[] = { [TLS_RECORD_WRITTEN] = PLAINTEXT_WRITTEN,
		                                     [TLS_RECORD_READ] = PLAINTEXT_READ,
		                                     [TLS_RECORD_FREED] = PLAINTEXT_END,
		                                     [TLS_RECORD_EXIT] = PLAINTEXT_EXIT };
	const struct process_entry *e = processes_find(t->processes, &r->process);
	const struct plaintext_piece piece = {
		.time = time,
		.kind = kinds[r->kind],
		.process = e ? e->process : NULL,
		.session = r->session,
		.offset = r->offset,
		.data = bytes_make(r + 1, r->size),
		.midway = r->midway,
		.tied = r->tied,
		.local = endpoint_of(r->tuple.local, r->tuple.local_port),
		.remote = endpoint_of(r->tuple.remote, r->tuple.remote_port),
	};

	counter_add(&t->counters[e ? BYTES_READ : OWNERLESS], r->size);
	if (e || piece.kind == PLAINTEXT_END)
		t->options.piece(t->options.context, &piece);
}

int64_t tls_probes_next_time(struct tls_probes *t)
{
	return kernel_ring_next_time(&t->hooks.plaintext, &t->processes->clock);
}

void tls_probes_poll(struct tls_probes *t, int64_t until)
{
	struct bytes record;

	copy_count(&t->counters[BYTES_LOST], &t->hooks.shared->lost_bytes);
	copy_count(&t->counters[RECORDS_LOST], &t->hooks.shared->lost_records);
	copy_count(&t->counters[HTTP2], &t->hooks.shared->http2);
	if (!kernel_ring_is_empty(&t->hooks.plaintext))
		boot_clock_update(&t->processes->clock);
	while (kernel_ring_peek(&t->hooks.plaintext, &record)) {
		const struct tls_record *r = (const void *)record.p;
		int64_t time = boot_clock_to_wall(&t->processes->clock, r->time);

		if (time > until)
			break;
		proc_poll(t->options.proc, time);
		emit_piece(t, r, time);
		kernel_ring_consume(&t->hooks.plaintext, record);
	}
}

const char *tls_probes_unread_cause(struct tls_probes *t, const struct process *process)
{
	(void)process;
	return t->libraries.probes ? NULL : "no TLS library with symbols was found";
}
