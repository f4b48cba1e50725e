#include "flow/connection.h"

#include <stdlib.h>

#include "base/oom.h"
#include "base/timestamp.h"

#define HOST_NAME_MAX_BYTES 255

static const char *const state_names[] = {
	[FLOW_UNANSWERED] = "unanswered",
	[FLOW_ESTABLISHED] = "established",
	[FLOW_REFUSED] = "refused",
	[FLOW_UNROUTABLE] = "unroutable",
};

static struct connection *of_conversation(struct conversation *conversation)
{
	return CONTAINER_OF(conversation, struct connection, flow.conversation);
}

static struct process *process_of(const struct connection *c)
{
	return c->owner.process ? c->owner.process : c->all->owners.assumed;
}

/* No top-level domain starts with a digit, and every spelling of an IPv4 address ends in one. */
static bool is_host_name(struct bytes name)
{
	size_t dot = bytes_find_last(name, '.');
	struct bytes last = dot < name.len ? bytes_after(name, dot + 1) : name;

	return name.len && name.len <= HOST_NAME_MAX_BYTES && name.p[0] != '[' &&
	       bytes_find(name, 0) == name.len && bytes_find(name, ':') == name.len &&
	       !(last.len && ascii_is_digit(last.p[0]));
}

/* Takes the name that the client stated, or else the one that DNS gave to the server's address. */
static void name_server(struct connection *c, struct bytes stated)
{
	const struct flow *f = &c->flow;
	struct bytes name = stated;

	if (!is_host_name(name))
		name = dns_cache_find(&c->all->names, &f->key.ends[flow_client(f)].address,
		                      &f->key.ends[!flow_client(f)].address, f->set->clock);
	if (name.len)
		c->server_name = oom_check(strndup((const char *)name.p, name.len));
}

static struct event *begin_event(struct connection *c, enum event_action action, struct mark mark,
                                 unsigned source)
{
	const struct flow *f = &c->flow;
	struct event *e = &c->all->event;
	const struct endpoint *from = &f->key.ends[source];
	enum direction direction = owner_direction(&c->owner, f, &c->all->owners);
	bool forward = source == flow_client(f);
	bool inbound = direction == (forward ? DIRECTION_INBOUND : DIRECTION_OUTBOUND);

	if (f->state == FLOW_UNROUTABLE && address_is_unspecified(&from->address))
		from = NULL;
	event_begin(e, action, mark.time, mark.origin);
	e->streams = true;
	event_set_process(e, process_of(c),
	                  c->owner.process ? c->owner.attribution : ATTRIBUTION_ASSUMED);
	e->listener = c->owner.listener;
	event_set_flow(e, f->key.transport, from, &f->key.ends[!source]);
	event_set_number(e, FIELD_INITIATED, !inbound);
	if (direction != DIRECTION_UNKNOWN)
		event_set_text(e, FIELD_NETWORK_DIRECTION,
		               inbound ? BYTES("ingress") : BYTES("egress"));
	if (forward)
		event_set_text(e, FIELD_DESTINATION_DOMAIN, bytes_of(c->server_name));
	return e;
}

static void emit(struct conversation *conversation, struct event *e)
{
	const struct connection *c = of_conversation(conversation);

	e->process = process_of(c);
	c->all->events.emit(c->all->events.context, e);
}

static void set_reported(struct connection *c, bool suppressed)
{
	c->flow.reported = true;
	c->flow.suppressed = suppressed;
	timer_stop(&c->deadline);
	label_finish(&c->label);
	if (suppressed)
		conversation_unwatch(&c->flow.conversation);
}

static void emit_connection(struct connection *c, struct mark mark,
                            const struct first_message *message)
{
	struct flow *f = &c->flow;
	struct event *e = begin_event(c, ACTION_CONNECTION, mark, flow_client(f));
	const char *label = f->conversation.label ? f->conversation.label : c->label.name;

	event_set_text(e, FIELD_CONNECTION_STATE, bytes_of(state_names[f->state]));
	event_set_text(e, FIELD_NETWORK_PROTOCOL, bytes_of(label));
	if (message && message->method.len) {
		const struct bytes parts[] = { message->method, BYTES(" "), message->target };

		event_set_text(e, FIELD_FIRST_REQUEST,
		               arena_join(&e->arena, parts, COUNT_OF(parts)));
	}
	emit(&f->conversation, e);
	f->conversation.minds_encrypted = c->all->unread && e->by_agent;
	conversation_watch(&f->conversation, e);
}

