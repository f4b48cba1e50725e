#include "source/tls/tls_probes.h"

#include <stdlib.h>

#include "base/timestamp.h"
#include "source/process/processes.h"
#include "source/tls/tls_attacher.h"

/* Records wait this long for the send that shows their socket, and then go on without one. */
#define TIE_WAIT (100 * MILLISECOND)
#define WAITING_MAX ((size_t)4 << 20)
#define WAITING_RECORDS_MAX 1024

enum {
	BYTES_READ,
	BYTES_LOST,
	BYTES_SKIPPED,
	RECORDS_LOST,
	LATE,
	OWNERLESS
};

static const struct counter_def counter_defs[] = {
	[BYTES_READ] = { "tls_bytes", COUNTER_TOTAL, "bytes read inside TLS" },
	[BYTES_LOST] = { "tls_bytes_lost", COUNTER_LOSS, "bytes inside TLS that were not copied" },
	[BYTES_SKIPPED] = { "tls_bytes_skipped", COUNTER_TOTAL,
	                    "bytes of long answers from outside, which are not needed" },
	[RECORDS_LOST] = { "tls_notes_lost", COUNTER_LOSS,
	                   "requests for probes and ends of TLS sessions that were missed" },
	[LATE] = { "tls_probes_late", COUNTER_LOSS,
	           "handshakes that went on before their process was probed" },
	[OWNERLESS] = { "tls_bytes_ownerless", COUNTER_LOSS,
	                "bytes inside TLS whose process was not known" },
};

struct tls_probes {
	struct tls_probes_options options;
	struct counter *counters;
	struct processes *processes;
	struct tls_hooks hooks;
	struct tls_attacher *attacher;
	struct tls_record *waiting[WAITING_RECORDS_MAX]; /* copies, the oldest first */
	size_t waiting_count, waiting_bytes;
};

int tls_probes_open(struct tls_probes **out, const struct tls_probes_options *options,
                    struct error *error)
{
	if (proc_backend(options->proc) != PROC_EBPF)
		return error_set(error, -ENOTSUP, "it needs attribution through eBPF");
	if (!tls_files_are_in_reach())
		return error_set(error, -EPERM, "it needs CAP_SYS_ADMIN and CAP_SYS_PTRACE");
	struct tls_probes *t = calloc(1, sizeof(*t));
	if (!t)
		return error_no_memory(error);
	t->options = *options;
	t->processes = proc_processes(options->proc);

	int err = tls_hooks_open(&t->hooks, options->cgroup, error);
	if (!err) {
		t->counters =
			counters_register(options->counters, counter_defs, COUNT_OF(counter_defs));
		err = t->counters ? tls_attacher_open(&t->attacher, &t->hooks, options->counters)
		                  : -ENOMEM;
		if (err)
			error_format(error, "%s", strerror(-err));
	}
	if (err)
		tls_probes_close(t);
	else
		*out = t;
	return err;
}

void tls_probes_close(struct tls_probes *t)
{
	if (!t)
		return;
	tls_attacher_close(t->attacher);
	tls_hooks_close(&t->hooks);
	while (t->waiting_count)
		free(t->waiting[--t->waiting_count]);
	free(t);
}

int tls_probes_start(struct tls_probes *t)
{
	for (struct table_node *n = t->processes->live.oldest; n; n = n->newer) {
		const struct process_entry *e = CONTAINER_OF(n, struct process_entry, node);

		if (e->process->facts.pid)
			tls_attacher_add(t->attacher, e->process->facts.pid, &e->key, e->execs);
	}
	return tls_attacher_start(t->attacher);
}

const char *tls_probes_unread_cause(struct tls_probes *t, const struct process *process)
{
	return tls_cause_text(tls_attacher_cause(t->attacher, process->facts.pid));
}

static struct endpoint endpoint_of(const __u32 address[4], uint16_t port)
{
	return (struct endpoint){ address_v6((const uint8_t *)address), port };
}

int tls_probes_fd(const struct tls_probes *t)
{
	return t->hooks.questions_fd;
}

void tls_probes_answer(struct tls_probes *t)
{
	struct bytes record;

	while (kernel_ring_peek(&t->hooks.questions, &record)) {
		const struct tls_record *r = (const void *)record.p;
		const struct endpoint server = endpoint_of(r->tuple.remote, r->tuple.remote_port);

		if (t->options.is_outside(t->options.context, &server))
			tls_hooks_set_outside(r->session);
		kernel_ring_consume(&t->hooks.questions, record);
	}
}

static int64_t time_of(const struct tls_probes *t, const struct tls_record *r)
{
	return boot_clock_to_wall(&t->processes->clock, r->time);
}

