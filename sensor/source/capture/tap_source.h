/*
 * Joins the kernel's part of the packet path to the flow table. Without eBPF there is no reader,
 * and every function accepts NULL.
 */
#ifndef STRAYFLOW_SOURCE_CAPTURE_TAP_SOURCE_H
#define STRAYFLOW_SOURCE_CAPTURE_TAP_SOURCE_H

#include "config/config.h"
#include "flow/flow_table.h"
#include "source/capture/live.h"

/* All of it must outlive the reader. */
struct tap_source_options {
	const struct config *config;
	struct counters *counters;
	struct flow_table *net;
	struct capture_live *capture;
	capture_live_fn *deliver; /* gets the packets that pass the user's filter */
	void *context;
};

struct tap_source;

/* Needs privileges. What the kernel refuses is logged and done without, so this may be NULL. */
struct tap_source *tap_source_open(const struct tap_source_options *options);
void tap_source_close(struct tap_source *r);

/* See kernel/tap.h. */
int tap_source_fd(const struct tap_source *r);
void tap_source_poll(struct tap_source *r, int64_t until);
void tap_source_count(struct tap_source *r);

#endif
