#include "enrich/agents.h"

#include "enrich/executor.h"
#include "enrich/launcher.h"

#define MAX_COMMAND_LINE 1024
#define BY_PROGRAM BYTES("program ")
#define GUID_LENGTH (PROCESS_GUID_SIZE - 1)

enum {
	ID,
	FRAMEWORK,
	EVIDENCE,
	COMMAND_LINE,
	AGENT_TEXTS
};

static const enum field agent_fields[AGENT_TEXTS] = { FIELD_AGENT_ID, FIELD_AGENT_FRAMEWORK,
	                                              FIELD_AGENT_EVIDENCE,
	                                              FIELD_AGENT_COMMAND_LINE };

struct agent {
	struct bytes texts[AGENT_TEXTS];
	struct executor_claim claim; /* under a container's key */
};

/* A process or one of its ancestors, from an event's fields or from the sensor's records. */
struct relative {
	struct bytes guid;
	struct process_facts facts;
};

static struct relative from_fields(const struct event *e)
{
	return (struct relative){
		event_text(e, FIELD_PROCESS_GUID),
		{ .pid = (uint32_t)event_number(e, FIELD_PROCESS_PID),
		  .executable = event_text(e, FIELD_PROCESS_EXECUTABLE),
		  .command_line = event_text(e, FIELD_PROCESS_COMMAND_LINE),
		  .user = event_text(e, FIELD_USER_NAME),
		  .cgroup = event_text(e, FIELD_CGROUP),
		  .container_id = event_text(e, FIELD_CONTAINER_ID),
		  .framework = event_text(e, FIELD_AGENT_FRAMEWORK),
		  .evidence = event_text(e, FIELD_AGENT_EVIDENCE) },
	};
}

/* Most logs of traffic do not. */
static bool names_process(const struct event *e)
{
	static const enum field fields[] = {
		FIELD_PROCESS_GUID,         FIELD_PROCESS_PID,       FIELD_PROCESS_EXECUTABLE,
		FIELD_PROCESS_COMMAND_LINE, FIELD_USER_NAME,         FIELD_CGROUP,
		FIELD_CONTAINER_ID,         FIELD_AGENT_FRAMEWORK,   FIELD_PARENT_GUID,
		FIELD_PARENT_PID,           FIELD_PARENT_EXECUTABLE, FIELD_PARENT_COMMAND_LINE,
		FIELD_PARENT_USER,
	};
	bool any = false;

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		any |= event_has(e, fields[i]);
	return any;
}

/* The process first, then its ancestors. */
static size_t list_relatives(const struct event *e, struct relative *out, size_t most)
{
	size_t count = 0;

	for (const struct process *p = e->process; p && count < most; p = p->facts.parent)
		out[count++] = (struct relative){ bytes_make(p->guid, GUID_LENGTH), p->facts };
	if (count)
		return count;
	if (!names_process(e))
		return 0;
	out[0] = from_fields(e);
	out[1] = (struct relative){ event_text(e, FIELD_PARENT_GUID),
		                    { .pid = (uint32_t)event_number(e, FIELD_PARENT_PID),
		                      .executable = event_text(e, FIELD_PARENT_EXECUTABLE),
		                      .command_line = event_text(e, FIELD_PARENT_COMMAND_LINE),
		                      .user = event_text(e, FIELD_PARENT_USER) } };
	return 2;
}

static struct bytes joined(struct arena *arena, struct bytes first, struct bytes second)
{
	return arena_join(arena, (struct bytes[]){ first, second }, 2);
}

static struct bytes id_from(struct arena *arena, struct bytes first, struct bytes second)
{
	char guid[PROCESS_GUID_SIZE];

	process_make_guid(joined(arena, first, second), guid);
	return arena_copy(arena, bytes_of(guid));
}

static bool is_user(const struct globs *users, const struct process_facts *f)
{
	char number[NUMBER_TEXT_SIZE];

	return globs_allow(users, f->user) ||
	       (f->has_uid && globs_match(users, bytes_from_number(f->uid, number)));
}

