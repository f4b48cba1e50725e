#include "flow/plaintext.h"

#include <errno.h>
#include <stdlib.h>

#include "base/lru.h"
#include "base/timestamp.h"
#include "flow/flow_table.h"
#include "proto/dissect.h"

/* As for a TCP flow. A session that is forgotten can no longer be read as HTTP/2 or WebSocket. */
#define FLUSH_AFTER (30 * SECOND)
#define FORGET_AFTER (7500 * SECOND)

/* The ends of a session's conversation. */
enum {
	LOCAL,
	REMOTE
};

enum {
	SESSIONS,
	EVICTED,
	GAPS,
	UNTIED,
	BYTES_LOST = UNTIED /* Unix sockets have this one instead */
};

static const struct counter_def counter_defs[] = {
	[SESSIONS] = { "tls_sessions", COUNTER_TOTAL, "TLS sessions whose plaintext was read" },
	[UNTIED] = { "tls_sessions_untied", COUNTER_TOTAL,
	             "TLS sessions read without their addresses" },
	[EVICTED] = { "tls_sessions_evicted", COUNTER_LOSS,
	              "TLS sessions forgotten at a cap, or for want of memory" },
	[GAPS] = { "tls_gaps", COUNTER_TOTAL, "gaps in the plaintext of TLS sessions" },
};

static const struct counter_def sockets_evicted_def = {
	"tls_sockets_forgotten", COUNTER_TOTAL, "sockets whose TLS was read, forgotten at the cap"
};

static const struct counter_def unix_counter_defs[] = {
	[SESSIONS] = { "unix_connections", COUNTER_TOTAL, "agents' connections to Unix sockets" },
	[EVICTED] = { "unix_connections_evicted", COUNTER_LOSS,
	              "connections to Unix sockets forgotten at a cap, or for want of memory" },
	[GAPS] = { "unix_gaps", COUNTER_TOTAL, "gaps in the streams of Unix sockets" },
	[BYTES_LOST] = { "unix_bytes_lost", COUNTER_LOSS,
	                 "bytes on Unix sockets that were not copied" },
};

/* Generous bounds on what TLS adds: a client's handshake with certificates, and to one record. */
#define HANDSHAKE_MAX (16 << 10)
#define RECORD_OVERHEAD_MAX 96
#define RECORD_SIZE_MIN 512 /* into which a library cuts a long write (RFC 6066, 4) */

/* A TCP socket to which plaintext has been written. Its key is its two ends. */
struct read_socket {
	int64_t written_at;
	uint64_t writer;    /* the innermost session that has written to it */
	uint64_t explained; /* the most ciphertext that its plaintext can have made */
	/* A session on it that carries another TLS session, as one with an HTTPS proxy does. */
	bool has_carrier;
	uint64_t carrier;
};

struct session {
	struct table_node node;
	struct plaintext *all;
	uint64_t id;
	uint64_t offsets[2];
	uint64_t credited; /* of what it has written, to its socket */
	struct endpoint ends[2];
	bool tied;    /* the session's socket is known, so `ends` is too */
	bool nested;  /* another session on the same socket carries it */
	bool flushed; /* since its last piece */
	int64_t last_time;
	size_t held;
	struct process *process;
	struct conversation conversation;
	size_t path_size;
	uint8_t path[]; /* of a Unix socket */
};

struct plaintext {
	bool is_unix;
	struct event_sink events;
	struct counter *counters;
	struct table sessions;
	struct lru sockets;
	struct flow_table *flows; /* or NULL */
	int64_t next_sweep;
	size_t held;
	struct conversations conversations;
	struct event event;
};

static struct session *session_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct session, node);
}

static struct flow_facts facts_of(const struct session *s)
{
	if (!s->tied || !s->all->flows)
		return (struct flow_facts){ DIRECTION_UNKNOWN };
	return flow_table_facts(s->all->flows, s->process, &s->ends[LOCAL], &s->ends[REMOTE]);
}

static struct read_socket *socket_of(const struct session *s)
{
	return s->tied ? lru_get(&s->all->sockets, bytes_make(s->ends, sizeof(s->ends))) : NULL;
}

