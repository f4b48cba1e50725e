/*
 * The records that wait on disk for one destination, in a folder of their own. Each rank has its
 * own files, so giving up the least valuable records is one unlink, which works on a full disk
 * too. Reading merges the ranks by sequence number, and the file `cursor` holds the number below
 * which all is delivered.
 *
 * One thread may write (append, shed, sync) while another reads (peek, acknowledge).
 */
#ifndef STRAYFLOW_OUTPUT_SPOOL_SPOOL_H
#define STRAYFLOW_OUTPUT_SPOOL_SPOOL_H

#include "base/counters.h"
#include "base/error.h"
#include "output/spool/queue.h"

#define SPOOL_MIN_BYTES ((uint64_t)1 << 20)

struct spool_options {
	int folder;       /* the spool owns it, even if opening fails */
	const char *path; /* the folder's, for messages */
	uint64_t max_bytes;
	struct counters *counters;
};

struct spool;

/* Locks the folder (or is -EBUSY), checks every record in it, and cuts off torn tails. */
int spool_open(struct spool **out, const struct spool_options *options, struct error *error);
void spool_close(struct spool *s); /* accepts NULL */

const char *spool_path(const struct spool *s);
uint64_t spool_capacity(const struct spool *s);
/* At opening: above every number that was stored or delivered. */
uint64_t spool_first_free_sequence(const struct spool *s);
/* What is not acknowledged yet. Neither waits for the disk. */
uint64_t spool_records(const struct spool *s);
uint64_t spool_waiting_bytes(const struct spool *s);

/*
 * Stores records, whose numbers must grow. `stored` gets how many of the first outlive a kill, on
 * failure too. -ENOBUFS is the cap, and -EMSGSIZE a record that would never fit.
 */
int spool_append(struct spool *s, const struct queue_record *records, size_t count, size_t *stored);
/* Makes what is stored outlive a power cut. */
int spool_sync(struct spool *s);
/* The lowest rank that has a file, or RANK_COUNT. */
unsigned spool_lowest_rank(struct spool *s);
/*
 * Returns the lowest rank too. If that is below `below`, drops its oldest file, counted in `lost`.
 */
unsigned spool_shed(struct spool *s, unsigned below, struct record_counts *lost);

/*
 * The oldest records, valid until the next peek. Those that turn out damaged are added to `lost`.
 * It fails only for a cause that may pass, such as a lack of descriptors.
 */
int spool_peek(struct spool *s, struct queue_record records[QUEUE_MAX_BATCH], size_t *count,
               struct record_counts *lost);
/* Moves the cursor past the first `count` of what spool_peek() gave, and says what they were. */
struct record_counts spool_acknowledge(struct spool *s, size_t count);
/* A peeked record whose file was shed exists only in memory. At exit, this counts it as lost. */
void spool_forget_shed(struct spool *s, struct record_counts *lost);

#endif
