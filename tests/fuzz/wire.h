/* The flow layer in front of downstream.h, fed with packets that are built around the input. */
#ifndef STRAYFLOW_TESTS_FUZZ_WIRE_H
#define STRAYFLOW_TESTS_FUZZ_WIRE_H

#include "downstream.h"
#include "support/flow_rig.h"

/* In the first byte of each piece. tests/fuzz/seeds.py has the same numbers. */
enum wire_how {
	WIRE_SERVER = 0x01,
	WIRE_OUTSIDE = 0x02, /* the second flow, which leaves the network */
	WIRE_SMALL = 0x04,   /* in segments of a few bytes */
	WIRE_LOST = 0x08,    /* sent, but not captured */
	WIRE_PAUSE = 0x10,   /* after a silence */
	WIRE_CLOSE = 0x20,
	WIRE_UDP = 0x40,
};

/* An agent, which owns each flow that has no other owner. */
struct process *wire_agent(void);

/* As downstream_begin() and downstream_end(). The limits are low, so that inputs reach them. */
struct rig *wire_begin(const char *protocol);
size_t wire_end(void);

/* Plays the pieces of the input on two flows to this port. */
size_t wire_converse(struct bytes input, const char *protocol, uint16_t port);

#endif
