/* A progress bar on the last line of stderr. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_PROGRESS_H
#define STRAYFLOW_OUTPUT_FORMAT_PROGRESS_H

#include <stdatomic.h>

#include "base/buffer.h"

struct progress {
	bool enabled;
	int64_t started, next_draw;
	atomic_bool shown; /* if set, other writers erase the line first */
};

/* Stays off unless it is wanted and stderr is a terminal that can erase a line. */
void progress_init(struct progress *p, bool wanted, int64_t now);
void progress_update(struct progress *p, uint64_t done, uint64_t total, int64_t now);
/* Erases the bar for good. */
void progress_end(struct progress *p);
/* The bar's text, exactly `columns` wide. */
void progress_render(struct buffer *out, uint64_t done, uint64_t total, int64_t elapsed,
                     size_t columns);

#endif
