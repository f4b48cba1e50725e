/*
 * Writes packets as pcapng with process comments, rotated under a cap. A thread of its own does
 * the writing, so the caller never waits for a disk: what does not fit is dropped and counted.
 */
#ifndef STRAYFLOW_SOURCE_CAPTURE_RECORD_H
#define STRAYFLOW_SOURCE_CAPTURE_RECORD_H

#include "base/counters.h"
#include "base/error.h"
#include "event/packet.h"

struct record_options {
	const char *path;   /* must outlive the recording */
	uint64_t max_bytes; /* of all files; a packet too large for an empty one is dropped */
	size_t queue_bytes; /* may wait for the disk; 0 for 8 MiB */
	/*
	 * Adds the agent's name to a copy of the process's facts. The texts are borrowed until the
	 * next call.
	 */
	void (*identify)(void *context, struct process *process, struct process_facts *facts);
	void *context;
	struct counters *counters;
};

struct record;

int record_open(struct record **out, const struct record_options *options, struct error *error);
/* Writes what still waits. Accepts NULL. */
void record_close(struct record *r);

/*
 * A flow's process is named once in each file. The caller keeps *named_in with the flow, at first
 * 0, and this notes there where it last named the process. The pointer may be NULL if the packet
 * has no process.
 */
void record_packet(struct record *r, const struct packet *packet, uint32_t *named_in);

#endif
