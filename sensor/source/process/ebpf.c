#include "source/process/ebpf.h"

#include <stdlib.h>

#include "source/process/attempts.h"
#include "source/process/owners.h"

#define FIRST_UNPRIVILEGED_PORT 1024
/* The kernel reports a UDP destination again once it was idle for 30 s. */
#define DATAGRAM_KEPT (60 * SECOND)

struct ebpf {
	struct backend_context *context;
	struct hooks *hooks;
	struct kernel_ring *ring;
	struct owners owners;
	struct attempts attempts;
	struct event event;
	uint64_t lost;
};

int ebpf_open(struct ebpf **out, struct backend_context *context, struct error *error)
{
	struct ebpf *b = calloc(1, sizeof(*b));

	if (!b)
		return error_no_memory(error);
	b->context = context;
	b->attempts = (struct attempts){ .stats = context->stats,
		                         .notice = context->options.notice,
		                         .context = context->options.notice_context };
	int err = attempts_init(&b->attempts, ATTEMPTS_MAX) ? error_no_memory(error) : 0;
	if (!err)
		err = hooks_open(&b->hooks, context->options.cgroup, error);
	if (!err) {
		ebpf_watch_imports(b);
		err = owners_init(&b->owners, context, b->hooks) ? error_no_memory(error) : 0;
	}
	if (err) {
		ebpf_close(b);
		return err;
	}
	b->ring = hooks_ring(b->hooks);
	*out = b;
	return 0;
}

int ebpf_start(struct ebpf *b, struct error *error)
{
	return owners_start(&b->owners, error);
}

void ebpf_close(struct ebpf *b)
{
	if (!b)
		return;
	hooks_close(b->hooks);
	owners_free(&b->owners);
	attempts_free(&b->attempts);
	event_free(&b->event);
	free(b);
}

void ebpf_watch_imports(struct ebpf *b)
{
	if (hooks_watch_imports(b->hooks, &b->context->frameworks.imports))
		counter_add(&b->context->stats[PROC_STAT_FAILURES], 1);
}

int ebpf_fd(const struct ebpf *b)
{
	return hooks_fd(b->hooks);
}

struct end_owner ebpf_find(struct ebpf *b, const struct socket_key *key, int64_t now)
{
	return owners_find(&b->owners, key, now);
}

static struct socket_event notice_of(struct ebpf *b, const struct socket_record *r, int64_t time,
                                     enum socket_change change, struct process *process)
{
	struct socket_key key = owners_key(&b->owners, &r->tuple);

	return (struct socket_event){
		.time = time,
		.change = change,
		.transport = key.transport,
		.netns = key.netns,
		.local = key.local,
		.remote = key.remote,
		.direction = r->flags & SOCKET_SERVES ? DIRECTION_INBOUND : DIRECTION_OUTBOUND,
		.process = process,
		.attribution = ATTRIBUTION_EBPF,
	};
}

/* The callback may make a look-up, which may change the tables, so the process is held. */
static void notify(struct ebpf *b, const struct socket_record *r, int64_t time,
                   enum socket_change change, struct process *process)
{
	struct socket_event notice = notice_of(b, r, time, change, process_hold(process));

	b->context->options.notice(b->context->options.notice_context, &notice);
	process_release(process);
}

static void on_attempt(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct socket_event failure =
		notice_of(b, r, time, SOCKET_UNROUTABLE, owners_process(&b->owners, r));

	if (failure.process)
		attempts_begin(&b->attempts, r->cookie, &failure);
}

/* Enters the socket under the owner that the record names. */
static struct socket_entry *add_owned(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct process *process = owners_process(&b->owners, r);

	return process ? owners_add(&b->owners, r, time, &r->owner, process) : NULL;
}

static void announce(struct ebpf *b, const struct socket_record *r, int64_t time,
                     struct socket_entry *e)
{
	if (!e)
		return;
	e->announced = true;
	notify(b, r, time, SOCKET_OPENED, e->process);
}

static void on_accept(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct socket_key key = owners_key(&b->owners, &r->tuple);
	const struct socket_entry *listener = owners_listener(
		&b->owners, &key, (struct socket_id){ .cookie = r->listener }, time);

	if (!listener) /* the kernel's own, or one that a process outside the cgroup holds */
		return;
	struct process_key owner = listener->owner;
	struct process *process = process_hold(listener->process);

	announce(b, r, time, owners_add(&b->owners, r, time, &owner, process));
	notify(b, r, time, SOCKET_ESTABLISHED, process);
	process_release(process);
}

static void on_close(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct socket_key key = owners_key(&b->owners, &r->tuple);
	struct socket_entry *e =
		sockets_get(&b->owners.sockets, &key, (struct socket_id){ r->cookie, r->inode });

	if (e)
		sockets_close(&b->owners.sockets, e, time);
}

/*
 * The kernel can only say that a socket may be answering. Where packets are captured, the first
 * one shows who began, and a look-up finds this socket; elsewhere that guess has to do.
 */
