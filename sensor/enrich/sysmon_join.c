#include "enrich/sysmon_join.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_PROCESSES 16384
#define MAX_FLOWS 65536
#define MAX_COMMAND_LINE 8192
#define MAX_TEXT 1024
#define FLOW_IDLE (300 * SECOND) /* between a flow's later events */
#define CONNECT_SPAN SECOND      /* between auditd's connect and its flow */

enum {
	PROCESSES_FORGOTTEN,
	FLOWS_FORGOTTEN,
	NO_START,
	JOINED,
	AMBIGUOUS
};

static const struct counter_def counter_defs[] = {
	[PROCESSES_FORGOTTEN] = { "sysmon_processes_forgotten", COUNTER_TOTAL,
	                          "Sysmon's processes forgotten to make room" },
	[FLOWS_FORGOTTEN] = { "sysmon_flows_forgotten", COUNTER_TOTAL,
	                      "Sysmon's connections forgotten to make room" },
	[NO_START] = { "sysmon_events_without_command_line", COUNTER_TOTAL,
	               "Sysmon's connections and look-ups whose process's start is not known" },
	[JOINED] = { "sysmon_events_joined", COUNTER_TOTAL,
	             "events of other inputs that got their process from Sysmon or auditd" },
	[AMBIGUOUS] = { "auditd_flows_ambiguous", COUNTER_TOTAL,
	                "flows that more than one of auditd's processes may have opened" },
};

static const enum field kept_fields[] = {
	FIELD_PROCESS_EXECUTABLE, FIELD_PROCESS_COMMAND_LINE,
	FIELD_PROCESS_GUID,       FIELD_PROCESS_PID,
	FIELD_PROCESS_NAME,       FIELD_PROCESS_TRUNCATED,
	FIELD_PROCESS_DIRECTORY,  FIELD_USER_NAME,
	FIELD_PARENT_PID,         FIELD_PARENT_GUID,
	FIELD_PARENT_EXECUTABLE,  FIELD_PARENT_COMMAND_LINE,
	FIELD_PARENT_USER,        FIELD_USER_ID,
};

/* Each of kept_fields as text, which follows the struct. Executable and command line are first. */
struct known_process {
	struct bytes texts[COUNT_OF(kept_fields)];
};

struct process_key {
	char digest[PROCESS_GUID_SIZE];
};

/* No padding, so it is hashed as bytes. */
struct flow_key {
	struct endpoint client, server;
	uint16_t is_tcp;
};

struct known_flow {
	struct process_key owner;
	int64_t start;
	int64_t seen; /* last in another input, or 0 */
};

/* auditd's latest connects to one server. Its flow_key has no client. */
struct known_connects {
	struct process_key owner;
	int64_t time;
	uint32_t unclaimed;
	bool ambiguous;
};

#define KEY(key) bytes_make(&(key), sizeof(key))

int sysmon_join_init(struct sysmon_join *j, struct counters *counters)
{
	j->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	if (!j->counters ||
	    lru_init(&j->processes, MAX_PROCESSES, &j->counters[PROCESSES_FORGOTTEN]))
		return -ENOMEM;
	return lru_init(&j->flows, MAX_FLOWS, &j->counters[FLOWS_FORGOTTEN]);
}

void sysmon_join_free(struct sysmon_join *j)
{
	lru_free(&j->processes);
	lru_free(&j->flows);
}

/* On Linux a GUID may be missing, or be shared by several pids, so it is not enough. */
static struct process_key key_of(struct event *e, enum field guid, enum field pid)
{
	const struct native *host = event_native(e, BYTES("Computer"));
	int64_t number = event_number(e, pid);
	const struct bytes parts[] = { KEY(number), event_text(e, guid),
		                       host ? host->value : BYTES("") };
	struct process_key key;

	process_make_guid(arena_join(&e->arena, parts, COUNT_OF(parts)), key.digest);
	return key;
}

