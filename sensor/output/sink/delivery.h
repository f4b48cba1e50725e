/* One destination: its queue, its spool, its sink, and the threads that move records along. */
#ifndef STRAYFLOW_OUTPUT_SINK_DELIVERY_H
#define STRAYFLOW_OUTPUT_SINK_DELIVERY_H

#include "output/sink/sink.h"
#include "output/spool/spool.h"

struct delivery;

/* Sets the options' cancel_fd itself. */
int delivery_open(struct delivery **out, struct sink_options options, size_t queue_bytes,
                  struct error *error);
void delivery_close(struct delivery *d); /* accepts NULL */
const struct sink *delivery_sink(const struct delivery *d);
/* Before the first record. Only from now on is the destination spoken to. */
int delivery_start(struct delivery *d, struct error *error);
/* Before the first record. Takes over the spool, even if it fails. */
int delivery_use_spool(struct delivery *d, struct spool *spool, struct error *error);

/* Copies the record. One that could not be made is passed with a NULL `p`, and counted as lost. */
void delivery_add(struct delivery *d, struct bytes record, unsigned rank);
void delivery_flush(struct delivery *d);
/* Has the sink reopened before any record that is added later is sent. Does not block. */
void delivery_reopen(struct delivery *d);
/* True once it takes no more records: its reader left, or it failed a replay. */
bool delivery_ended(const struct delivery *d);

/* Says that no more records will come. */
void delivery_drain(struct delivery *d);
/* After delivery_drain(): waits, ends the thread, and fails if records were left in memory. */
int delivery_finish(struct delivery *d, struct error *error);

/* A record is safe once it is accepted, synced to the spool, or given up and counted. */
struct delivery_status {
	size_t unsafe_bytes;
	uint64_t safe_count; /* of the records added, this many of the first are safe */
	bool crowded;        /* inputs should pause, or records may be dropped */
	bool stalled;        /* it has accepted nothing for some seconds, though asked to */
	bool reader_left;
};

struct delivery_status delivery_status(struct delivery *d);

#endif
