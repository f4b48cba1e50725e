/*
 * A conversation is the payload of one flow, both ways. This is the state that the protocol parsers
 * share, and the callbacks through which they make events.
 *
 * Payload that is in no event and in no body goes to the conversation's two watchers, if it has
 * any. A source needs no packets for this:
 *
 *   1. Zero a conversation, and set `shared`, `transport`, `client` and `roles_certain`.
 *   2. Emit a connection event, and give that event to conversation_watch().
 *   3. Call dissect_data() and dissect_gap() as the bytes come.
 *   4. At the end call dissect_flush() for each end, dissect_release() and conversation_unwatch().
 *
 * A source that makes its connection event only after some data sets `awaits_watchers` and has a
 * `settle` callback. The watchers get `data`, `gap` and `close`, never `request` or `head`.
 */
#ifndef STRAYFLOW_PROTO_CONVERSATION_H
#define STRAYFLOW_PROTO_CONVERSATION_H

#include "base/buffer.h"
#include "base/counters.h"
#include "event/event.h"

enum side {
	SIDE_CLIENT,
	SIDE_SERVER
};

/* The time and place of the packet that some bytes came in. */
struct mark {
	int64_t time;
	struct origin origin;
};

struct conversation;

/* What a flow's first message adds to its connection event. Each part may be empty. */
struct first_message {
	struct bytes server_name;
	struct bytes method, target;
};

/* What the holder of a conversation does for the parsers. */
struct conversation_ops {
	/*
	 * Begins an event with the flow's fields, `asker` as its source. `message` may be NULL.
	 * NULL if the flow makes no events.
	 */
	struct event *(*begin)(struct conversation *c, enum event_action action, enum side asker,
	                       const struct first_message *message);
	/* Hands on the event that begin() gave, or a saved copy of an earlier one of this flow. */
	void (*emit)(struct conversation *c, struct event *e);
	/* DNS has answered a question. */
	void (*resolved)(struct conversation *c, struct bytes name, const struct address *address);
	/* The backlog is full: call conversation_watch() now. Called only while `awaits_watchers`
	 * is set. */
	void (*settle)(struct conversation *c);
	/* The client has sent its first encrypted data, beyond a handshake. May be NULL. */
	void (*encrypted)(struct conversation *c);
};

/* What the connection's watchers will get once they are known. */
struct backlog {
	struct buffer data[2]; /* by side */
	const char *gap[2];    /* a cause, or NULL */
};

#define BACKLOG_MAX_BYTES ((size_t)128 << 10) /* for one side */

/* The causes that watchers are given for a gap. */
#define GAP_NOT_CAPTURED "bytes were not captured"
#define GAP_MAY_CHANGE "the sender could still change the bytes"
#define GAP_MEMORY "the memory for flows was full"
#define GAP_EVICTED "the table of flows was full"
#define GAP_PIPELINE "too many requests waited for an answer"
#define GAP_HTTP2 "HTTP/2 could not be decoded"
#define GAP_WEBSOCKET "WebSocket frames could not be decoded"

enum proto_counter {
	PROTO_HTTP_MALFORMED,
	PROTO_HTTP_INCOMPLETE,
	PROTO_HTTP_OVERLONG,
	PROTO_HTTP_UNPAIRED,
	PROTO_HTTP_ABANDONED,
	PROTO_HTTP2_LOST,
	PROTO_DNS_MALFORMED,
	PROTO_DNS_OVERLONG,
	PROTO_TLS_MALFORMED,
	PROTO_TLS_OVERLONG,
	PROTO_NO_MEMORY,
	PROTO_COUNTERS
};

/* What all conversations of one thread share. */
struct conversations {
	const struct conversation_ops *ops;
	struct counter *counters; /* by enum proto_counter */
	bool want_responses;
	struct event event; /* scratch, for a request that comes again with its response */
	struct arena arena; /* scratch, for one message */
};

/* Where in its stream a piece of data stands. */
enum position {
	POSITION_START,   /* at the start of the stream, or of a tunnel */
	POSITION_SEGMENT, /* at the start of a later segment */
	POSITION_RESYNC,  /* the same, soon after bytes that were not seen */
};

/* The two ends are numbered 0 and 1, since it may turn out late which is the client. */
struct conversation {
	struct conversations *shared;
	const struct protocol *protocol;  /* or NULL */
	const struct protocol *successor; /* the protocol that an upgrade agreed on, or NULL */
	void *state;                      /* the protocol's */
	const char *label;                /* of the first message that was read, or NULL */
	struct mark mark;                 /* the latest packet that gave data */
	struct buffer opening;            /* first bytes, too few to tell the protocol by */
	struct body_watcher *watchers[2]; /* by side; each may be NULL */
	struct backlog *backlog;          /* or NULL */
	uint16_t ports[2];
	uint8_t transport;
	uint8_t client;       /* an end */
	uint8_t opening_end;  /* who sent `opening` */
	uint8_t resync;       /* segments that are still POSITION_RESYNC */
	uint8_t position;     /* of the data that the protocol was found by */
	bool roles_certain;   /* `client` is no longer a guess */
	bool started;         /* the client's next data is not POSITION_START */
	bool unclaimed;       /* the client has said something that is no protocol of ours */
	bool in_tunnel;       /* the server has granted a CONNECT */
	bool leaving;         /* the protocol is done, and another may follow */
	bool finished;        /* nothing more can be read, so data need not be passed */
	bool awaits_watchers; /* the connection event is still to come */
	bool minds_encrypted; /* TLS is followed until `has_encrypted`, even with no watcher */
	bool has_encrypted;   /* the callback `encrypted` has been called */
};

int conversations_init(struct conversations *all, const struct conversation_ops *ops,
                       struct counters *counters);
void conversations_free(struct conversations *all);

/* Takes the watchers of a connection event that has been emitted, or none if it is NULL. */
void conversation_watch(struct conversation *c, struct event *connection);
/* Closes the watchers. */
void conversation_unwatch(struct conversation *c);

/* Whether a stage wants the payload, or may yet. */
static inline bool conversation_is_watched(const struct conversation *c)
{
	return c->watchers[SIDE_CLIENT] || c->watchers[SIDE_SERVER] || c->awaits_watchers;
}

/* Hands on bytes that are in no event and in no body. */
void conversation_pass(struct conversation *c, enum side side, struct bytes data);
/* The same for what should be ciphertext: only the runs of text in it are handed on. */
void conversation_pass_text(struct conversation *c, enum side side, struct bytes data);
/* Says that a side has sent bytes that no stage will get. `cause` is a constant. */
void conversation_gap(struct conversation *c, enum side side, const char *cause);
/* Says that the client has sent encrypted data. */
void conversation_note_encrypted(struct conversation *c);
/* The memory in the backlog. */
size_t conversation_held(const struct conversation *c);

/* Accepts NULL. */
static inline void watcher_gap(struct body_watcher *w, const char *cause)
{
	if (w && w->gap)
		w->gap(w, cause);
}

#endif
