#include "enrich/causes.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/lru.h"
#include "enrich/call_stack.h"

#define FLOWS_MAX 8192
#define VERDICTS_MAX 1024
#define CALLS_KEPT 8
/* A segment may wait in its socket. A call that is older than this did not make the event. */
#define LONGEST_DELAY (2 * SECOND)

enum {
	STACKS,
	UNREAD,
	LOST,
	EVICTED
};

/* None is a loss of detection: the event is judged as ever, and only lacks its cause. */
static const struct counter_def counter_defs[] = {
	[STACKS] = { "code_stacks", COUNTER_TOTAL, "Python stacks read at agents' calls" },
	[UNREAD] = { "code_stacks_unread", COUNTER_TOTAL,
	             "agents' calls from a thread that runs no Python of a known build" },
	[LOST] = { "code_stacks_dropped", COUNTER_TOTAL, "Python stacks that found the ring full" },
	[EVICTED] = { "code_stacks_evicted", COUNTER_TOTAL,
	              "flows and stacks that left the full tables of causes" },
};

/* As in struct stack_record. No padding. */
struct flow_name {
	uint32_t pid, protocol;
	struct address server;
	uint16_t client_port, server_port;
};

struct call {
	int64_t time;
	uint64_t stack; /* its hash */
	uint32_t thread;
};

struct calls {
	struct call latest[CALLS_KEPT]; /* the newest first */
};

struct verdict_text {
	size_t len;
	uint8_t lines[];
};

struct causes {
	const struct knowledge *knowledge;
	struct lru flows;    /* struct calls, by struct flow_name */
	struct lru verdicts; /* struct verdict_text, by the hash of a stack */
	struct hash_key key;
	struct buffer scratch;
	struct counter *counters;
};

static uint64_t keep_verdict(struct causes *c, const struct stack_record *r, size_t count)
{
	uint64_t hash =
		hash_bytes(&c->key, bytes_make(r->frames, count * sizeof(*r->frames))) + r->is_cut;
	struct bytes key = bytes_make(&hash, sizeof(hash));

	if (!count || lru_get(&c->verdicts, key))
		return hash;
	buffer_clear(&c->scratch);
	call_stack_judge(c->knowledge, r->frames, count, r->is_cut, &c->scratch);
	struct verdict_text *v =
		c->scratch.failed ? NULL : lru_put(&c->verdicts, key, sizeof(*v) + c->scratch.len);
	if (v) {
		v->len = c->scratch.len;
		memcpy(v->lines, c->scratch.p, v->len);
	}
	return hash;
}

void causes_note(struct causes *c, struct bytes record, int64_t time)
{
	const struct stack_record *r = (const void *)record.p;

	if (record.len < offsetof(struct stack_record, frames) || record.len > sizeof(*r))
		return;
	size_t count = (record.len - offsetof(struct stack_record, frames)) / sizeof(*r->frames);
	struct flow_name name = { r->pid, r->protocol, address_v6((const uint8_t *)r->server),
		                  r->client_port, r->server_port };
	struct bytes key = bytes_make(&name, sizeof(name));
	struct calls *calls = lru_get(&c->flows, key);

	counter_add(&c->counters[count ? STACKS : UNREAD], 1);
	if (!calls && (!count || !(calls = lru_put(&c->flows, key, sizeof(*calls)))))
		return;
	memmove(calls->latest + 1, calls->latest, (CALLS_KEPT - 1) * sizeof(struct call));
	calls->latest[0] = (struct call){ time, keep_verdict(c, r, count), r->thread };
}

void causes_note_loss(struct causes *c, uint64_t count)
{
	counter_add(&c->counters[LOST], count);
	lru_clear(&c->flows);
}

/* The last call before the event. TLS text may also belong to the next, if that is nearer. */
static const struct call *call_at(struct causes *c, const struct flow_name *name,
                                  const struct event *e)
{
	const struct calls *calls = lru_get(&c->flows, bytes_make(name, sizeof(*name)));
	/* Packets' times may be rounded down to microseconds. */
	int64_t time = e->time + MILLISECOND / 1000;
	size_t i = 0;

	while (calls && i < CALLS_KEPT && calls->latest[i].time > time)
		i++;
	if (!calls || i == CALLS_KEPT)
		return NULL;
	const struct call *call = &calls->latest[i];
	if (i && bytes_starts(event_text(e, FIELD_URL_FULL), BYTES("https:")) &&
	    call[-1].time - time < time - call->time)
		return call - 1;
	/* A connect has no port yet, so those of two threads at one moment cannot be told apart. */
	if (!name->client_port && i + 1 < CALLS_KEPT && call[1].thread != call->thread &&
	    call[1].stack != call->stack && call->time - call[1].time < MILLISECOND / 4)
		return NULL;
	return call->time && time - call->time < LONGEST_DELAY ? call : NULL;
}

