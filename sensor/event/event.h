/*
 * What every source makes. A source keeps one event and fills it again for each record. Text
 * in it is borrowed, or lives in its arena, and holds only while the event is handed on: who
 * keeps an event packs it (event/pack.h).
 */
#ifndef STRAYFLOW_EVENT_EVENT_H
#define STRAYFLOW_EVENT_EVENT_H

#include "base/arena.h"
#include "event/body.h"
#include "event/field.h"
#include "event/process.h"
#include "event/target.h"

enum event_action {
	ACTION_CONNECTION,
	ACTION_HTTP,
	ACTION_DNS,
	ACTION_TLS,
	ACTION_PROCESS,
	ACTION_LOG,
	ACTION_HEALTH,
	ACTION_AGENT, /* of the inventory. No rule sees it. */
	/*
	 * An agent got `payload` from the file or variable FIELD_READ_FROM. Without that field,
	 * what it got was lost. No rule or output sees it.
	 */
	ACTION_READ,
	ACTION_COUNT
};

/*
 * A request on the wire is handed on at once as STAGE_REQUEST. It comes exactly once more as
 * STAGE_RESPONSE, with the same time, origin and fields, and those of the response if there
 * was one. Each rule runs at one of the two stages.
 * A request or connection whose data held a leak also comes as STAGE_BODY, for the rules about
 * leaks. One with a service's shape may come as STAGE_VERDICT, for the rules that ask about
 * InternalAccess or DeclareWith, when its answer has settled what the server is. A tls event comes
 * at that stage when its connection has turned out to be unread. The inside of a TLS session asks
 * for its watchers with a connection event at STAGE_INSIDE. The packets have made the connection's
 * event already, so this one passes the stages and no further.
 */
enum event_stage {
	STAGE_WHOLE,
	STAGE_REQUEST,
	STAGE_RESPONSE,
	STAGE_BODY,
	STAGE_VERDICT,
	STAGE_INSIDE
};

struct origin {
	const char *path; /* the input as it was named, or NULL if live; outlives every event */
	uint64_t record;  /* the packet's number or the record's first line, from 1; or 0 */
};

enum native_type {
	NATIVE_TEXT,
	NATIVE_NUMBER,
	NATIVE_BOOL,
	NATIVE_NULL
};

/* A field of a log's record, under its own name. An array's members each repeat the name. */
struct native {
	struct bytes name;
	struct bytes value; /* as text; a number is spelt as JSON spells it */
	enum native_type type;
};

#define EVENT_MAX_LIST 128 /* members that event_parse_field() gives a list */
#define EVENT_WORDS ((FIELD_COUNT + 63) / 64)

/* Start with all zeroes. */
struct event {
	enum event_action action;
	enum event_stage stage;
	int64_t time; /* 0 if the record has none */
	struct origin origin;
	struct process *process;  /* borrowed; may be NULL although process fields are set */
	struct process *listener; /* borrowed; the server, if it is known to be on this host */
	const char *format;       /* a log format's name, a constant; NULL if not from a log */
	bool relayed; /* another sensor saw it, and the native field host.name names that host */
	const struct native *natives;
	size_t native_count;
	/* If set, the event lasts as long as this text, and event_keep() leaves its parts alone. */
	struct bytes backing;
	struct bytes payload; /* of ACTION_READ */
	bool is_hindsight;    /* only the answer to a send has shown that it was a leak */
	bool streams;         /* its source has the data, and takes the watchers below */
	bool has_body;        /* the request has one, which `sent` would get */
	/*
	 * Who wants the data; the source then owns them. A request at STAGE_REQUEST gives them its
	 * two bodies. A connection gives them the rest: each byte that is in no event and in no
	 * body.
	 */
	struct body_watcher *sent, *received;
	/* What enrichment tells the stages after it. Neither outlasts packing. */
	bool by_agent;               /* an agent did this, rather than had it done to it */
	const struct target *target; /* NULL if the event names no destination */
	uint64_t present[EVENT_WORDS];
	struct arena arena; /* emptied by event_begin() */
	union field_value values[FIELD_COUNT];
};

/* The next stage of the pipeline. It may add fields. */
struct event_sink {
	void (*emit)(void *context, struct event *event);
	void *context;
};

