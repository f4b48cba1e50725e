#include "source/process/processes.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "kernel/cgroup.h"
#include "source/process/procfs.h"

static struct process_entry *entry_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct process_entry, node);
}

static void free_entry(struct table_node *node)
{
	process_release(entry_of(node)->process);
	free(entry_of(node));
}

int processes_init(struct processes *t, struct counter *stats)
{
	struct buffer id = { 0 };

	*t = (struct processes){ .stats = stats, .users.path = "/etc/passwd" };
	boot_clock_update(&t->clock);
	if (file_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", sizeof(t->boot_id), &id) == 0)
		memcpy(t->boot_id, id.p, id.len);
	buffer_free(&id);
	int err = table_init(&t->live, PROCESSES_MAX);
	if (!err)
		err = containers_init(&t->containers, stats);
	return err ? err : table_init(&t->dead, PROCESSES_MAX_DEAD);
}

void processes_free(struct processes *t)
{
	table_free(&t->live, free_entry);
	table_free(&t->dead, free_entry);
	users_free(&t->users);
	containers_free(&t->containers);
}

static uint64_t hash_of(const struct table *table, const struct process_key *key)
{
	return table_hash(table, bytes_make(key, sizeof(*key)));
}

static struct process_entry *find_in(struct table *table, const struct process_key *key)
{
	for (struct table_node *n = table_find(table, hash_of(table, key)); n;
	     n = table_find_next(n)) {
		if (entry_of(n)->key.pid == key->pid && entry_of(n)->key.start == key->start) {
			table_touch(table, n);
			return entry_of(n);
		}
	}
	return NULL;
}

struct process_entry *processes_find(struct processes *t, const struct process_key *key)
{
	struct process_entry *e = find_in(&t->live, key);

	return e ? e : find_in(&t->dead, key);
}

static size_t weight(const struct process *p)
{
	const struct process_facts *f = &p->facts;
	size_t names = 0;

	for (size_t i = 0; i < CONTAINER_NAME_COUNT; i++)
		names += f->container[i].len;
	return sizeof(*p) + names + f->executable.len + f->command_line.len + f->directory.len +
	       f->cgroup.len;
}

static void remove_entry(struct processes *t, struct process_entry *e)
{
	t->bytes -= weight(e->process);
	table_remove(e->dead ? &t->dead : &t->live, &e->node);
	free_entry(&e->node);
}

static void make_room(struct processes *t, size_t bytes)
{
	while (t->dead.count && t->bytes + bytes > PROCESSES_MAX_BYTES)
		remove_entry(t, entry_of(t->dead.oldest));
	while (t->live.count && (table_full(&t->live) || t->bytes + bytes > PROCESSES_MAX_BYTES)) {
		remove_entry(t, entry_of(t->live.oldest));
		counter_add(&t->stats[PROC_STAT_PROCESSES_EVICTED], 1);
	}
}

static struct process *make_process(struct processes *t, const struct process_key *key,
                                    struct process_facts facts)
{
	/* The start in ticks, as /proc has it, gives a process one GUID under both back ends. */
	struct {
		uint8_t boot_id[sizeof(t->boot_id)];
		uint64_t pid, ticks;
	} identity = { .pid = key->pid, .ticks = key->start / procfs_tick() };

	memcpy(identity.boot_id, t->boot_id, sizeof(t->boot_id));
	facts.identity = bytes_make(&identity, sizeof(identity));
	facts.start = boot_clock_to_wall(&t->clock, key->start);
	facts.container_id = cgroup_container_id(facts.cgroup);
	containers_name(&t->containers, facts.cgroup, facts.container);
	if (facts.has_uid)
		facts.user = users_name(&t->users, facts.uid, timestamp_monotonic());
	return process_new(&facts);
}

struct process_entry *processes_put(struct processes *t, const struct process_key *key,
                                    struct process_facts facts, uint64_t execs)
{
	struct process_entry *e = malloc(sizeof(*e));
	/* The facts may be borrowed from an entry, so they are copied before any is removed. */
	struct process *process = e ? make_process(t, key, facts) : NULL;

	if (!process) {
		free(e);
		counter_add(&t->stats[PROC_STAT_FAILURES], 1);
		return NULL;
	}
	*e = (struct process_entry){ .key = *key, .process = process, .execs = execs };
	struct process_entry *old = processes_find(t, &e->key);
	e->marked = old && old->marked;
	if (old)
		remove_entry(t, old);
	t->unasked++;
	make_room(t, weight(process));
	t->bytes += weight(process);
	table_insert(&t->live, &e->node, hash_of(&t->live, &e->key));
	counter_set(&t->stats[PROC_STAT_PROCESSES], t->live.count);
	return e;
}

struct process_entry *processes_set_framework(struct processes *t, struct process_entry *e,
                                              const struct framework_indicator *indicator)
{
	if (!indicator)
		return e;
	struct process_facts facts = e->process->facts;

	facts.framework = indicator->framework;
	facts.evidence = indicator->evidence;
	return processes_put(t, &e->key, facts, e->execs);
}

void processes_exit(struct processes *t, const struct process_key *key)
{
	struct process_entry *e = find_in(&t->live, key);

	if (!e)
		return;
	if (table_full(&t->dead))
		remove_entry(t, entry_of(t->dead.oldest));
	table_remove(&t->live, &e->node);
	e->dead = true;
	table_insert(&t->dead, &e->node, hash_of(&t->dead, key));
	counter_set(&t->stats[PROC_STAT_PROCESSES], t->live.count);
}