static struct event *begin_event(struct session *s, enum event_action action, enum side asker)
{
	const struct conversation *c = &s->conversation;
	struct event *e = &s->all->event;
	unsigned source = asker == SIDE_CLIENT ? c->client : !c->client;
	bool outbound = source == LOCAL;

	event_begin(e, action, s->last_time, (struct origin){ 0 });
	e->streams = true;
	event_set_process(e, s->process, ATTRIBUTION_EBPF);
	event_set_number(e, FIELD_INITIATED, outbound);
	event_set_text(e, FIELD_NETWORK_DIRECTION, outbound ? BYTES("egress") : BYTES("ingress"));
	if (s->all->is_unix) {
		event_set_text(e, FIELD_NETWORK_TRANSPORT, BYTES("unix"));
		event_set_text(e, FIELD_SOCKET_PATH, bytes_make(s->path, s->path_size));
		return e;
	}
	struct bytes name = asker == SIDE_CLIENT ? facts_of(s).server_name : BYTES("");
	if (name.len)
		event_set_text(e, FIELD_DESTINATION_DOMAIN, arena_copy(&e->arena, name));
	if (s->tied)
		event_set_flow(e, TRANSPORT_TCP, &s->ends[source], &s->ends[!source]);
	if (s->nested)
		event_set_number(e, FIELD_INSIDE_TUNNEL, true);
	event_set_number(e, FIELD_INSIDE_TLS, true);
	return e;
}

/* The HTTP parser assumes cleartext. */
static void correct_scheme(struct event *e)
{
	struct bytes url = event_text(e, FIELD_URL_FULL);

	if (bytes_starts(url, BYTES("http:")) &&
	    !bytes_equal(url, event_text(e, FIELD_URL_ORIGINAL))) {
		const struct bytes parts[] = { BYTES("https"), bytes_after(url, strlen("http")) };

		event_set_text(e, FIELD_URL_FULL, arena_join(&e->arena, parts, COUNT_OF(parts)));
	}
}

static void emit(struct conversation *c, struct event *e)
{
	const struct session *s = CONTAINER_OF(c, struct session, conversation);

	if (e->stage == STAGE_REQUEST && !s->all->is_unix)
		correct_scheme(e);
	e->process = s->process;
	s->all->events.emit(s->all->events.context, e);
}

/* The first request says what a TLS session is for, as it does for a connection in the clear. */
static void ask_for_watchers(struct session *s, const struct first_message *message)
{
	struct conversation *c = &s->conversation;
	struct event *e = begin_event(s, ACTION_CONNECTION, SIDE_CLIENT);

	e->stage = STAGE_INSIDE;
	event_set_text(e, FIELD_CONNECTION_STATE, BYTES("established"));
	event_set_text(e, FIELD_NETWORK_PROTOCOL, bytes_of(c->label ? c->label : "tls"));
	if (message && message->method.len) {
		const struct bytes parts[] = { message->method, BYTES(" "), message->target };

		event_set_text(e, FIELD_FIRST_REQUEST,
		               arena_join(&e->arena, parts, COUNT_OF(parts)));
	}
	emit(c, e);
	conversation_watch(c, e);
}

static void settle(struct conversation *c)
{
	ask_for_watchers(CONTAINER_OF(c, struct session, conversation), NULL);
}

static struct event *begin_message(struct conversation *c, enum event_action action,
                                   enum side asker, const struct first_message *message)
{
	struct session *s = CONTAINER_OF(c, struct session, conversation);
	struct read_socket *socket = action == ACTION_TLS ? socket_of(s) : NULL;

	if (c->awaits_watchers)
		ask_for_watchers(s, message);
	if (socket && !s->nested) {
		socket->has_carrier = true;
		socket->carrier = s->id;
	}
	return begin_event(s, action, asker);
}

/* The process chooses whom it asks here, so an answer names no flow. */
static void ignore_name(struct conversation *c, struct bytes name, const struct address *address)
{
	(void)c;
	(void)name;
	(void)address;
}