static void emit_piece(struct tls_probes *t, const struct tls_record *r)
{
	static const enum plaintext_kind kinds[] = { [TLS_RECORD_WRITTEN] = PLAINTEXT_WRITTEN,
		                                     [TLS_RECORD_READ] = PLAINTEXT_READ,
		                                     [TLS_RECORD_FREED] = PLAINTEXT_END,
		                                     [TLS_RECORD_EXIT] = PLAINTEXT_EXIT };
	const struct process_entry *e = processes_find(t->processes, &r->process);
	const struct plaintext_piece piece = {
		.time = time_of(t, r),
		.kind = kinds[r->kind],
		.process = e ? e->process : NULL,
		.session = r->session,
		.offset = r->offset,
		.data = bytes_make(r + 1, r->size),
		.midway = r->midway,
		.tied = r->tied,
		.netns = r->tuple.netns,
		.local = endpoint_of(r->tuple.local, r->tuple.local_port),
		.remote = endpoint_of(r->tuple.remote, r->tuple.remote_port),
	};

	counter_add(&t->counters[e ? BYTES_READ : OWNERLESS], r->size);
	if (e || piece.kind == PLAINTEXT_END)
		t->options.piece(t->options.context, &piece);
}

/* Hands on the waiting records that must come before this one, with its socket if it has one. */
static void release_before(struct tls_probes *t, const struct tls_record *next)
{
	size_t kept = 0;

	for (size_t i = 0; i < t->waiting_count; i++) {
		struct tls_record *r = t->waiting[i];

		if (next->kind == TLS_RECORD_EXIT ? r->process.pid != next->process.pid
		                                  : r->session != next->session) {
			t->waiting[kept++] = r;
			continue;
		}
		if (next->tied) {
			r->tied = true;
			r->tuple = next->tuple;
		}
		emit_piece(t, r);
		t->waiting_bytes -= r->size;
		free(r);
	}
	t->waiting_count = kept;
}

static void release_oldest(struct tls_probes *t)
{
	release_before(t, &(struct tls_record){ .session = t->waiting[0]->session });
}

static bool keep_waiting(struct tls_probes *t, const struct tls_record *r)
{
	if (!r->awaits_tie || r->kind == TLS_RECORD_FREED)
		return false;
	while (t->waiting_count == WAITING_RECORDS_MAX || t->waiting_bytes > WAITING_MAX)
		release_oldest(t);
	struct tls_record *copy = malloc(sizeof(*r) + r->size);
	if (!copy)
		return false;
	t->waiting[t->waiting_count++] = memcpy(copy, r, sizeof(*r) + r->size);
	t->waiting_bytes += r->size;
	return true;
}

static int64_t end_of_wait(const struct tls_probes *t)
{
	return t->waiting_count ? time_of(t, t->waiting[0]) + TIE_WAIT : INT64_MAX;
}

int64_t tls_probes_next_time(struct tls_probes *t)
{
	int64_t next = kernel_ring_next_time(&t->hooks.plaintext, &t->processes->clock);

	return end_of_wait(t) < next && end_of_wait(t) <= timestamp_now() ? end_of_wait(t) : next;
}

static void copy_count(struct counter *to, const __u64 *from)
{
	counter_set(to, __atomic_load_n(from, __ATOMIC_RELAXED));
}

void tls_probes_poll(struct tls_probes *t, int64_t until)
{
	struct bytes record;

	copy_count(&t->counters[BYTES_LOST], &t->hooks.shared->lost_bytes);
	copy_count(&t->counters[BYTES_SKIPPED], &t->hooks.shared->skipped_bytes);
	copy_count(&t->counters[RECORDS_LOST], &t->hooks.shared->lost_records);
	copy_count(&t->counters[LATE], &t->hooks.shared->late_probes);
	if (!kernel_ring_is_empty(&t->hooks.plaintext))
		boot_clock_update(&t->processes->clock);
	while (kernel_ring_peek(&t->hooks.plaintext, &record)) {
		const struct tls_record *r = (const void *)record.p;

		if (time_of(t, r) > until)
			break;
		proc_poll(t->options.proc, time_of(t, r));
		if (!keep_waiting(t, r)) {
			release_before(t, r);
			if (r->kind != TLS_RECORD_TIED)
				emit_piece(t, r);
		}
		kernel_ring_consume(&t->hooks.plaintext, record);
	}
	while (t->waiting_count && end_of_wait(t) <= until)
		release_oldest(t);
}

void tls_probes_finish(struct tls_probes *t)
{
	tls_probes_poll(t, timestamp_now());
	while (t->waiting_count)
		release_oldest(t);
}