static void report(struct connection *c, const struct first_message *message)
{
	struct flow *f = &c->flow;

	if (f->reported) {
		/* It has gone on after what looked like its end, and needs new watchers. */
		if (f->conversation.backlog)
			emit_connection(c, f->conversation.mark, message);
		return;
	}
	owner_look_up(&c->owner, f, &c->all->owners);
	recording_before_report(&c->all->recording, &c->recording, f, &c->owner);
	set_reported(c, c->all->owned_only && !c->owner.process);
	if (f->suppressed) {
		flow_count(f->set, FLOW_UNWATCHED);
		return;
	}
	name_server(c, message ? message->server_name : BYTES(""));
	emit_connection(c, f->first, message);
}

void connection_report(struct connection *c)
{
	report(c, NULL);
}

/* nDPI can tell FTP and the mail protocols apart only by the reply to their one-line greeting. */
static bool is_greeting(struct bytes said)
{
	return bytes_find(said, '\n') + 1 == said.len &&
	       (bytes_starts(said, BYTES("220")) || bytes_starts(said, BYTES("+OK")) ||
	        bytes_starts(said, BYTES("* OK")));
}

void connection_report_if_urgent(struct connection *c)
{
	const struct conversation *conversation = &c->flow.conversation;

	if (!conversation->backlog)
		return;
	struct bytes said = buffer_bytes(&conversation->backlog->data[SIDE_SERVER]);
	if (c->flow.reported ||
	    (said.len && process_of(c) && conversation->roles_certain && !is_greeting(said)))
		report(c, NULL);
}

void connection_end_watch(struct connection *c)
{
	struct conversation *conversation = &c->flow.conversation;

	if (!conversation->watchers[SIDE_CLIENT] && !conversation->watchers[SIDE_SERVER])
		return;
	conversation_unwatch(conversation);
	conversation->awaits_watchers = true;
}

void connection_lose_track(struct connection *c, const char *cause)
{
	struct conversation *conversation = &c->flow.conversation;

	if (c->flow.closed || conversation->finished || !flow_has_packets(&c->flow))
		return;
	conversation_gap(conversation, SIDE_CLIENT, cause);
	conversation_gap(conversation, SIDE_SERVER, cause);
}

void connection_check_drops(struct connection *c)
{
	struct flow *f = &c->flow;

	if (f->reported || flow_has_packets(f) || f->state != FLOW_ESTABLISHED ||
	    !f->set->dropped_at || f->first.time > f->set->dropped_at)
		return;
	connection_report(c);
	conversation_gap(&f->conversation, SIDE_CLIENT, GAP_NOT_CAPTURED);
	conversation_gap(&f->conversation, SIDE_SERVER, GAP_NOT_CAPTURED);
}

static void check_read(struct connection *c, uint32_t sent)
{
	const struct flow *f = &c->flow;
	const struct connections *all = c->all;
	unsigned client = flow_client(f);

	connection_report(c);
	if (!all->unread || f->suppressed || !f->conversation.minds_encrypted)
		return;
	/* A flow that is older than the sensor is first seen after its plaintext. */
	int64_t since = f->first.time - (f->announced[client] ? 0 : SECOND);
	const char *cause = all->unread(all->unread_context, process_of(c), f->key.transport,
	                                &f->key.ends[client], &f->key.ends[!client], since, sent);
	c->is_read = !cause;
	if (!cause)
		return;
	struct event *e = begin_event(c, ACTION_TLS, (struct mark){ .time = f->set->now }, client);
	e->stage = STAGE_VERDICT;
	event_set_text(e, FIELD_NETWORK_PROTOCOL,
	               f->key.transport == TRANSPORT_UDP ? BYTES("quic") : BYTES("tls"));
	event_set_text(e, FIELD_TLS_UNREAD, bytes_of(cause));
	flow_count(f->set, FLOW_TLS_UNREAD);
	emit(&c->flow.conversation, e);
}