static const struct conversation_ops ops = {
	.begin = begin_message,
	.emit = emit,
	.resolved = ignore_name,
	.settle = settle,
};

static int open_sockets(struct plaintext *p, struct counters *counters)
{
	struct counter *evicted = counters_register(counters, &sockets_evicted_def, 1);

	return evicted ? lru_init(&p->sockets, PLAINTEXT_MAX_SOCKETS, evicted) : -ENOMEM;
}

static int open_for(struct plaintext **out, bool is_unix, struct event_sink events,
                    struct counters *counters)
{
	struct plaintext *p = calloc(1, sizeof(*p));

	if (!p)
		return -ENOMEM;
	p->events = events;
	p->is_unix = is_unix;
	p->counters = counters_register(counters, is_unix ? unix_counter_defs : counter_defs,
	                                COUNT_OF(counter_defs));
	if (!p->counters || table_init(&p->sessions, PLAINTEXT_MAX_SESSIONS) ||
	    (!is_unix && open_sockets(p, counters)) ||
	    conversations_init(&p->conversations, &ops, counters)) {
		plaintext_close(p);
		return -ENOMEM;
	}
	*out = p;
	return 0;
}

int plaintext_open(struct plaintext **out, struct event_sink events, struct counters *counters)
{
	return open_for(out, false, events, counters);
}

int plaintext_open_unix(struct plaintext **out, struct event_sink events, struct counters *counters)
{
	return open_for(out, true, events, counters);
}

static void free_session(struct table_node *node)
{
	struct session *s = session_of(node);

	dissect_release(&s->conversation);
	conversation_unwatch(&s->conversation);
	process_release(s->process);
	free(s);
}

void plaintext_close(struct plaintext *p)
{
	if (!p)
		return;
	table_free(&p->sessions, free_session);
	lru_free(&p->sockets);
	conversations_free(&p->conversations);
	event_free(&p->event);
	free(p);
}

void plaintext_set_flows(struct plaintext *p, struct flow_table *flows)
{
	p->flows = flows;
}

void plaintext_set_want_responses(struct plaintext *p, bool wanted)
{
	p->conversations.want_responses = wanted;
}

static void end_session(struct plaintext *p, struct session *s)
{
	struct conversation *c = &s->conversation;

	dissect_flush(c, c->client, true);
	dissect_flush(c, !c->client, true);
	if (c->backlog)
		settle(c);
	p->held -= s->held;
	table_remove(&p->sessions, &s->node);
	free_session(&s->node);
}

static void evict(struct plaintext *p, struct session *s)
{
	counter_add(&p->counters[EVICTED], 1);
	conversation_gap(&s->conversation, SIDE_CLIENT, GAP_EVICTED);
	conversation_gap(&s->conversation, SIDE_SERVER, GAP_EVICTED);
	end_session(p, s);
}

static uint64_t hash_of(const struct plaintext *p, uint64_t id)
{
	return table_hash(&p->sessions, bytes_make(&id, sizeof(id)));
}

static struct session *find_session(const struct plaintext *p, uint64_t id)
{
	for (struct table_node *n = table_find(&p->sessions, hash_of(p, id)); n;
	     n = table_find_next(n))
		if (session_of(n)->id == id)
			return session_of(n);
	return NULL;
}

static void report_connection(struct session *s, const struct plaintext_piece *piece)
{
	struct event *e = begin_event(s, ACTION_CONNECTION, SIDE_CLIENT);

	event_set_text(e, FIELD_CONNECTION_STATE,
	               piece->error ? BYTES("refused") : BYTES("established"));
	s->all->events.emit(s->all->events.context, e);
	conversation_watch(&s->conversation, e);
}

