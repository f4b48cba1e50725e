#include "source/process/process_tracker.h"

#include <stdlib.h>

#include "base/cursor.h"

/* Matches no real count of execs, so that the next record replaces all that is known. */
#define EXECS_UNKNOWN UINT64_MAX

struct bytes process_tracker_join_path(struct arena *arena, struct bytes names,
                                       enum path_state state)
{
	if (state == PATH_UNKNOWN)
		return bytes_make(NULL, 0);
	if (!names.len)
		return state == PATH_WHOLE ? BYTES("/") : bytes_make(NULL, 0);
	size_t size = names.len + strlen(".../");
	uint8_t *path = arena_alloc(arena, size);
	size_t at = size;

	if (!path)
		return bytes_make(NULL, 0);
	while (names.len) {
		struct bytes name = bytes_split(&names, 0);

		if (bytes_equal(name, BYTES("/"))) /* the root of a file system that is detached */
			continue;
		at -= name.len;
		memcpy(path + at, name.p, name.len);
		path[--at] = '/';
	}
	if (state == PATH_CUT) {
		at -= strlen("...");
		memset(path + at, '.', strlen("..."));
	}
	return bytes_make(path + at, size - at);
}

static bool decode(struct arena *arena, struct bytes record, struct process_record *r,
                   struct process_facts *facts)
{
	struct bytes *paths[PATH_COUNT] = { [PATH_EXECUTABLE] = &facts->executable,
		                            [PATH_DIRECTORY] = &facts->directory,
		                            [PATH_CGROUP] = &facts->cgroup };
	struct cursor c = cursor_over(record);

	cursor_copy(&c, r, sizeof(*r));
	*facts = (struct process_facts){
		.pid = r->task.pid, .has_uid = true, .uid = r->uid, .truncated = r->truncated
	};
	for (size_t i = 0; i < PATH_COUNT; i++)
		*paths[i] = process_tracker_join_path(arena, cursor_take(&c, r->path_size[i]),
		                                      r->path_state[i]);
	facts->command_line = procfs_join_arguments(arena, cursor_take(&c, r->arguments_size));
	return !c.bad;
}

static bool is_in_procfs(struct process_tracker *t, const struct process_key *key, uint32_t pid)
{
	struct procfs_stat stat;

	return pid && procfs_read_stat(&t->reader, pid, &stat) &&
	       stat.start / procfs_tick() == key->start / procfs_tick();
}

/* What a process was started with stays, whatever it has done to its title and directory since. */
static void keep_from_exec(struct process_facts *facts, const struct process_facts *old)
{
	if (old->command_line.len) {
		facts->command_line = old->command_line;
		facts->truncated = old->truncated;
	}
	if (old->directory.len)
		facts->directory = old->directory;
	if (old->executable.len)
		facts->executable = old->executable;
	facts->framework = old->framework;
	facts->evidence = old->evidence;
}

struct process_entry *process_tracker_describe(struct process_tracker *t, struct bytes record)
{
	struct process_record r;
	struct process_facts facts;

	arena_reset(&t->reader.arena);
	if (!decode(&t->reader.arena, record, &r, &facts)) {
		counter_add(&t->processes->stats[PROC_STAT_FAILURES], 1);
		return NULL;
	}
	const struct process_entry *old = processes_find(t->processes, &r.task.key);
	if (old && old->execs == r.execs && r.task.head.kind != RECORD_EXEC)
		keep_from_exec(&facts, &old->process->facts);
	if (!facts.command_line.len && is_in_procfs(t, &r.task.key, facts.pid))
		procfs_read_arguments(&t->reader, facts.pid, &facts);

	/* The process that forked it stays its parent after init has adopted it. */
	facts.parent = old ? old->process->facts.parent : NULL;
	if (!facts.parent) {
		const struct process_entry *parent = processes_find(t->processes, &r.task.parent);
		facts.parent = parent ? parent->process : NULL;
	}
	return processes_put(t->processes, &r.task.key, facts, r.execs);
}

bool process_tracker_fork(struct process_tracker *t, const struct task_record *record)
{
	const struct process_entry *parent = processes_find(t->processes, &record->parent);

	if (!parent)
		return false;
	struct process_facts facts = parent->process->facts;
	facts.pid = record->pid;
	facts.parent = parent->process;
	bool marked = parent->marked;
	struct process_entry *child =
		processes_put(t->processes, &record->key, facts, parent->execs);
	if (child)
		child->marked = marked;
	return child;
}

struct scanned {
	struct process_key key;
	struct bytes record;
};

static int by_start(const void *left, const void *right)
{
	const struct process_key *a = &((const struct scanned *)left)->key;
	const struct process_key *b = &((const struct scanned *)right)->key;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->pid > b->pid) - (a->pid < b->pid);
}

/*
 * A process gets its framework before its children are added, as each child keeps its parent as it
 * is then.
 */
static void add_scanned(struct process_tracker *t, struct bytes record)
{
	struct process_entry *e = process_tracker_describe(t, record);
	const struct framework_indicator *indicator;

	if (e && !record.p[offsetof(struct process_record, is_unwatched)] &&
	    memory_scan_process(t->memory_scan, e->process->facts.pid, &indicator))
		processes_set_framework(t->processes, e, indicator);
}

/* A scan goes by pid, and pids wrap. In order of start, each parent precedes its children. */
void process_tracker_add_scan(struct process_tracker *t, struct bytes scan)
{
	struct buffer list = { 0 };
	struct task_record r;

	while (scan.len >= sizeof(r)) {
		memcpy(&r, scan.p, sizeof(r));
		if (r.head.size < sizeof(r))
			break;
		struct scanned one = { r.key, bytes_first(scan, r.head.size) };
		buffer_add(&list, bytes_make(&one, sizeof(one)));
		scan = bytes_after(scan, r.head.size);
	}
	struct scanned *all = (struct scanned *)(void *)list.p;
	size_t count = list.len / sizeof(*all);
	if (count)
		qsort(all, count, sizeof(*all), by_start);
	for (size_t i = 0; i < count; i++)
		if (!processes_find(t->processes, &all[i].key))
			add_scanned(t, all[i].record);
	counter_add(&t->processes->stats[PROC_STAT_FAILURES], list.failed);
	buffer_free(&list);
}

struct process_entry *process_tracker_recover(struct process_tracker *t,
                                              const struct process_key *key, uint32_t pid)
{
	struct process_facts facts = { .pid = pid };

	arena_reset(&t->reader.arena);
	if (is_in_procfs(t, key, pid))
		procfs_read_facts(&t->reader, pid, &facts);
	return processes_put(t->processes, key, facts, EXECS_UNKNOWN);
}
