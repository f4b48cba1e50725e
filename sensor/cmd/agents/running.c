#include "cmd/agents/running.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/control.h"
#include "daemon/framework_list.h"
#include "enrich/agents.h"
#include "kernel/cgroup.h"
#include "source/process/inspect.h"
#include "source/process/memory_scan.h"
#include "source/process/processes.h"
#include "source/process/procfs.h"
#include "source/tls/tls_files.h"

/* A process that belongs to an agent. */
struct member {
	struct process *process;
	struct bytes agent;
};

struct census {
	const struct knowledge *knowledge;
	struct counter stats[PROC_STAT_COUNT], evicted;
	struct processes processes;
	struct frameworks frameworks;
	struct memory_scan scan;
	struct procfs_reader reader;
	struct buffer pids; /* uint32_t: the processes to look at, in order */
	struct lru known;   /* for agents_identify() */
	struct buffer members;
	struct arena arena;
	struct event event;

	struct buffer answer; /* the daemon's */
	struct json_parser json;
	const struct json_node *watched; /* its agents; NULL if it did not answer */
	bool no_daemon;
};

static int by_number(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

static size_t pid_count(const struct census *c)
{
	return c->pids.len / sizeof(uint32_t);
}

static void add_pids(struct census *c, struct bytes text, uint8_t separator)
{
	for (uint64_t number; text.len;)
		if (bytes_to_number(bytes_split(&text, separator), INT32_MAX, &number))
			buffer_add(&c->pids, bytes_make(&(uint32_t){ (uint32_t)number }, 4));
}

static bool lists_processes(const char *name)
{
	return strcmp(name, "cgroup.procs") == 0;
}

/* A cgroup of threads cannot be read, and one that was removed meanwhile has no process. */
static int add_cgroup(void *census, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	int err = file_read(path, FILE_MAX_LISTING, &text, error);

	add_pids(census, buffer_bytes(&text), '\n');
	buffer_free(&text);
	return err == -EOPNOTSUPP || err == -ENOENT || err == -ENODEV ? 0 : err;
}

static int find_pids(struct census *c, const char *cgroup, struct error *error)
{
	int fd = cgroup ? cgroup_open(cgroup, error) : open("/proc", O_RDONLY | O_CLOEXEC), err = 0;
	struct buffer names = { 0 };

	if (cgroup && fd < 0)
		return fd;
	if (cgroup) {
		close(fd);
		err = file_walk(cgroup, lists_processes, add_cgroup, c, error);
	} else if ((err = fd < 0 ? -errno : file_list_fd(fd, &names))) {
		error_format(error, "/proc: %s", strerror(-err));
	}
	add_pids(c, buffer_bytes(&names), 0);
	buffer_free(&names);
	if (pid_count(c))
		qsort(c->pids.p, pid_count(c), sizeof(uint32_t), by_number);
	return !err && c->pids.failed ? error_no_memory(error) : err;
}

static bool is_sought(const struct census *c, uint32_t pid)
{
	return bsearch(&pid, c->pids.p, pid_count(c), sizeof(pid), by_number);
}

/* Kernel threads and zombies have no program. */
static bool is_program(const struct process_facts *f)
{
	return f->command_line.len || f->executable.len;
}

/* Ancestors come first, since a process keeps its parent as it is then. */
static struct process *read_process(struct census *c, uint32_t pid, unsigned generation)
{
	const struct framework_indicator *indicator = NULL;
	struct process_facts facts = { 0 };
	struct procfs_stat stat;

	if (!pid || generation > PROCESS_MAX_DEPTH || !procfs_read_stat(&c->reader, pid, &stat))
		return NULL;
	const struct process_key key = { stat.start, pid };
	struct process_entry *e = processes_find(&c->processes, &key);
	if (e)
		return e->process;
	facts.parent = read_process(c, stat.parent, generation + 1);
	arena_reset(&c->reader.arena);
	procfs_read_facts(&c->reader, pid, &facts);
	if (is_program(&facts) && is_sought(c, pid))
		memory_scan_process(&c->scan, pid, &indicator);
	if ((e = processes_put(&c->processes, &key, facts, 0)))
		e = processes_set_framework(&c->processes, e, indicator);
	return e ? e->process : NULL;
}

static void ask_daemon(struct census *c, const char *state_dir)
{
	struct error error;
	int err = control_ask(state_dir, "agents", "", &c->answer, &error);

	c->no_daemon = err == -ENOENT || err == -ECONNREFUSED;
	if (!err && json_parse(&c->json, buffer_bytes(&c->answer), &c->watched))
		log_warning("the daemon's answer is cut short, so its part is missing");
	else if (err && !c->no_daemon)
		log_warning("states, services and destinations are missing: %s", error.text);
}

static struct bytes text_of(const struct json_node *object, struct bytes key)
{
	const struct json_node *member = json_member(object, key);

	return member ? member->text : bytes_make(NULL, 0);
}

/* The daemon saw imports that leave no trace, and parents that have exited since. */
static const struct json_node *watched_as(const struct census *c, const struct process *p)
{
	JSON_EACH(agent, c->watched)
		JSON_EACH(guid, json_member(agent, BYTES("processes")))
			if (bytes_equal(guid->text, bytes_of(p->guid)))
				return agent;
	return NULL;
}

/* Leaves the agent's fields in the event. */
static bool identify(struct census *c, struct process *p)
{
	const struct json_node *agent = watched_as(c, p);
	struct event *e = &c->event;

	event_begin(e, ACTION_AGENT, timestamp_now(), (struct origin){ 0 });
	event_set_process(e, p, ATTRIBUTION_PROCFS);
	if (!agent)
		return agents_identify(&c->known, c->knowledge, e);
	event_set_text(e, FIELD_AGENT_ID, text_of(agent, BYTES("id")));
	event_set_text(e, FIELD_AGENT_FRAMEWORK, text_of(agent, BYTES("framework")));
	event_set_text(e, FIELD_AGENT_EVIDENCE, text_of(agent, BYTES("evidence")));
	event_set_text(e, FIELD_AGENT_STATE, text_of(agent, BYTES("state")));
	JSON_EACH(service, json_member(agent, BYTES("services")))
		event_parse_field(e, FIELD_AGENT_SERVICES, service->text);
	JSON_EACH(destination, json_member(agent, BYTES("destinations")))
		event_parse_field(e, FIELD_AGENT_DESTINATIONS, destination->text);
	return true;
}

static int by_start(const void *left, const void *right)
{
	const struct process *a = ((const struct member *)left)->process;
	const struct process *b = ((const struct member *)right)->process;

	if (a->facts.start != b->facts.start)
		return a->facts.start < b->facts.start ? -1 : 1;
	return a->depth != b->depth ? (int)a->depth - (int)b->depth
	                            : by_number(&a->facts.pid, &b->facts.pid);
}

static void find_members(struct census *c)
{
	const uint32_t *pids = (const uint32_t *)(void *)c->pids.p;

	for (size_t i = 0; i < pid_count(c); i++) {
		struct process *p = read_process(c, pids[i], 0);

		if (!p || pids[i] == (uint32_t)getpid() || !is_program(&p->facts) ||
		    !identify(c, p))
			continue;
		const struct member m = { process_hold(p),
			                  arena_copy(&c->arena,
			                             event_text(&c->event, FIELD_AGENT_ID)) };
		buffer_add(&c->members, bytes_make(&m, sizeof(m)));
	}
	if (c->members.len)
		qsort(c->members.p, c->members.len / sizeof(struct member), sizeof(struct member),
		      by_start);
}

static void describe_tls(struct event *e, uint32_t pid)
{
	int maps = inspect_open(pid, "maps", O_RDONLY);

	if (maps < 0)
		return;
	close(maps);
	const char *cause = tls_files_unread_cause(pid);
	event_set_number(e, FIELD_AGENT_TLS_READABLE, !cause);
	event_set_text(e, FIELD_TLS_UNREAD, bytes_of(cause));
}

static void add_packages(struct census *c, const struct process *p, struct buffer *packages)
{
	int err = framework_list_packages(
		c->knowledge, event_text(&c->event, FIELD_AGENT_FRAMEWORK), p, packages);

	if (err && err != -ENOENT && err != -ESRCH)
		log_warning("pid %u: its packages cannot be read: %s", p->facts.pid,
		            strerror(-err));
}

/* `first` is the agent's oldest process. Its others are marked as listed. */
static void list_agent(struct census *c, struct listing *listing, struct member *first,
                       const struct member *end)
{
	struct buffer packages = { 0 };
	struct event *e = &c->event;
	char pid[NUMBER_TEXT_SIZE];

	identify(c, first->process);
	if (!event_has(e, FIELD_AGENT_STATE) && (c->no_daemon || c->watched))
		event_set_text(e, FIELD_AGENT_STATE, BYTES("unwatched"));
	describe_tls(e, first->process->facts.pid);
	/* The daemon may have read a version before an upgrade replaced its metadata. */
	buffer_add(&packages, text_of(watched_as(c, first->process), BYTES("packages")));
	add_packages(c, first->process, &packages);
	for (struct member *m = first + 1; m < end; m++) {
		if (!bytes_equal(m->agent, first->agent))
			continue;
		m->agent.len = 0;
		event_parse_field(
			e, FIELD_AGENT_CHILDREN,
			arena_copy(&e->arena, bytes_from_number(m->process->facts.pid, pid)));
		if (m->process->facts.framework.len)
			add_packages(c, m->process, &packages);
	}
	listing_add(listing, e, buffer_bytes(&packages));
	buffer_free(&packages);
}

static void warn_of_unseen(struct census *c)
{
	uint64_t failed = counter_get(&c->stats[PROC_STAT_MEMORY_SCANS_FAILED]);
	uint64_t cut = counter_get(&c->stats[PROC_STAT_MEMORY_SCANS_CUT]);

	if (geteuid())
		log_warning("without root, other users' agents are found only by their command "
		            "lines, and their versions are unknown");
	if (failed)
		log_warning("processes whose memory cannot be read, which may be agents: %ju",
		            (uintmax_t)failed);
	if (cut)
		log_warning("Python processes too large to search whole, which may be agents: %ju",
		            (uintmax_t)cut);
}

static int prepare(struct census *c, struct error *error)
{
	size_t count;
	struct proc_framework *list = framework_list(c->knowledge, &count);
	int err =
		list ? frameworks_init(&c->frameworks, list, count, error) : error_no_memory(error);

	free(list);
	if (err)
		return err;
	if (processes_init(&c->processes, c->stats) ||
	    lru_init(&c->known, PROCESSES_MAX, &c->evicted))
		return error_no_memory(error);
	memory_scan_init(&c->scan, &c->frameworks.memory_modules, c->stats);
	c->scan.startup_time = INT64_MAX; /* No packet waits meanwhile. */
	return 0;
}

int running_list(struct listing *listing, const struct knowledge *k, const struct config *config,
                 struct error *error)
{
	struct census c = { .knowledge = k };
	int err = prepare(&c, error);

	if (!err && !(err = find_pids(&c, config->sensor.cgroup, error))) {
		ask_daemon(&c, config->daemon.state_dir);
		find_members(&c);
		warn_of_unseen(&c);
	}
	struct member *members = (struct member *)(void *)c.members.p;
	size_t count = c.members.len / sizeof(*members);
	for (size_t i = 0; i < count; i++) {
		if (members[i].agent.len)
			list_agent(&c, listing, &members[i], members + count);
		process_release(members[i].process);
	}
	if (c.members.failed)
		err = error_no_memory(error);
	processes_free(&c.processes);
	frameworks_free(&c.frameworks);
	procfs_reader_free(&c.reader);
	lru_free(&c.known);
	buffer_free(&c.pids);
	buffer_free(&c.members);
	buffer_free(&c.answer);
	json_parser_free(&c.json);
	arena_free(&c.arena);
	event_free(&c.event);
	return err;
}