static struct session *new_session(struct plaintext *p, const struct plaintext_piece *piece)
{
	if (table_full(&p->sessions))
		evict(p, session_of(p->sessions.oldest));
	struct session *s = malloc(sizeof(*s) + piece->socket_path.len);
	if (!s) {
		counter_add(&p->counters[EVICTED], 1);
		return NULL;
	}
	*s = (struct session){
		.all = p,
		.id = piece->session,
		.last_time = piece->time,
		.process = process_hold(piece->process),
		.path_size = piece->socket_path.len,
		.conversation = { .shared = &p->conversations, .transport = TRANSPORT_TCP },
	};
	if (piece->midway)
		dissect_gap(&s->conversation, LOCAL, 0);
	table_insert(&p->sessions, &s->node, hash_of(p, s->id));
	counter_add(&p->counters[SESSIONS], 1);
	if (p->is_unix) {
		memcpy(s->path, piece->socket_path.p, s->path_size);
		s->conversation.client = LOCAL;
		s->conversation.roles_certain = true;
		report_connection(s, piece);
	} else {
		s->conversation.awaits_watchers = true;
		counter_add(&p->counters[UNTIED], !piece->tied);
	}
	return s;
}

/* What has come for the watchers is not kept waiting for a first request. */
static void count_held(struct plaintext *p, struct session *s)
{
	if (s->conversation.backlog)
		settle(&s->conversation);
	p->held -= s->held;
	s->held = dissect_held(&s->conversation);
	p->held += s->held;
}

static void shed(struct plaintext *p)
{
	for (struct table_node *n = p->sessions.oldest, *next; n && p->held > PLAINTEXT_MAX_HELD;
	     n = next) {
		next = n->newer;
		if (session_of(n)->held)
			evict(p, session_of(n));
	}
}

/* A session's watchers judge by where it leads, so another socket needs other watchers. */
static void follow_socket(struct session *s, const struct plaintext_piece *piece)
{
	struct conversation *c = &s->conversation;

	if (!piece->tied || (s->tied && endpoint_equal(&piece->local, &s->ends[LOCAL]) &&
	                     endpoint_equal(&piece->remote, &s->ends[REMOTE])))
		return;
	s->tied = true;
	s->ends[LOCAL] = piece->local;
	s->ends[REMOTE] = piece->remote;
	conversation_unwatch(c);
	c->awaits_watchers = true;

	const struct read_socket *socket = socket_of(s);
	s->nested = socket && socket->has_carrier && find_session(s->all, socket->carrier);
	enum direction direction = facts_of(s).direction;
	if (direction != DIRECTION_UNKNOWN && !c->protocol) {
		c->client = direction == DIRECTION_OUTBOUND ? LOCAL : REMOTE;
		c->roles_certain = true;
	}
}

/* It goes by offsets, so that bytes which were lost or written before the tie count too. */
static void note_written(struct session *s, uint64_t end)
{
	struct read_socket *socket = socket_of(s);

	if (!socket && s->tied)
		socket = lru_put(&s->all->sockets, bytes_make(s->ends, sizeof(s->ends)),
		                 sizeof(*socket));
	if (!socket)
		return;
	uint64_t fresh = end > s->credited ? end - s->credited : 0;

	socket->written_at = s->last_time;
	socket->explained += fresh + (1 + fresh / RECORD_SIZE_MIN) * RECORD_OVERHEAD_MAX;
	s->credited += fresh;
	if (!socket->has_carrier || socket->carrier != s->id)
		socket->writer = s->id;
}

static void settle_session(struct plaintext *p, uint64_t id)
{
	struct session *s = find_session(p, id);

	if (s && s->conversation.client == LOCAL) {
		dissect_flush(&s->conversation, LOCAL, false);
		count_held(p, s);
	}
}

void plaintext_settle(struct plaintext *p, const struct endpoint *local,
                      const struct endpoint *remote)
{
	const struct endpoint ends[] = { [LOCAL] = *local, [REMOTE] = *remote };
	const struct read_socket *found = lru_get(&p->sockets, bytes_make(ends, sizeof(ends)));

	if (!found)
		return;
	const struct read_socket socket = *found;
	settle_session(p, socket.writer);
	if (socket.has_carrier && socket.carrier != socket.writer)
		settle_session(p, socket.carrier);
}