static void remember(struct sysmon_join *j, struct process_key key, const struct event *e)
{
	char scratch[COUNT_OF(kept_fields)][FIELD_TEXT_SIZE];
	struct known_process p = { 0 };
	size_t size = sizeof(p);

	for (size_t i = 0; i < COUNT_OF(kept_fields); i++) {
		enum field f = kept_fields[i];

		if (event_has(e, f))
			p.texts[i] = bytes_first(field_text(f, &e->values[f], scratch[i]),
			                         f == FIELD_PROCESS_COMMAND_LINE ? MAX_COMMAND_LINE
			                                                         : MAX_TEXT);
		if (f == FIELD_PROCESS_TRUNCATED &&
		    event_text(e, FIELD_PROCESS_COMMAND_LINE).len > MAX_COMMAND_LINE)
			p.texts[i] = BYTES("true");
		size += p.texts[i].len;
	}
	struct known_process *kept = lru_put(&j->processes, KEY(key), size);
	if (!kept)
		return;
	uint8_t *at = (uint8_t *)(kept + 1);
	for (size_t i = 0; i < COUNT_OF(kept_fields); at += p.texts[i++].len)
		if (p.texts[i].len)
			kept->texts[i] = bytes_make(memcpy(at, p.texts[i].p, p.texts[i].len),
			                            p.texts[i].len);
}

/* False if the process is unknown, or has no GUID and its pid is another program's by now. */
static bool recall(struct sysmon_join *j, struct process_key key, struct event *e)
{
	const struct known_process *p = lru_get(&j->processes, KEY(key));
	struct bytes image = bytes_first(event_text(e, FIELD_PROCESS_EXECUTABLE), MAX_TEXT);
	bool by_pid = !event_has(e, FIELD_PROCESS_GUID);

	if (!p ||
	    (by_pid && image.len && p->texts[0].len && !bytes_equal_nocase(image, p->texts[0])))
		return false;
	for (size_t i = 0; i < COUNT_OF(kept_fields); i++)
		if (p->texts[i].len && !event_has(e, kept_fields[i]))
			event_parse_field(e, kept_fields[i], arena_copy(&e->arena, p->texts[i]));
	return true;
}

/* A process that started before the log is still described by each child's start. */
static void remember_parent(struct sysmon_join *j, struct event *child)
{
	static const enum field pairs[][2] = {
		{ FIELD_PARENT_PID, FIELD_PROCESS_PID },
		{ FIELD_PARENT_GUID, FIELD_PROCESS_GUID },
		{ FIELD_PARENT_EXECUTABLE, FIELD_PROCESS_EXECUTABLE },
		{ FIELD_PARENT_COMMAND_LINE, FIELD_PROCESS_COMMAND_LINE },
	};
	struct event parent = { 0 };

	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		if (!event_has(child, pairs[i][0]))
			return;
		event_set(&parent, pairs[i][1], child->values[pairs[i][0]]);
	}
	struct process_key key = key_of(child, FIELD_PARENT_GUID, FIELD_PARENT_PID);
	const struct known_process *known = lru_get(&j->processes, KEY(key));
	if (!known || !known->texts[1].len)
		remember(j, key, &parent);
}

static bool flow_of(const struct event *e, struct flow_key *key)
{
	const struct address *client = event_address(e, FIELD_SOURCE_IP),
			     *server = event_address(e, FIELD_DESTINATION_IP);

	if (!client || !server || !e->time || !event_number(e, FIELD_SOURCE_PORT))
		return false;
	*key = (struct flow_key){
		{ *client, (uint16_t)event_number(e, FIELD_SOURCE_PORT) },
		{ *server, (uint16_t)event_number(e, FIELD_DESTINATION_PORT) },
		event_text_is(e, FIELD_NETWORK_TRANSPORT, "tcp"),
	};
	return true;
}

static void take_sysmon(struct sysmon_join *j, struct event *e)
{
	struct process_key key = key_of(e, FIELD_PROCESS_GUID, FIELD_PROCESS_PID);
	struct flow_key flow;

	if (e->action == ACTION_PROCESS) {
		remember_parent(j, e);
		remember(j, key, e);
		return;
	}
	if (!recall(j, key, e))
		remember(j, key, e);
	if (!event_has(e, FIELD_PROCESS_COMMAND_LINE))
		counter_add(&j->counters[NO_START], 1);
	if (!event_number(e, FIELD_INITIATED) || !flow_of(e, &flow))
		return;
	struct known_flow *known = lru_get(&j->flows, KEY(flow));
	/* Two processes on the same ports at about the same time: neither is blamed. */
	if (known && llabs(e->time - known->start) <= SYSMON_JOIN_SPAN &&
	    !bytes_equal(KEY(key), KEY(known->owner)))
		key = (struct process_key){ 0 };
	known = lru_put(&j->flows, KEY(flow), sizeof(*known));
	if (known)
		*known = (struct known_flow){ .owner = key, .start = e->time };
}

