/* Reads logs as they grow, through rotation, and tells how far it has come. */
#ifndef STRAYFLOW_SOURCE_LOGS_FOLLOW_H
#define STRAYFLOW_SOURCE_LOGS_FOLLOW_H

#include "base/buffer.h"
#include "source/logs/follow_options.h"

struct follower;

/* Goes on from the checkpoints. Trouble with one file is logged and counted, and ends nothing. */
int follower_open(struct follower **out, const struct follow_options *options, struct error *error);
/* Accepts NULL. */
void follower_close(struct follower *f);

/* Reads a bounded batch, and never waits. True if more may be there already. */
bool follower_read(struct follower *f);
/* Whether it follows, or waits for, more than one log. A log's rotated files do not count. */
bool follower_has_several(const struct follower *f);
/* Replaces the text with the checkpoints of all that was emitted so far. */
void follower_checkpoints(const struct follower *f, struct buffer *text);

#endif