bool plaintext_falls_short(struct plaintext *p, const struct endpoint *local,
                           const struct endpoint *remote, uint64_t sent)
{
	const struct endpoint ends[] = { [LOCAL] = *local, [REMOTE] = *remote };
	const struct read_socket *socket = lru_get(&p->sockets, bytes_make(ends, sizeof(ends)));

	return socket && sent > socket->explained + HANDSHAKE_MAX;
}

bool plaintext_reads_socket(struct plaintext *p, const struct endpoint *local,
                            const struct endpoint *remote, int64_t since)
{
	const struct endpoint ends[] = { [LOCAL] = *local, [REMOTE] = *remote };
	const struct read_socket *socket = lru_get(&p->sockets, bytes_make(ends, sizeof(ends)));

	return socket && socket->written_at >= since;
}

static void take_data(struct plaintext *p, struct session *s, const struct plaintext_piece *piece)
{
	struct conversation *c = &s->conversation;
	unsigned end = piece->kind == PLAINTEXT_WRITTEN ? LOCAL : REMOTE;

	/* A process's record is replaced when more is known of it. */
	process_hold(piece->process);
	process_release(s->process);
	s->process = piece->process;
	s->last_time = piece->time;
	s->flushed = false;
	if (!p->is_unix)
		follow_socket(s, piece);
	if (end == LOCAL && piece->data.len)
		note_written(s, piece->offset + piece->data.len);
	table_touch(&p->sessions, &s->node);
	if (piece->offset > s->offsets[end]) {
		counter_add(&p->counters[GAPS], 1);
		if (p->is_unix)
			counter_add(&p->counters[BYTES_LOST], piece->offset - s->offsets[end]);
		dissect_gap(c, end, piece->offset - s->offsets[end]);
	}
	/* What a process peeks at in a socket comes again when it reads it. */
	size_t seen =
		p->is_unix && piece->offset < s->offsets[end] ? s->offsets[end] - piece->offset : 0;
	struct bytes data = bytes_after(piece->data, seen);
	s->offsets[end] = piece->offset + seen + data.len;
	if (data.len)
		dissect_data(c, end, data, &(struct mark){ .time = piece->time });
	count_held(p, s);
	shed(p);
}

static void end_sessions_of(struct plaintext *p, const struct process *process)
{
	for (struct table_node *n = p->sessions.oldest, *next; n; n = next) {
		next = n->newer;
		if (!strcmp(session_of(n)->process->guid, process->guid))
			end_session(p, session_of(n));
	}
}

void plaintext_take(struct plaintext *p, const struct plaintext_piece *piece)
{
	if (piece->kind == PLAINTEXT_EXIT) {
		end_sessions_of(p, piece->process);
		return;
	}
	struct session *s = find_session(p, piece->session);
	if (s && (piece->kind == PLAINTEXT_END || piece->kind == PLAINTEXT_CONNECT)) {
		end_session(p, s);
		s = NULL;
	}
	if (piece->kind == PLAINTEXT_END || (!s && p->is_unix && !piece->socket_path.len) ||
	    (!s && !(s = new_session(p, piece))))
		return;
	if (piece->error)
		end_session(p, s);
	else if (piece->kind != PLAINTEXT_CONNECT)
		take_data(p, s, piece);
}

void plaintext_advance(struct plaintext *p, int64_t now)
{
	if (now < p->next_sweep && p->next_sweep - now <= SECOND)
		return;
	p->next_sweep = now + SECOND;
	for (struct table_node *n = p->sessions.oldest, *next;
	     n && now - session_of(n)->last_time > FLUSH_AFTER; n = next) {
		struct session *s = session_of(n);
		struct conversation *c = &s->conversation;

		next = n->newer;
		if (now - s->last_time > FORGET_AFTER) {
			end_session(p, s);
		} else if (!s->flushed) {
			s->flushed = true;
			dissect_flush(c, c->client, false);
			dissect_flush(c, !c->client, false);
			count_held(p, s);
		}
	}
}

void plaintext_finish(struct plaintext *p)
{
	while (p->sessions.oldest)
		end_session(p, session_of(p->sessions.oldest));
}
