#include "enforce/hold.h"

#include <errno.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "enforce/hold_requests.h"

/* A sweep visits every TCP socket of the namespace. */
#define SWEEP_INTERVAL (100 * MILLISECOND)

enum {
	HELD,
	STOPPED,
	UNPUSHED,
	LET_GO,
	LOST
};

static const struct counter_def counter_defs[] = {
	[HELD] = { "sends_held", COUNTER_TOTAL,
	           "segments and datagrams that waited for a verdict" },
	[STOPPED] = { "sends_stopped", COUNTER_TOTAL,
	              "held segments and datagrams that never left" },
	[UNPUSHED] = { "sends_delayed", COUNTER_TOTAL,
	               "cleared segments that had to wait for TCP's timer" },
	[LET_GO] = { "sends_unjudged", COUNTER_LOSS,
	             "segments and datagrams that left with no verdict, as the sensor had "
	             "stalled" },
	[LOST] = { "held_datagrams_lost", COUNTER_LOSS,
	           "datagrams that found the buffer full, or could not be sent again" },
};

struct hold {
	struct hold_options options;
	struct counter *counters;
	uint64_t lost_in_kernel;
	int64_t cleared_until; /* the time of the last segment that was cleared */
	bool has_unreset;      /* a refused socket had no descriptor to reset it by */
	int64_t swept_at;
	const struct held_packet *judged; /* or NULL */
	bool refused;                     /* the policy has refused that one */
};

static struct endpoint endpoint_of(const uint32_t address[4], uint16_t port)
{
	return (struct endpoint){ address_v6((const uint8_t *)address), port };
}

/* The agent's end is the source, unless the agent was called. */
static bool ends_of(const struct event *e, struct hold_ends *out)
{
	bool called = event_has(e, FIELD_INITIATED) && !event_number(e, FIELD_INITIATED);
	const struct address *local =
		event_address(e, called ? FIELD_DESTINATION_IP : FIELD_SOURCE_IP);
	const struct address *remote =
		event_address(e, called ? FIELD_SOURCE_IP : FIELD_DESTINATION_IP);

	if (!local || !remote)
		return false;
	*out = (struct hold_ends){
		.local_port = event_number(e, called ? FIELD_DESTINATION_PORT : FIELD_SOURCE_PORT),
		.remote_port = event_number(e, called ? FIELD_SOURCE_PORT : FIELD_DESTINATION_PORT),
	};
	memcpy(out->local, local->bytes, sizeof(out->local));
	memcpy(out->remote, remote->bytes, sizeof(out->remote));
	return true;
}

/*
 * An event that the judged packet has not made comes from capture, and so shows what has left, or
 * from plaintext, whose ciphertext is still to be judged. Nothing more leaves on its socket.
 */
static bool stop(void *context, const struct event *e, enum refusal why)
{
	struct hold *h = context;
	const struct held_packet *judged = h->judged;
	bool is_tcp = event_text_is(e, FIELD_NETWORK_TRANSPORT, "tcp");
	bool is_plaintext = event_has(e, FIELD_INSIDE_TLS);
	struct hold_ends ends;

	(void)why;
	if (!ends_of(e, &ends))
		return false;
	/* NAT may have changed the rest of the packet's ends. */
	if (judged && !is_plaintext && judged->record->is_tcp == is_tcp &&
	    judged->record->ends.local_port == ends.local_port) {
		h->refused = true;
		return (!is_tcp || hold_hooks_refuse(h->options.hooks, &judged->record->ends,
		                                     judged->packet.time)) &&
		       !e->is_hindsight;
	}
	bool in_time = !e->is_hindsight && (e->stage == STAGE_BODY || e->time > h->cleared_until);
	return is_tcp && hold_hooks_refuse(h->options.hooks, &ends, e->time) && is_plaintext &&
	       in_time;
}

int hold_open(struct hold **out, const struct hold_options *options)
{
	struct hold *h = calloc(1, sizeof(*h));

	if (!h || !(h->counters = counters_register(options->counters, counter_defs,
	                                            COUNT_OF(counter_defs)))) {
		free(h);
		return -ENOMEM;
	}
	h->options = *options;
	policy_set_stopper(options->policy, stop, h);
	*out = h;
	return 0;
}

