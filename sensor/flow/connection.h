/*
 * A flow as its events show it. This makes the flow's one connection event, and gives the flow's
 * fields to the http, dns and tls events that follow it.
 */
#ifndef STRAYFLOW_FLOW_CONNECTION_H
#define STRAYFLOW_FLOW_CONNECTION_H

#include "flow/dns_cache.h"
#include "flow/label.h"
#include "flow/recording.h"
#include "proto/dissect.h"

/* What the connections of one table share. Set the first seven members, and zero the rest. */
struct connections {
	struct event_sink events;
	bool owned_only;    /* suppress the events of flows that have no owner */
	bool lazy_labeller; /* open it when the first flow needs it */
	struct owner_options owners;
	struct recording recording;
	struct timer_queue *unreported; /* holds each connection's `deadline` */
	struct timer_queue *encrypted;  /* and its `plaintext_due` */
	flow_table_unread_fn *unread;   /* NULL if no plaintext is expected */
	void *unread_context;
	struct conversations conversations;
	struct dns_cache names;
	struct labeller *labeller;
	struct event event; /* scratch */
};

struct connection {
	struct flow flow;
	struct owner owner;
	struct recording_flow recording;
	struct label label;
	char *server_name;          /* or NULL */
	struct timer deadline;      /* runs until the connection is reported */
	struct timer plaintext_due; /* runs from the client's first encrypted data */
	bool is_read;               /* its plaintext had come by then */
	struct connections *all;
};

/* Call connections_free() even after a failure. */
int connections_init(struct connections *all, struct counters *counters, size_t max_names,
                     struct counter *names_evicted);
void connections_free(struct connections *all);

static inline struct connection *connection_of(struct flow *f)
{
	return CONTAINER_OF(f, struct connection, flow);
}

/* `c` is all zeroes, except for its flow. */
void connection_init(struct connection *c, struct connections *all);
void connection_free(struct connection *c);

/* Makes the connection event, unless that has been done. */
void connection_report(struct connection *c);
/*
 * Makes it now if the watchers must not wait: the server has said something, which its client may
 * send on at once, or data has come after the flow's end.
 */
void connection_report_if_urgent(struct connection *c);
/* Closes the watchers of a flow that has ended. If data follows, a new event asks for others. */
void connection_end_watch(struct connection *c);
/* Tells the watchers that the flow cannot be followed, because of a cap. */
void connection_lose_track(struct connection *c, const char *cause);
/* Tells them of a gap if only its socket has shown the flow, while packets were being dropped. */
void connection_check_drops(struct connection *c);
/* An agent's encrypted data has had time to come as plaintext. If it has not, an event says so. */
void connection_check_plaintext(struct connection *c);
/* At the end, the same for one that was read: `sent` bytes must not be far more than its plaintext.
 */
void connection_check_amount(struct connection *c, uint32_t sent);
/* Makes no events for the flow from now on, not even the connection event. */
void connection_suppress(struct connection *c);
/* Until the flow is reported, lets nDPI name its protocol from a packet that we do not parse. */
void connection_label(struct connection *c, const struct flow_packet *p);

/* The memory in unfinished messages, in the watchers' backlog and in nDPI's state. */
static inline size_t connection_held(const struct connection *c)
{
	const struct conversation *conversation = &c->flow.conversation;

	return dissect_held(conversation) + conversation_held(conversation) + label_held(&c->label);
}

/* Releases that memory. A backlog makes it report the connection. More data may follow. */
void connection_release_held(struct connection *c);

#endif
