/* Which documents `tail` shows. */
#ifndef STRAYFLOW_CMD_FEED_TAIL_FILTER_H
#define STRAYFLOW_CMD_FEED_TAIL_FILTER_H

#include "config/feed_options.h"
#include "output/format/stored.h"

/* -EINVAL for a --where that cannot be read. */
int tail_filter_check(const struct feed_options *o, struct error *error);
/* Whether it can hide anything. */
bool tail_filter_is_set(const struct feed_options *o);
/* `started` is what --since counts back from. */
bool tail_filter_passes(const struct feed_options *o, const struct stored *document,
                        int64_t started);

#endif
