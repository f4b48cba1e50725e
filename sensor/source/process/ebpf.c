#include "source/process/ebpf.h"

#include <stdlib.h>

#include "source/process/pending_connects.h"
#include "source/process/socket_tracker.h"

#define FIRST_UNPRIVILEGED_PORT 1024
/* The kernel reports a UDP destination again once it was idle for 30 s. */
#define DATAGRAM_KEPT (60 * SECOND)

struct ebpf {
	struct backend_context *context;
	struct hooks *hooks;
	struct kernel_ring *ring;
	struct socket_tracker socket_tracker;
	struct pending_connects pending_connects;
	struct event event;
	uint64_t lost;
};

int ebpf_open(struct ebpf **out, struct backend_context *context, struct error *error)
{
	struct ebpf *b = calloc(1, sizeof(*b));

	if (!b)
		return error_no_memory(error);
	b->context = context;
	b->pending_connects =
		(struct pending_connects){ .stats = context->stats,
		                           .on_socket_event = context->options.on_socket_event,
		                           .context = context->options.socket_event_context };
	int err = pending_connects_init(&b->pending_connects, PENDING_CONNECTS_MAX)
	                  ? error_no_memory(error)
	                  : 0;
	if (!err)
		err = hooks_open(&b->hooks, context->options.cgroup, error);
	if (!err) {
		ebpf_watch_imports(b);
		err = socket_tracker_init(&b->socket_tracker, context, b->hooks)
		              ? error_no_memory(error)
		              : 0;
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
	return socket_tracker_start(&b->socket_tracker, error);
}

void ebpf_close(struct ebpf *b)
{
	if (!b)
		return;
	hooks_close(b->hooks);
	socket_tracker_free(&b->socket_tracker);
	pending_connects_free(&b->pending_connects);
	event_free(&b->event);
	free(b);
}

void ebpf_watch_imports(struct ebpf *b)
{
	const struct framework_indicators *imports = &b->context->frameworks.imports;
	uint64_t packages[PACKAGES_MAX] = { 0 };

	for (size_t i = 0; i < imports->count; i++)
		packages[i] = imports->items[i].hash;
	if (hooks_watch_imports(b->hooks, packages, imports->count))
		counter_add(&b->context->stats[PROC_STAT_FAILURES], 1);
}

int ebpf_pin_marking(struct ebpf *b)
{
	return hooks_pin_marking(b->hooks);
}

int ebpf_fd(const struct ebpf *b)
{
	return hooks_fd(b->hooks);
}

struct end_owner ebpf_find(struct ebpf *b, const struct socket_key *key, int64_t now)
{
	return socket_tracker_find(&b->socket_tracker, key, now);
}

static struct socket_event socket_event_of(struct ebpf *b, const struct socket_record *r,
                                           int64_t time, enum socket_change change,
                                           struct process *process)
{
	struct socket_key key = socket_tracker_key(&b->socket_tracker, &r->tuple);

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
	struct socket_event event = socket_event_of(b, r, time, change, process_hold(process));

	b->context->options.on_socket_event(b->context->options.socket_event_context, &event);
	process_release(process);
}

void ebpf_forget_attempt(struct ebpf *b, uint64_t cookie, const struct socket_tuple *packet,
                         int64_t time)
{
	if (cookie)
		pending_connects_sent(&b->pending_connects, cookie);
	else if (packet->local_port)
		notify(b, &(struct socket_record){ .tuple = *packet }, time, SOCKET_DENIED, NULL);
}

static void on_connect_call(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct socket_event failure = socket_event_of(
		b, r, time, SOCKET_UNROUTABLE, socket_tracker_process(&b->socket_tracker, r));

	if (failure.process)
		pending_connects_begin(&b->pending_connects, r->cookie, &failure);
}

/* Adds the socket to the table, owned by the process that the record names. */
static struct socket_entry *add_owned(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct process *process = socket_tracker_process(&b->socket_tracker, r);

	return process ? socket_tracker_add(&b->socket_tracker, r, time, &r->owner, process) : NULL;
}

static void report_opened(struct ebpf *b, const struct socket_record *r, int64_t time,
                          struct socket_entry *e)
{
	if (!e)
		return;
	e->reported = true;
	notify(b, r, time, SOCKET_OPENED, e->process);
}

static void on_accept(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct socket_key key = socket_tracker_key(&b->socket_tracker, &r->tuple);
	const struct socket_entry *listener = socket_tracker_listener(
		&b->socket_tracker, &key, (struct socket_id){ .cookie = r->listener }, time);

	if (!listener) /* the kernel's own, or one that a process outside the cgroup holds */
		return;
	struct process_key owner = listener->owner;
	struct process *process = process_hold(listener->process);

	report_opened(b, r, time, socket_tracker_add(&b->socket_tracker, r, time, &owner, process));
	notify(b, r, time, SOCKET_ESTABLISHED, process);
	process_release(process);
}

static void on_close(struct ebpf *b, const struct socket_record *r, int64_t time)
{
	struct socket_key key = socket_tracker_key(&b->socket_tracker, &r->tuple);
	struct socket_entry *e = sockets_get(&b->socket_tracker.sockets, &key,
	                                     (struct socket_id){ r->cookie, r->inode });

	if (e)
		sockets_close(&b->socket_tracker.sockets, e, time);
}

/*
 * The kernel can only guess whether a UDP socket is a server's. On the host, the first captured
 * packet settles it, so a likely server gets no event. In other network namespaces the guess has to
 * do.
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
		report_opened(b, r, time, e);
}

static void on_socket_record(struct ebpf *b, struct socket_record r, int64_t time)
{
	sockets_expire(&b->socket_tracker.sockets, time);
	switch (r.head.kind) {
	case RECORD_CONNECT_CALL:
		on_connect_call(b, &r, time);
		break;
	case RECORD_CONNECT:
		pending_connects_sent(&b->pending_connects, r.cookie);
		report_opened(b, &r, time, add_owned(b, &r, time));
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
	const struct process_entry *e =
		process_tracker_describe(&b->socket_tracker.process_tracker, record);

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
	if (process_tracker_fork(&b->socket_tracker.process_tracker, r))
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
	e->marked = true;
	processes_set_framework(processes, e,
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
		process_tracker_describe(&b->socket_tracker.process_tracker, record);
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

static void check_lost_records(struct ebpf *b)
{
	uint64_t lost = hooks_lost(b->hooks);

	if (lost == b->lost)
		return;
	counter_add(&b->context->stats[PROC_STAT_RECORDS_LOST], lost - b->lost);
	b->lost = lost;
	b->pending_connects.lost_at = timestamp_now();
	b->socket_tracker.stale = true;
}

int64_t ebpf_next_time(struct ebpf *b)
{
	return kernel_ring_next_time(b->ring, &b->context->processes.clock);
}

void ebpf_poll(struct ebpf *b, int64_t until)
{
	struct boot_clock *clock = &b->context->processes.clock;
	struct bytes record;

	check_lost_records(b);
	if (!kernel_ring_is_empty(b->ring))
		boot_clock_update(clock);
	while (kernel_ring_peek(b->ring, &record)) {
		const struct record_head *head = (const void *)record.p;
		int64_t time = boot_clock_to_wall(clock, head->time);

		if (time > until)
			break;
		pending_connects_expire(&b->pending_connects, time);
		on_record(b, record, time);
		kernel_ring_consume(b->ring, record);
		counter_add(&b->context->stats[PROC_STAT_RECORDS], 1);
	}
	pending_connects_expire(&b->pending_connects, until);
}