static const struct call *call_of(struct causes *c, const struct event *e)
{
	const struct address *server = event_address(e, FIELD_DESTINATION_IP);
	bool is_udp = event_text_is(e, FIELD_NETWORK_TRANSPORT, "udp");
	struct flow_name name = { (uint32_t)event_number(e, FIELD_PROCESS_PID),
		                  is_udp ? TRANSPORT_UDP : TRANSPORT_TCP,
		                  .client_port = (uint16_t)event_number(e, FIELD_SOURCE_PORT) };

	if (e->action != ACTION_CONNECTION) {
		const struct call *send = call_at(c, &name, e);

		if (send || !is_udp)
			return send;
	}
	if (!server)
		return NULL;
	name.client_port = 0;
	name.server = *server;
	name.server_port = (uint16_t)event_number(e, FIELD_DESTINATION_PORT);
	return call_at(c, &name, e);
}

/* One that an agent started has that agent's framework, and its own only among its facts. */
static bool is_mcp_server(const struct event *e)
{
	return event_text_is(e, FIELD_AGENT_FRAMEWORK, "mcp") ||
	       (e->process && bytes_equal(e->process->facts.framework, BYTES("mcp")));
}

static void set_fields(struct event *e, const struct verdict_text *v)
{
	static const enum field fields[] = { FIELD_CODE_ORIGIN, FIELD_CODE_TOOL,
		                             FIELD_CODE_CALLER_LOST };
	struct bytes rest = arena_copy(&e->arena, bytes_make(v->lines, v->len));
	struct bytes *frames = arena_array(&e->arena, CALL_STACK_SHOWN, sizeof(*frames));
	size_t count = 0;

	if (!rest.p || !frames)
		return;
	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		struct bytes line = bytes_split(&rest, '\n');

		if (line.len)
			event_set_text(e, fields[i], line);
	}
	/* An MCP server runs each tool that is no coroutine on a worker thread. */
	struct bytes job = bytes_split(&rest, '\n');
	if (job.len && is_mcp_server(e)) {
		if (!event_has(e, FIELD_CODE_ORIGIN))
			event_set_text(e, FIELD_CODE_ORIGIN, BYTES("tool"));
		event_set_text(e, FIELD_CODE_TOOL, job);
		event_unset(e, FIELD_CODE_CALLER_LOST);
	}
	while (rest.len && count < CALL_STACK_SHOWN)
		frames[count++] = bytes_split(&rest, '\n');
	event_set_list(e, FIELD_CODE_FRAMES, frames, count);
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	struct causes *c = stage;
	const struct call *call = e->by_agent && !e->format ? call_of(c, e) : NULL;
	const struct verdict_text *v =
		call ? lru_get(&c->verdicts, bytes_make(&call->stack, sizeof(call->stack))) : NULL;

	if (v)
		set_fields(e, v);
	return EVENT_GOES_ON;
}

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct causes *c = *out = calloc(1, sizeof(*c));

	(void)next;
	if (!c ||
	    !(c->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs))))
		return -ENOMEM;
	int err = hash_key_random(&c->key);
	if (!err)
		err = lru_init(&c->flows, FLOWS_MAX, &c->counters[EVICTED]);
	return err ? err : lru_init(&c->verdicts, VERDICTS_MAX, &c->counters[EVICTED]);
}

static void configure(void *stage, const struct stage_settings *settings)
{
	struct causes *c = stage;

	c->knowledge = settings->knowledge;
	lru_clear(&c->verdicts);
}

static void close_stage(void *stage)
{
	struct causes *c = stage;

	lru_free(&c->flows);
	lru_free(&c->verdicts);
	buffer_free(&c->scratch);
	free(c);
}

const struct stage_type causes_stage = {
	.open = open_stage,
	.configure = configure,
	.close = close_stage,
	.ops = { on_event },
};
