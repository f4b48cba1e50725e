#include "source/process/agent_watch.h"

#include <stdlib.h>

#include "base/cursor.h"
#include "kernel/agent_hooks.h"
#include "source/process/agent_reads.h"
#include "source/process/agent_requests.h"
#include "source/process/process_tracker.h"

#define AGENTS_MAX 4096

enum {
	RECORDS_LOST,
	OWNERLESS,
	MARKS,
	MARKS_FAILED,
	EVICTED
};

static const struct counter_def counter_defs[] = {
	[RECORDS_LOST] = { "agent_records_lost", COUNTER_LOSS,
	                   "records of agents' files, environments and Unix sockets that were "
	                   "lost" },
	[OWNERLESS] = { "agent_records_ownerless", COUNTER_TOTAL,
	                "such records whose process was not known" },
	[MARKS] = { "agent_marks", COUNTER_TOTAL, "processes marked as agents without an import" },
	[MARKS_FAILED] = { "agent_marks_failed", COUNTER_LOSS,
	                   "agents' processes that could not be marked in the kernel" },
	[EVICTED] = { "agent_marks_evicted", COUNTER_TOTAL,
	              "agents whose first process was forgotten because the table was full" },
};

struct agent_watch {
	struct agent_watch_options options;
	struct counter *counters;
	struct processes *processes;
	struct agent_hooks *hooks;
	struct agent_reads reads;
	struct lru first_processes; /* by the agent's id */
	struct arena arena;
};

int agent_watch_open(struct agent_watch **out, const struct agent_watch_options *options,
                     struct error *error)
{
	struct agent_watch *w = calloc(1, sizeof(*w));

	if (!w)
		return error_no_memory(error);
	w->options = *options;
	w->processes = proc_processes(options->proc);
	w->counters = counters_register(options->counters, counter_defs, COUNT_OF(counter_defs));
	int err =
		!w->counters || lru_init(&w->first_processes, AGENTS_MAX, &w->counters[EVICTED]) ||
				agent_reads_init(&w->reads, options->events, options->counters)
			? error_no_memory(error)
			: agent_hooks_open(&w->hooks, options->cgroup, error);
	if (err)
		agent_watch_close(w);
	else
		*out = w;
	return err;
}

void agent_watch_close(struct agent_watch *w)
{
	if (!w)
		return;
	agent_hooks_close(w->hooks);
	agent_reads_free(&w->reads);
	lru_free(&w->first_processes);
	arena_free(&w->arena);
	free(w);
}

int agent_watch_set_files(struct agent_watch *w, const struct secret_file_row *rows, size_t count)
{
	uint64_t hints[NAME_HINTS_MAX];
	int err = secret_files_set(&w->reads.table, rows, count);

	return err ? err
	           : agent_hooks_set_hints(
			     w->hooks, hints,
			     secret_files_hints(&w->reads.table, hints, NAME_HINTS_MAX));
}

static void mark(struct agent_watch *w, const struct process_entry *e)
{
	struct bytes id = w->options.agent_of(w->options.context, e->process);

	if (!id.len)
		return;
	struct process_key *first = lru_get(&w->first_processes, id);
	if (!first && (first = lru_put(&w->first_processes, id, sizeof(*first))))
		*first = e->key;
	if (e->marked)
		return;
	int err = agent_request_mark(e->process->facts.pid, &e->key, first ? first : &e->key);
	if (err != -ESRCH)
		counter_add(&w->counters[err ? MARKS_FAILED : MARKS], 1);
}

/* An entry is the table's newest when it is made, so those to ask about are near that end. */
void agent_watch_mark(struct agent_watch *w, bool all)
{
	struct processes *t = w->processes;
	struct table_node *from = all ? t->live.oldest : NULL;
	size_t left = all ? 0 : t->unasked;

	for (struct table_node *n = t->live.newest; n && left; n = n->older) {
		left -= !CONTAINER_OF(n, struct process_entry, node)->asked;
		from = n;
	}
	for (struct table_node *n = from; n; n = n->newer) {
		struct process_entry *e = CONTAINER_OF(n, struct process_entry, node);

		if ((all || !e->asked) && e->process->facts.pid)
			mark(w, e);
		e->asked = true;
	}
	t->unasked = 0;
}

