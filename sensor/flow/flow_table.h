/*
 * Packets and socket notices in; connection, http, dns and tls events out. Feed both in order of
 * time. Time comes only from the arguments. Not thread-safe, and no callback may call back in.
 */
#ifndef STRAYFLOW_FLOW_FLOW_TABLE_H
#define STRAYFLOW_FLOW_FLOW_TABLE_H

#include "base/counters.h"
#include "base/error.h"
#include "event/packet.h"

#define NET_DEFAULT_FLOWS 65536
#define NET_DEFAULT_TOTAL_BYTES ((size_t)64 << 20)

/* Who has a flow that neither a notice nor a packet's comment names; see proc_lookup(). */
typedef bool flow_table_lookup_fn(void *context, int64_t now, enum transport transport,
                                  uint64_t netns, const struct endpoint *client,
                                  const struct endpoint *server, bool roles_certain,
                                  struct socket_owner *out);

/* Which TCP flow's packets are of no use, or with a `since` of 0 are again; see tap_bypass(). */
typedef void flow_table_bypass_fn(void *context, uint64_t netns, const struct endpoint ends[2],
                                  int64_t since);

/*
 * Takes a packet to record, with its flow's process if that is known. *named_in is the recorder's
 * own note on that flow and process, at first 0; it may be NULL if there is no process.
 */
typedef void flow_table_record_fn(void *context, const struct packet *packet, uint32_t *named_in);

/* 0 stands for the default. */
struct net_limits {
	size_t flows;        /* 65,536 */
	size_t names;        /* addresses whose name DNS gave: 16,384 */
	size_t stream_bytes; /* held out of order, for one direction of a flow: 1 MiB */
	size_t total_bytes;  /* held out of order or in unfinished messages, in all: 64 MiB */
};

struct flow_table_options {
	struct event_sink events;
	struct counters *counters;
	struct process *assumed;      /* opened each flow that has no known owner; may be NULL */
	flow_table_lookup_fn *lookup; /* may be NULL */
	void *lookup_context;
	flow_table_record_fn *record; /* may be NULL */
	void *record_context;
	bool owned_only;     /* make events only for flows that have an owner */
	bool want_responses; /* false: a request is handed on only as STAGE_REQUEST */
	struct net_limits limits;
};

struct flow_table;

/* Takes a reference of its own to the assumed process. */
int flow_table_open(struct flow_table **out, const struct flow_table_options *options,
                    struct error *error);
/* Makes no events: call flow_table_finish() first. Accepts NULL. */
void flow_table_close(struct flow_table *n);

/* For when the rules have changed. It holds for the requests that follow. */
void flow_table_set_want_responses(struct flow_table *n, bool wanted);

/* Promises a notice for each socket of a watched process, in whichever namespace. */
void flow_table_expect_socket_events(struct flow_table *n);
/* For a source that can hold packets back. NULL: there is none. */
void flow_table_set_bypass(struct flow_table *n, flow_table_bypass_fn *bypass, void *context);

/* Both advance the time to their argument's. */
void flow_table_packet(struct flow_table *n, const struct packet *packet);
void flow_table_socket_event(struct flow_table *n, const struct socket_event *notice);

/* Runs the timeouts. Call it a few times a second while no input comes; it is cheap. */
void flow_table_advance(struct flow_table *n, int64_t now);
/* The input has ended: reports what is pending, and forgets all flows. More input may follow. */
void flow_table_finish(struct flow_table *n);

#endif
