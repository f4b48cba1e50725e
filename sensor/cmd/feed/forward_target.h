/* Where `forward` sends: a SIEM or any sink, behind the SIEM's interface, and in which format. */
#ifndef STRAYFLOW_CMD_FEED_FORWARD_TARGET_H
#define STRAYFLOW_CMD_FEED_FORWARD_TARGET_H

#include "cmd/feed/feed.h"
#include "output/format/stored.h"
#include "output/sink/siem.h"
#include "output/sink/sink.h"

/* Start with all zeroes. */
struct forward_target {
	const char *name;
	struct siem *siem;
	struct sink *sink;
	atomic_bool no_bar;
	const struct encoder_ops *format; /* NULL passes documents on as they are stored */
	struct encoder *encoder;
	struct stored document;
	struct buffer line;
	struct arena arena;
};

/* Whatever it returns, call forward_target_close(). */
int forward_target_open(struct forward_target *t, const struct feed_options *o,
                        const struct feed *feed, struct error *error);
void forward_target_close(struct forward_target *t);

/* Makes a record of each document. They hold until the next call. Some may be refused already. */
int forward_target_prepare(struct forward_target *t, const struct redis_batch *batch,
                           struct siem_record *records, struct error *error);
/* As siem_send(). -EPIPE if the reader of standard output has left. */
int forward_target_send(struct forward_target *t, struct siem_record *records, size_t count,
                        int64_t *retry_after, struct error *error);
/* After log rotation. Only warns. */
void forward_target_reopen(struct forward_target *t);

#endif