int agent_watch_fd(const struct agent_watch *w)
{
	return agent_hooks_fd(w->hooks);
}

int64_t agent_watch_next_time(struct agent_watch *w)
{
	counter_set(&w->counters[RECORDS_LOST], agent_hooks_lost(w->hooks));
	return kernel_ring_next_time(agent_hooks_ring(w->hooks), &w->processes->clock);
}

/* An abstract name starts with a NUL, and may hold more. Each is written as @, as `ss` does. */
static struct bytes socket_path(const struct agent_act *act)
{
	struct bytes name = bytes_make(act->record->socket_name, act->record->socket_name_size);

	if (act->paths[0].len)
		return act->paths[0];
	if (name.len && name.p[0])
		return secret_files_absolute(act->arena, act->paths[1], bytes_split(&name, 0));
	uint8_t *text = arena_alloc(act->arena, name.len + 1);
	for (size_t i = 0; text && i < name.len; i++)
		text[i] = name.p[i] ? name.p[i] : '@';
	return bytes_make(text, text ? name.len : 0);
}

static void take_socket_record(struct agent_watch *w, const struct agent_act *act)
{
	const struct agent_record *r = act->record;
	struct plaintext_piece piece = { .time = act->time,
		                         .process = act->process,
		                         .session = r->inode,
		                         .offset = r->offset,
		                         .data = act->rest,
		                         .socket_path = socket_path(act),
		                         .error = (int)r->error };

	if (r->head.kind == AGENT_CONNECTED) {
		piece.kind = PLAINTEXT_CONNECT;
	} else if (r->head.kind == AGENT_CLOSED) {
		piece.kind = PLAINTEXT_WRITTEN;
		w->options.piece(w->options.context, &piece);
		piece.kind = PLAINTEXT_READ;
		piece.offset = r->total;
		w->options.piece(w->options.context, &piece);
		piece.kind = PLAINTEXT_END;
	} else {
		piece.kind = r->head.kind == AGENT_SENT ? PLAINTEXT_WRITTEN : PLAINTEXT_READ;
	}
	w->options.piece(w->options.context, &piece);
}

static void take_record(struct agent_watch *w, struct bytes record, int64_t time)
{
	const struct agent_record *r = (const void *)record.p;
	const struct process_entry *first = processes_find(w->processes, &r->agent);
	const struct process_entry *e = processes_find(w->processes, &r->process);
	struct cursor c = cursor_over(bytes_after(record, sizeof(*r)));

	if (!e && !(e = first)) {
		counter_add(&w->counters[OWNERLESS], 1);
		return;
	}
	struct agent_act act = { .record = r,
		                 .time = time,
		                 .process = process_hold(e->process),
		                 .agent_pid = first ? first->process->facts.pid : 0,
		                 .arena = &w->arena };
	arena_reset(&w->arena);
	for (size_t i = 0; i < COUNT_OF(act.paths); i++)
		act.paths[i] = process_tracker_join_path(
			&w->arena, cursor_take(&c, r->path_size[i]), r->path_state[i]);
	act.rest = cursor_take(&c, c.left);
	agent_reads_take(&w->reads, &act);
	if (r->head.kind == AGENT_CONNECTED || r->head.kind >= AGENT_SENT)
		take_socket_record(w, &act);
	process_release(act.process);
}

void agent_watch_poll(struct agent_watch *w, int64_t until)
{
	struct kernel_ring *ring = agent_hooks_ring(w->hooks);
	struct bytes record;
	int64_t time;

	while (kernel_ring_peek(ring, &record) && (time = agent_watch_next_time(w)) <= until) {
		proc_poll(w->options.proc, time);
		take_record(w, record, time);
		kernel_ring_consume(ring, record);
	}
}
