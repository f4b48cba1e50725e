/* Follows a TCP connection by its flags and sequence numbers, and reassembles its streams. */
#ifndef STRAYFLOW_FLOW_TCP_H
#define STRAYFLOW_FLOW_TCP_H

#include "flow/bypass.h"
#include "flow/connection.h"
#include "flow/stream.h"

struct tcp_options {
	size_t max_stream_bytes; /* held out of order, for one direction */
	struct bypass_hook bypass;
};

/* One flow's. Start with all zeroes. Arrays are indexed by the end that sends. */
struct tcp_flow {
	struct stream streams[2];
	bool ended[2];       /* its FIN has been reached */
	bool untunnelled[2]; /* has sent a segment outside any tunnel */
	struct bypass bypass;
};

/* How far a segment lies from the flow's sequence numbers: to choose among flows with one key. */
uint32_t tcp_distance(const struct tcp_flow *t, const struct flow_packet *p);
/* Whether the segment opens another connection on the flow's ports. */
bool tcp_starts_anew(const struct tcp_flow *t, const struct flow *f, const struct flow_packet *p);

/*
 * Whether a segment came through a tunnel although its sender is also seen outside. Any process
 * can wrap a made-up segment in a datagram to an overlay's port. That must not restart or advance
 * a stream whose real segments are captured, and a true copy adds nothing to those.
 */
static inline bool tcp_is_tunnelled_copy(const struct tcp_flow *t, const struct flow *f,
                                         const struct flow_packet *p)
{
	return p->decoded.tunnelled && t->untunnelled[p->end] && !f->closed;
}

/* Learns from a SYN or a SYN-ACK which end is the client. */
void tcp_note_roles(struct flow *f, const struct flow_packet *p);
void tcp_segment(struct tcp_flow *t, struct connection *c, const struct flow_packet *p,
                 const struct tcp_options *options);

/* The end's next bytes will not come before a verdict on those so far: reports them all. */
void tcp_settle(struct tcp_flow *t, struct connection *c, unsigned end);
/* The flow's reordering timer has run out. */
void tcp_on_reordering_over(struct tcp_flow *t, struct connection *c);
/* The flow has had no packet for a while. */
void tcp_on_silence(struct tcp_flow *t, struct connection *c);
/* Reports what lies behind gaps and what is unfinished, and releases it. The flow lives on. */
void tcp_drain(struct tcp_flow *t, struct connection *c);
/* Asks the packet source for the flow's segments again. */
void tcp_end_bypass(struct tcp_flow *t, const struct flow *f, const struct tcp_options *options);

/* The bytes that an end had sent before its last captured segment, or 0 if that is not known. */
static inline uint32_t tcp_sent(const struct tcp_flow *t, unsigned end)
{
	const struct stream *s = &t->streams[end];

	return s->has_syn && seq_minus(s->next, s->start) > 0 ? s->next - s->start : 0;
}

/* The memory in segments that wait for earlier ones. */
static inline size_t tcp_held(const struct tcp_flow *t)
{
	return (size_t)t->streams[0].held_bytes + t->streams[1].held_bytes;
}

/* Releases that memory, and reports nothing. */
void tcp_release(struct tcp_flow *t);

#endif