void connection_check_plaintext(struct connection *c)
{
	check_read(c, 0);
}

void connection_check_amount(struct connection *c, uint32_t sent)
{
	if (c->is_read && sent)
		check_read(c, sent);
}

void connection_suppress(struct connection *c)
{
	set_reported(c, true);
}

void connection_label(struct connection *c, const struct flow_packet *p)
{
	const struct conversation *conversation = &c->flow.conversation;

	/* The client's first bytes may be the start of a message that one of our parsers will read.
	 */
	if (c->flow.reported || !p->decoded.payload.len || !p->decoded.ip.len ||
	    (p->end == conversation->client && conversation->protocol && !conversation->unclaimed))
		return;
	if (!c->all->labeller && labeller_open(&c->all->labeller))
		flow_count(c->flow.set, FLOW_NO_MEMORY);
	else
		label_packet(c->all->labeller, &c->label, p->decoded.ip, p->packet->time);
}

/* The connection event comes before that of the flow's first message. */
static struct event *begin_message(struct conversation *conversation, enum event_action action,
                                   enum side asker, const struct first_message *message)
{
	struct connection *c = of_conversation(conversation);

	report(c, message);
	if (c->flow.suppressed)
		return NULL;
	unsigned client = conversation->client;
	return begin_event(c, action, conversation->mark, asker == SIDE_CLIENT ? client : !client);
}

static void remember_name(struct conversation *conversation, struct bytes name,
                          const struct address *address)
{
	struct connection *c = of_conversation(conversation);

	if (dns_cache_add(&c->all->names, &c->flow.key.ends[flow_client(&c->flow)].address, address,
	                  name, c->flow.set->clock))
		flow_count(c->flow.set, FLOW_NO_MEMORY);
}

static void settle(struct conversation *conversation)
{
	struct connection *c = of_conversation(conversation);

	if (c->flow.reported)
		emit_connection(c, conversation->mark, NULL);
	else if (process_of(c))
		report(c, NULL);
	else /* no stage watches a flow that has no process, so its event need not come early */
		conversation_watch(conversation, NULL);
}

static void await_plaintext(struct conversation *conversation)
{
	struct connection *c = of_conversation(conversation);

	if (c->all->unread && (conversation->minds_encrypted || !c->flow.reported))
		timer_start(&c->plaintext_due, c->all->encrypted, c->flow.set->clock);
}

static const struct conversation_ops ops = {
	.begin = begin_message,
	.emit = emit,
	.resolved = remember_name,
	.settle = settle,
	.encrypted = await_plaintext,
};

int connections_init(struct connections *all, struct counters *counters, size_t max_names,
                     struct counter *names_evicted)
{
	int err = conversations_init(&all->conversations, &ops, counters);
	if (!err)
		err = dns_cache_init(&all->names, max_names, names_evicted);
	return err || all->lazy_labeller ? err : labeller_open(&all->labeller);
}

void connections_free(struct connections *all)
{
	dns_cache_free(&all->names);
	labeller_close(all->labeller);
	conversations_free(&all->conversations);
	event_free(&all->event);
	recording_free(&all->recording);
}

void connection_init(struct connection *c, struct connections *all)
{
	c->all = all;
	c->owner = OWNER_UNKNOWN;
	c->flow.conversation.shared = &all->conversations;
	c->flow.conversation.awaits_watchers = true;
	timer_start(&c->deadline, all->unreported, c->flow.set->clock);
}

void connection_release_held(struct connection *c)
{
	if (c->flow.conversation.backlog)
		report(c, NULL);
	dissect_release(&c->flow.conversation);
	label_finish(&c->label);
}

void connection_free(struct connection *c)
{
	conversation_unwatch(&c->flow.conversation);
	connection_release_held(c);
	timer_stop(&c->deadline);
	timer_stop(&c->plaintext_due);
	recording_release(&c->all->recording, &c->recording);
	owner_release(&c->owner);
	free(c->server_name);
}