/* Forgets all fields. */
void event_begin(struct event *e, enum event_action action, int64_t time, struct origin origin);
void event_free(struct event *e);
const char *event_action_name(enum event_action action);
bool event_action_parse(struct bytes name, enum event_action *out);

static inline bool event_has(const struct event *e, enum field f)
{
	return e->present[f / 64] >> (f % 64) & 1;
}

static inline void event_unset(struct event *e, enum field f)
{
	e->present[f / 64] &= ~(UINT64_C(1) << (f % 64));
}

static inline void event_set(struct event *e, enum field f, union field_value value)
{
	e->present[f / 64] |= UINT64_C(1) << (f % 64);
	e->values[f] = value;
}

/* Text whose `p` is NULL leaves the field as it was. */
static inline void event_set_text(struct event *e, enum field f, struct bytes text)
{
	if (text.p)
		event_set(e, f, (union field_value){ .text = text });
}

/* For numbers, times and truth values. */
static inline void event_set_number(struct event *e, enum field f, int64_t number)
{
	event_set(e, f, (union field_value){ .number = number });
}

/* An empty list leaves the field as it was. */
static inline void event_set_list(struct event *e, enum field f, const struct bytes *items,
                                  size_t count)
{
	if (count)
		event_set(e, f, (union field_value){ .list = { items, count } });
}

/* Empty, with a NULL `p`, if absent. */
static inline struct bytes event_text(const struct event *e, enum field f)
{
	return event_has(e, f) ? e->values[f].text : bytes_make(NULL, 0);
}

static inline bool event_text_is(const struct event *e, enum field f, const char *text)
{
	return bytes_equal(event_text(e, f), bytes_of(text));
}

/* 0 if absent. */
static inline int64_t event_number(const struct event *e, enum field f)
{
	return event_has(e, f) ? e->values[f].number : 0;
}

/* NULL if absent. */
static inline const struct address *event_address(const struct event *e, enum field f)
{
	return event_has(e, f) ? &e->values[f].address : NULL;
}

static inline struct text_list event_list(const struct event *e, enum field f)
{
	return event_has(e, f) ? e->values[f].list : (struct text_list){ NULL, 0 };
}

/* The first field from `from` on that the event has, or FIELD_COUNT. */
static inline enum field event_next(const struct event *e, unsigned from)
{
	for (unsigned word = from / 64; word < EVENT_WORDS; from = ++word * 64) {
		uint64_t rest = e->present[word] >> (from % 64);
		if (rest)
			return (enum field)(from + (unsigned)__builtin_ctzll(rest));
	}
	return FIELD_COUNT;
}

#define EVENT_EACH_FIELD(f, e)                                                                     \
	for (enum field f = event_next(e, 0); (f) < FIELD_COUNT; (f) = event_next(e, (f) + 1))

/* Copies borrowed text into the event's arena, so that it lasts as long. False without memory. */
static inline bool event_keep(struct event *e, struct bytes *text)
{
	if (!text->len || (uintptr_t)text->p - (uintptr_t)e->backing.p < e->backing.len ||
	    arena_holds(&e->arena, text->p))
		return true;
	struct bytes copy = arena_copy(&e->arena, *text);
	if (copy.p)
		*text = copy;
	return copy.p;
}

/* The same for each field, but for the native ones. */
bool event_keep_fields(struct event *e);

/* The first native field of this name, or NULL. */
const struct native *event_native(const struct event *e, struct bytes name);

/* Sets a field from its text, which is borrowed. A list grows by it. False if it is no such value.
 */
bool event_parse_field(struct event *e, enum field f, struct bytes text);

/* Sets the fields of the process and its parent, and the attribution. Accepts NULL. */
void event_set_process(struct event *e, struct process *p, enum attribution attribution);

/* Sets addresses, ports, transport and network type. A NULL end and a port of 0 are unknown. */
void event_set_flow(struct event *e, enum transport transport, const struct endpoint *client,
                    const struct endpoint *server);

/*
 * Sets the url.* fields from a request's target in any of its four forms (RFC 9112, 3.2) and
 * its Host header, which may be empty. An absolute target's host wins over the header. Set the
 * method and the flow first: they decide how CONNECT and a missing host are read.
 */
void event_set_url(struct event *e, struct bytes target, struct bytes host_header);

/* Adds network.community_id if the flow is known. It costs a hash, so it is made on demand. */
void event_add_community_id(struct event *e);

#endif