static void take_auditd(struct sysmon_join *j, struct event *e)
{
	const struct address *server = event_address(e, FIELD_DESTINATION_IP);

	if (!server || event_text_is(e, FIELD_CONNECTION_STATE, "unroutable"))
		return;
	const struct flow_key flow = { .server = { *server, (uint16_t)event_number(
								    e, FIELD_DESTINATION_PORT) } };
	struct known_connects now = { key_of(e, FIELD_PROCESS_GUID, FIELD_PROCESS_PID), e->time, 1,
		                      false };
	struct known_connects *known = lru_get(&j->flows, KEY(flow));

	if (known && known->unclaimed && llabs(e->time - known->time) <= CONNECT_SPAN) {
		now.unclaimed += known->unclaimed;
		now.ambiguous = known->ambiguous || !bytes_equal(KEY(now.owner), KEY(known->owner));
	}
	remember(j, now.owner, e);
	if (known || (known = lru_put(&j->flows, KEY(flow), sizeof(*known))))
		*known = now;
}

/* Each connect explains one flow. NULL if there is none to spare. */
static struct known_flow *claim_connect(struct sysmon_join *j, struct flow_key flow, int64_t time)
{
	const struct flow_key server = { .server = flow.server };
	struct known_connects *c = lru_get(&j->flows, KEY(server));

	if (!c || !c->unclaimed || llabs(time - c->time) > CONNECT_SPAN)
		return NULL;
	c->unclaimed--;
	counter_add(&j->counters[AMBIGUOUS], c->ambiguous);
	/* An ambiguous flow is kept too, or its requests would claim further connects. */
	struct known_flow claimed = { .start = time };
	if (!c->ambiguous)
		claimed.owner = c->owner;
	struct known_flow *known = lru_put(&j->flows, KEY(flow), sizeof(*known));
	if (known)
		*known = claimed;
	return known;
}

static bool belongs_to(const struct known_flow *known, const struct event *e)
{
	return llabs(e->time - known->start) <= SYSMON_JOIN_SPAN ||
	       (known->seen && e->action != ACTION_CONNECTION &&
	        llabs(e->time - known->seen) <= FLOW_IDLE);
}

/* A new connection long after the record is another one, on a port that is used again. */
static void take_ownerless(struct sysmon_join *j, struct event *e)
{
	struct flow_key flow;

	if (!flow_of(e, &flow))
		return;
	struct known_flow *known = lru_get(&j->flows, KEY(flow));
	if (!known || !belongs_to(known, e)) {
		if (known && e->action == ACTION_CONNECTION)
			known->seen = 0;
		known = e->stage <= STAGE_REQUEST ? claim_connect(j, flow, e->time) : NULL;
	}
	if (!known || !recall(j, known->owner, e))
		return;
	if (e->time > known->seen)
		known->seen = e->time;
	event_set_text(e, FIELD_ATTRIBUTION, bytes_of(attribution_name(ATTRIBUTION_LOG)));
	counter_add(&j->counters[JOINED], e->stage <= STAGE_REQUEST);
}

bool sysmon_join_learns_from(const struct event *e)
{
	return e->action != ACTION_LOG && event_native(e, BYTES("EventID"));
}

void sysmon_join_event(struct sysmon_join *j, struct event *e)
{
	if (e->action == ACTION_CONNECTION && e->process && e->format &&
	    strcmp(e->format, "auditd") == 0)
		take_auditd(j, e);
	if (e->action == ACTION_LOG || e->process)
		return;
	if (!event_has(e, FIELD_PROCESS_PID) && !event_has(e, FIELD_PROCESS_EXECUTABLE)) {
		if (j->flows.table.count)
			take_ownerless(j, e);
	} else if (sysmon_join_learns_from(e)) {
		take_sysmon(j, e);
	}
}