static void on_datagram(struct ebpf *b, struct socket_record *r, int64_t time)
{
	if (r->tuple.remote_port < FIRST_UNPRIVILEGED_PORT &&
	    r->tuple.local_port >= FIRST_UNPRIVILEGED_PORT)
		r->flags &= (uint16_t)~SOCKET_SERVES;
	struct socket_entry *e = add_owned(b, r, time);
	if (!e)
		return;
	e->expires = time + DATAGRAM_KEPT;
	if (!(r->flags & SOCKET_SERVES) || e->key.netns != NETNS_HOST)
		announce(b, r, time, e);
}

static void on_socket_record(struct ebpf *b, struct socket_record r, int64_t time)
{
	sockets_expire(&b->owners.sockets, time);
	switch (r.head.kind) {
	case RECORD_ATTEMPT:
		on_attempt(b, &r, time);
		break;
	case RECORD_CONNECT:
		attempts_sent(&b->attempts, r.cookie);
		announce(b, &r, time, add_owned(b, &r, time));
		break;
	case RECORD_ESTABLISHED:
		notify(b, &r, time, SOCKET_ESTABLISHED, NULL);
		break;
	case RECORD_FAILED:
		notify(b, &r, time, r.error == ECONNREFUSED ? SOCKET_REFUSED : SOCKET_FAILED, NULL);
		on_close(b, &r, time);
		break;
	case RECORD_LISTEN:
		add_owned(b, &r, time);
		break;
	case RECORD_ACCEPT:
		on_accept(b, &r, time);
		break;
	case RECORD_CLOSE:
		on_close(b, &r, time);
		break;
	case RECORD_DATAGRAM:
		on_datagram(b, &r, time);
		break;
	default:
		counter_add(&b->context->stats[PROC_STAT_FAILURES], 1);
	}
}

static void on_exec(struct ebpf *b, struct bytes record, int64_t time)
{
	const struct proc_options *options = &b->context->options;
	const struct process_entry *e = lineage_describe(&b->owners.lineage, record);

	if (!e || !options->exec_events)
		return;
	struct process *process = process_hold(e->process);
	event_begin(&b->event, ACTION_PROCESS, time, (struct origin){ 0 });
	event_set_process(&b->event, process, ATTRIBUTION_EBPF);
	options->events.emit(options->events.context, &b->event);
	process_release(process);
}

static void on_fork(struct ebpf *b, const struct task_record *r)
{
	if (lineage_fork(&b->owners.lineage, r))
		return;
	hooks_forget(b->hooks, &r->parent);
	hooks_forget(b->hooks, &r->key);
}

static void on_import(struct ebpf *b, const struct import_record *r)
{
	struct processes *processes = &b->context->processes;
	struct process_entry *e = processes_find(processes, &r->key);

	counter_add(&b->context->stats[PROC_STAT_IMPORTS], 1);
	if (!e) {
		counter_add(&b->context->stats[PROC_STAT_PROCESSES_UNKNOWN], 1);
		hooks_forget(b->hooks, &r->key);
		return;
	}
	processes_mark(processes, e,
	               frameworks_after_import(&b->context->frameworks, r->package,
	                                       e->process->facts.framework));
}

/* The records come from the sensor's own programs, so their kind says what they are. */
static void on_record(struct ebpf *b, struct bytes record, int64_t time)
{
	const void *data = record.p;
	const struct task_record *task = data;

	switch (task->head.kind) {
	case RECORD_EXEC:
		on_exec(b, record, time);
		break;
	case RECORD_PROCESS:
		lineage_describe(&b->owners.lineage, record);
		break;
	case RECORD_FORK:
		on_fork(b, task);
		break;
	case RECORD_IMPORT:
		on_import(b, data);
		break;
	case RECORD_EXIT:
		processes_exit(&b->context->processes, &task->key);
		break;
	default:
		on_socket_record(b, *(const struct socket_record *)data, time);
	}
}

static void notice_losses(struct ebpf *b)
{
	uint64_t lost = hooks_lost(b->hooks);

	if (lost == b->lost)
		return;
	counter_add(&b->context->stats[PROC_STAT_RECORDS_LOST], lost - b->lost);
	b->lost = lost;
	b->attempts.lost_at = timestamp_now();
	b->owners.stale = true;
}

int64_t ebpf_next_time(struct ebpf *b)
{
	return kernel_ring_next_time(b->ring, &b->context->processes.clock);
}

void ebpf_poll(struct ebpf *b, int64_t until)
{
	struct boot_clock *clock = &b->context->processes.clock;
	struct bytes record;

	notice_losses(b);
	if (!kernel_ring_is_empty(b->ring))
		boot_clock_update(clock);
	while (kernel_ring_peek(b->ring, &record)) {
		const struct record_head *head = (const void *)record.p;
		int64_t time = boot_clock_to_wall(clock, head->time);

		if (time > until)
			break;
		attempts_expire(&b->attempts, time);
		on_record(b, record, time);
		kernel_ring_consume(b->ring, record);
		counter_add(&b->context->stats[PROC_STAT_RECORDS], 1);
	}
	attempts_expire(&b->attempts, until);
}