/* A cgroup covers those below it, and a container's id may be cut short, as tools print it. */
static bool is_within(const struct globs *globs, struct bytes text, bool is_path)
{
	for (size_t i = 0; i < globs->count; i++) {
		struct bytes start = globs->items[i];

		if (is_path && bytes_starts(start, BYTES("/sys/fs/cgroup/")))
			start = bytes_after(start, strlen("/sys/fs/cgroup"));
		start.len -= is_path && bytes_ends(start, BYTES("/"));
		if (text.len &&
		    (bytes_glob(start, text) ||
		     (bytes_starts(text, start) && (!is_path || text.p[start.len] == '/'))))
			return true;
	}
	return !globs->count;
}

static bool is_declared(const struct knowledge *k, const struct process_facts *f, struct agent *out,
                        struct arena *arena)
{
	EACH_ROW(row, k->agents) {
		if (!is_within(&row->cgroups, f->cgroup, true) ||
		    !is_within(&row->containers, f->container_id, false) ||
		    !is_user(&row->users, f) || !globs_allow(&row->command_lines, f->command_line))
			continue;
		out->texts[FRAMEWORK] = row->name;
		out->texts[EVIDENCE] = BYTES("declared");
		/* Processes of one cgroup or container need have no ancestor in common. */
		if (row->cgroups.count || row->containers.count)
			out->texts[ID] = id_from(arena, row->name,
			                         f->container_id.len ? f->container_id : f->cgroup);
		return true;
	}
	return false;
}

/* Whether the process is an agent in its own right. */
static bool is_agent(const struct knowledge *k, const struct relative *r, struct agent *out,
                     struct arena *arena)
{
	const struct process_facts *f = &r->facts;
	char pid[NUMBER_TEXT_SIZE];
	struct launch launch;

	*out = (struct agent){ .texts = { r->guid, f->framework,
		                          f->evidence.len ? f->evidence
		                                          : BYTES("stated by the input"),
		                          bytes_first(f->command_line, MAX_COMMAND_LINE) } };
	if (f->agent_id.len) {
		out->texts[ID] = f->agent_id;
		out->texts[COMMAND_LINE] = f->agent_command_line;
	} else if (is_declared(k, f, out, arena) || (f->framework.len && !f->evidence.len)) {
		/* The word of the user, or of the input, is better than a name. */
	} else if ((launch = launcher_find_program(k, f->executable, f->command_line)).framework) {
		out->texts[FRAMEWORK] = launch.framework->name;
		out->texts[EVIDENCE] = joined(arena, BY_PROGRAM, launch.name);
	} else if (!f->framework.len) {
		/* An import is better than a launcher's name. */
		launch = launcher_find(k, f->executable, f->command_line);
		if (!launch.framework)
			return false;
		out->texts[FRAMEWORK] = launch.framework->name;
		out->texts[EVIDENCE] =
			joined(arena, launch.is_module ? BYTES("python -m ") : BYTES("launcher "),
		               launch.name);
	}
	if (!out->texts[ID].len)
		out->texts[ID] = id_from(arena, bytes_from_number(f->pid, pid), f->command_line);
	return true;
}

bool agents_fit(const struct knowledge *k, const struct process_facts *facts, struct arena *arena)
{
	struct agent unused;

	return is_agent(k, &(struct relative){ .facts = *facts }, &unused, arena);
}

/* A capture may name a parent by its pid alone, which is then all there is to go by. */
static bool is_only_pid(const struct process_facts *f)
{
	return f->pid && !f->start && !f->executable.len && !f->command_line.len;
}

static struct bytes pid_key(const struct process_facts *f)
{
	return bytes_make(&f->pid, sizeof(f->pid));
}

static bool recall(struct lru *members, const struct relative *r, struct agent *out,
                   struct arena *arena)
{
	struct bytes key = is_only_pid(&r->facts) ? pid_key(&r->facts) : r->guid;
	const struct agent *known = key.len ? lru_get(members, key) : NULL;

	for (size_t i = 0; known && i < AGENT_TEXTS; i++)
		out->texts[i] = arena_copy(arena, known->texts[i]);
	return known;
}

static void store(struct lru *members, struct bytes key, const struct agent *agent)
{
	size_t size = sizeof(*agent);

	for (size_t i = 0; i < AGENT_TEXTS; i++)
		size += agent->texts[i].len;
	struct agent *kept = key.len ? lru_put(members, key, size) : NULL;
	if (!kept)
		return;
	kept->claim = agent->claim;
	uint8_t *at = (uint8_t *)(kept + 1);
	for (size_t i = 0; i < AGENT_TEXTS; at += agent->texts[i++].len)
		if (agent->texts[i].len)
			kept->texts[i] =
				bytes_make(memcpy(at, agent->texts[i].p, agent->texts[i].len),
			                   agent->texts[i].len);
}

