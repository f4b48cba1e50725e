/*
 * Tracks flows: packets and socket events in; connection, http, dns and tls events out. Feed both
 * inputs in order of time. Time comes only from the arguments. Not thread-safe, and no callback may
 * call back in.
 */
#ifndef STRAYFLOW_FLOW_FLOW_TABLE_H
#define STRAYFLOW_FLOW_FLOW_TABLE_H

#include "base/counters.h"
#include "base/error.h"
#include "flow/hooks.h"

#define FLOW_TABLE_DEFAULT_FLOWS 65536
#define FLOW_TABLE_DEFAULT_TOTAL_BYTES ((size_t)64 << 20)

/* 0 stands for the default. */
struct flow_limits {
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
	bool lazy_labeller;  /* start nDPI, which is slow, only when a flow needs it */
	struct flow_limits limits;
};

struct flow_table;

/* Takes a reference of its own to the assumed process. */
int flow_table_open(struct flow_table **out, const struct flow_table_options *options,
                    struct error *error);
/* Makes no events: call flow_table_finish() first. Accepts NULL. */
void flow_table_close(struct flow_table *table);

/* For when the rules have changed. It holds for the requests that follow. */
void flow_table_set_want_responses(struct flow_table *table, bool wanted);

/* Promises a socket event for each socket of a watched process, in whichever namespace. */
void flow_table_expect_socket_events(struct flow_table *table);
/* Sets the callback of a packet source that can leave flows out. NULL: there is none. */
void flow_table_set_bypass(struct flow_table *table, flow_table_bypass_fn *bypass, void *context);
/* Has each agent's connection checked on which it sends encrypted data. NULL: none is. */
void flow_table_set_unread(struct flow_table *table, flow_table_unread_fn *unread, void *context);
/* The capture has dropped packets, at some time up to this one. */
void flow_table_note_drops(struct flow_table *table, int64_t time);

/* What the packets have shown of a TCP socket. */
struct flow_facts {
	enum direction direction; /* outbound if the socket is the client's */
	struct bytes server_name; /* may be empty; holds until the table is next called */
};

/* Where namespaces share the addresses, `process` tells which flow is meant. */
struct flow_facts flow_table_facts(struct flow_table *table, const struct process *process,
                                   const struct endpoint *local, const struct endpoint *remote);

/* Both advance the time to their argument's. */
void flow_table_packet(struct flow_table *table, const struct packet *packet);
void flow_table_socket_event(struct flow_table *table, const struct socket_event *event);

struct held_flow {
	struct process *process; /* borrowed; may be NULL */
	bool answers;            /* the packet is the server's */
	bool is_opaque;          /* the flow's packets are no longer read */
};

/* Reads a packet that is `held`, and reports all that its sender has said, finished or not. */
struct held_flow flow_table_held_packet(struct flow_table *table, const struct packet *packet);
/*
 * Right after that: reports anew if the packet is encrypted and was not read as plaintext, or if
 * its bytes may change before they leave.
 */
void flow_table_check_held(struct flow_table *table, bool may_change);

/* Runs the timeouts. Call it a few times a second while no input comes; it is cheap. */
void flow_table_advance(struct flow_table *table, int64_t now);
/* The input has ended: reports what is pending, and forgets all flows. More input may follow. */
void flow_table_finish(struct flow_table *table);

#endif
