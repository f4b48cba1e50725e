#include "flow/flow_event.h"

#include <stdlib.h>

#include "base/oom.h"
#include "flow/owner.h"

#define HOST_NAME_MAX_BYTES 255

static const char *const state_names[] = {
	[FLOW_UNANSWERED] = "unanswered",
	[FLOW_ESTABLISHED] = "established",
	[FLOW_REFUSED] = "refused",
	[FLOW_UNROUTABLE] = "unroutable",
};

static struct flow *flow_of(struct conversation *c)
{
	return CONTAINER_OF(c, struct flow, conversation);
}

static struct process *process_of(const struct flow *f)
{
	return f->process ? f->process : f->net->options.assumed;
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

static void name_server(struct flow *f, struct bytes said)
{
	struct flow_table *n = f->net;
	struct bytes name = said;

	if (!is_host_name(name))
		name = dns_cache_find(&n->names, &f->key.ends[!flow_client(f)].address, n->clock);
	if (name.len)
		f->server_name = oom_check(strndup((const char *)name.p, name.len));
}

static struct event *begin_event(struct flow *f, enum event_action action, struct mark mark,
                                 unsigned source)
{
	struct event *e = &f->net->event;
	const struct endpoint *from = &f->key.ends[source];
	enum direction direction = owner_direction(f);
	bool forward = source == flow_client(f);
	bool inbound = direction == (forward ? DIRECTION_INBOUND : DIRECTION_OUTBOUND);

	if (f->state == FLOW_UNROUTABLE && address_is_unspecified(&from->address))
		from = NULL;
	event_begin(e, action, mark.time, mark.origin);
	event_set_process(e, process_of(f), f->process ? f->attribution : ATTRIBUTION_ASSUMED);
	event_set_flow(e, f->key.transport, from, &f->key.ends[!source]);
	event_set_number(e, FIELD_INITIATED, !inbound);
	if (direction != DIRECTION_UNKNOWN)
		event_set_text(e, FIELD_NETWORK_DIRECTION,
		               inbound ? BYTES("ingress") : BYTES("egress"));
	if (forward)
		event_set_text(e, FIELD_DESTINATION_DOMAIN, bytes_of(f->server_name));
	return e;
}

static void host_emit(struct conversation *c, struct event *e)
{
	const struct flow *f = flow_of(c);
	const struct event_sink *sink = &f->net->options.events;

	e->process = process_of(f);
	sink->emit(sink->context, e);
}

static void settle(struct flow *f, const struct first_message *message)
{
	if (f->settled)
		return;
	owner_look_up(f);
	tee_settled(f);
	f->settled = true;
	f->muted = f->net->options.owned_only && !f->process;
	timer_stop(&f->unsettled);
	label_finish(&f->label);
	if (f->muted) {
		net_count(f->net, NET_FLOWS_UNWATCHED);
		return;
	}
	name_server(f, message ? message->server_name : BYTES(""));

	struct event *e = begin_event(f, ACTION_CONNECTION, f->first, flow_client(f));
	const char *label = f->conversation.label ? f->conversation.label : f->label.name;
	event_set_text(e, FIELD_CONNECTION_STATE, bytes_of(state_names[f->state]));
	event_set_text(e, FIELD_NETWORK_PROTOCOL, bytes_of(label));
	if (message && message->method.len)
		event_set_text(
			e, FIELD_FIRST_REQUEST,
			arena_join(&e->arena,
		                   (struct bytes[]){ message->method, BYTES(" "), message->target },
		                   3));
	host_emit(&f->conversation, e);
}

void flow_event_settle(struct flow *f)
{
	settle(f, NULL);
}

void flow_event_label(struct flow *f, const struct arrival *a)
{
	const struct conversation *c = &f->conversation;

	/* The client's first bytes may be the start of a message that a protocol will read. */
	if (!f->settled && a->decoded.payload.len && a->decoded.ip.len &&
	    (a->end != c->client || !c->protocol || c->unclaimed))
		label_packet(f->net->labeller, &f->label, a->decoded.ip, a->packet->time);
}

static struct event *host_begin(struct conversation *c, enum event_action action, enum side asker,
                                const struct first_message *message)
{
	struct flow *f = flow_of(c);

	settle(f, message);
	if (f->muted)
		return NULL;
	return begin_event(f, action, c->mark, asker == SIDE_CLIENT ? c->client : !c->client);
}

static void host_resolved(struct conversation *c, struct bytes name, const struct address *address)
{
	struct flow_table *n = flow_of(c)->net;

	if (dns_cache_add(&n->names, address, name, n->clock))
		net_count(n, NET_NO_MEMORY);
}

const struct conversation_host report_host = {
	.begin = host_begin,
	.emit = host_emit,
	.resolved = host_resolved,
};