void hold_close(struct hold *h)
{
	if (!h)
		return;
	hold_hooks_reset_refused(h->options.hooks);
	policy_set_stopper(h->options.policy, NULL, NULL);
	free(h);
}

/* Takes the packet through the stages. Returns the flags for its socket's later packets. */
static uint32_t search(struct hold *h, const struct held_packet *held)
{
	const struct hold_options *o = &h->options;
	const struct hold_record *r = held->record;
	const struct endpoint local = endpoint_of(r->ends.local, r->ends.local_port);
	const struct endpoint remote = endpoint_of(r->ends.remote, r->ends.remote_port);
	struct held_flow flow = flow_table_held_packet(o->flows, &held->packet);
	struct bytes agent = flow.process ? o->agent_of(o->context, flow.process) : BYTES("");

	/* The address rules would not see a datagram that is sent from another socket. */
	h->refused |= !r->is_tcp && quarantine_holds(policy_quarantine(o->policy), agent);
	o->settle(o->context, &local, &remote);
	/* Otherwise these are reported once, and maybe before the agent had the credentials. */
	if (agent.len && policy_fetched_credentials(o->policy, agent)) {
		flow_table_check_held(o->flows, r->may_change);
		o->settle(o->context, &local, &remote);
	}
	if (flow.answers && !o->minds_client(o->context, &remote.address))
		return HOLD_FREE;
	return flow.is_opaque ? HOLD_OPAQUE : 0;
}

static void send_again(struct hold *h, const struct held_packet *held)
{
	const struct hold_record *r = held->record;

	for (struct bytes rest = bytes_after(held->packet.data, r->payload_at); rest.len;) {
		struct bytes one = bytes_first(rest, r->segment_size ? r->segment_size : rest.len);
		int err = hold_request_send(&r->handle, &r->ends, one);

		/* Whoever has closed the socket expects no answer, so any port will do. */
		if ((err == -EBADF || err == -ESRCH) && held->in_own_namespace)
			err = hold_send_anew(&r->ends, one);
		counter_add(&h->counters[LOST], err != 0);
		rest = bytes_after(rest, one.len);
	}
}

void hold_judge(struct hold *h, const struct held_packet *held)
{
	struct hold_hooks *hooks = h->options.hooks;
	const struct hold_record *r = held->record;

	if (r->is_received) {
		flow_table_packet(h->options.flows, &held->packet);
		return;
	}
	h->judged = held;
	h->refused = false;
	uint32_t flags = search(h, held);
	h->judged = NULL;
	counter_add(&h->counters[HELD], 1);
	if (h->refused || (r->is_tcp && hold_hooks_is_refused(hooks, &r->ends))) {
		counter_add(&h->counters[STOPPED], 1);
		if (r->is_tcp) {
			hold_hooks_refuse(hooks, &r->ends, 0);
			h->has_unreset |= hold_request_reset(&r->handle) != 0;
		}
	} else if (!r->is_tcp) {
		send_again(h, held);
	} else {
		h->cleared_until = held->packet.time;
		if (hold_hooks_clear(hooks, r, flags) || hold_request_push(&r->handle))
			counter_add(&h->counters[UNPUSHED], 1);
	}
}

void hold_show_life(struct hold *h)
{
	if (h)
		hold_hooks_show_life(h->options.hooks);
}

void hold_tend(struct hold *h)
{
	struct hold_shared state = hold_hooks_show_life(h->options.hooks);

	if (h->has_unreset && timestamp_monotonic() - h->swept_at >= SWEEP_INTERVAL) {
		hold_hooks_reset_refused(h->options.hooks);
		h->has_unreset = false;
		h->swept_at = timestamp_monotonic();
	}
	counter_set(&h->counters[LET_GO], state.let_go);
	counter_add(&h->counters[LOST], state.lost - h->lost_in_kernel);
	h->lost_in_kernel = state.lost;
}