static void remember(struct lru *members, const struct relative *r, const struct agent *agent)
{
	store(members, r->guid, agent);
	if (r->facts.pid && !r->facts.start)
		store(members, pid_key(&r->facts), agent);
}

static struct bytes container_key(struct arena *arena, struct bytes reference)
{
	return joined(arena, BYTES("container "), reference);
}

static void note_executor(struct lru *members, struct event *e, struct agent agent)
{
	struct bytes reference = executor_requested(e);

	if (!reference.len)
		return;
	struct bytes key = container_key(&e->arena, reference);
	const struct agent *known = lru_get(members, key);

	agent.claim = known ? known->claim : (struct executor_claim){ 0 };
	if (executor_claim_add(&agent.claim, e))
		store(members, key, &agent);
}

void agents_note_response(struct lru *members, struct event *e)
{
	struct bytes reference = executor_requested(e);

	if (!reference.len || !event_has(e, FIELD_AGENT_ID))
		return;
	struct agent *known = lru_get(members, container_key(&e->arena, reference));
	if (known)
		executor_claim_answer(&known->claim, e);
}

/* The engine forks a container's process, so the agent that asked for it is no ancestor. */
static bool recall_executor(struct lru *members, const struct relative *r, struct agent *out,
                            struct arena *arena)
{
	struct bytes references[EXECUTOR_REFERENCES];

	if (r->facts.agent_id.len || !executor_entered(&r->facts, references))
		return false;
	for (size_t i = 0; i < COUNT_OF(references); i++) {
		const struct agent *known = lru_get(members, container_key(arena, references[i]));

		if (!known || !executor_is_in_time(&r->facts, &known->claim))
			continue;
		for (size_t j = 0; j < AGENT_TEXTS; j++)
			out->texts[j] = arena_copy(arena, known->texts[j]);
		return true;
	}
	return false;
}

/* An agent is first seen at its first import, and a later one may name it better. */
static bool has_imported_since(const struct relative *r, const struct agent *known)
{
	return r->facts.evidence.len && bytes_equal(r->guid, known->texts[ID]) &&
	       !bytes_equal(known->texts[EVIDENCE], BYTES("declared")) &&
	       !bytes_starts(known->texts[EVIDENCE], BY_PROGRAM) &&
	       !bytes_equal(known->texts[EVIDENCE], r->facts.evidence);
}

/*
 * The agent is the furthest ancestor that is one, so that workers, tools and MCP servers share
 * its id. A process that was once a member stays one, through exec and its parent's exit.
 */
bool agents_identify(struct lru *members, const struct knowledge *k, struct event *e)
{
	struct relative line[PROCESS_MAX_DEPTH + 1];
	size_t count = list_relatives(e, line, COUNT_OF(line)), unknown = 0;
	struct agent agent = { 0 }, candidate = { 0 };
	bool found = false;

	if (event_has(e, FIELD_AGENT_ID))
		return true;
	for (size_t i = 0; i < count; i++) {
		if (recall(members, &line[i], &agent, &e->arena)) {
			found = true;
			unknown = i;
			if (!i && has_imported_since(&line[i], &agent)) {
				agent.texts[FRAMEWORK] = line[i].facts.framework;
				agent.texts[EVIDENCE] = line[i].facts.evidence;
				unknown = 1;
			}
			break;
		}
		if (recall_executor(members, &line[i], &candidate, &e->arena) ||
		    is_agent(k, &line[i], &candidate, &e->arena)) {
			agent = candidate;
			found = true;
			unknown = i + 1;
		}
		/* The recording's writer knew more of the ancestors. */
		if (line[i].facts.agent_id.len)
			break;
	}
	for (size_t i = 0; i < unknown; i++)
		remember(members, &line[i], &agent);
	for (size_t i = 0; found && i < AGENT_TEXTS; i++)
		if (agent.texts[i].len)
			event_set_text(e, agent_fields[i], agent.texts[i]);
	if (found)
		note_executor(members, e, agent);
	return found;
}
