/* Reads many inputs as one, in order of time. Ties go to the input that was named first. */
#ifndef STRAYFLOW_ENGINE_MERGE_H
#define STRAYFLOW_ENGINE_MERGE_H

#include "engine/file_source.h"

struct merge;

/* Looks at the start of every input. One that cannot be read fails the merge, and is logged. */
int merge_open(struct merge **out, struct ytree_texts paths, const struct source_target *target);
void merge_close(struct merge *m);

/* The time of the next item. False once all inputs have ended. */
bool merge_peek(struct merge *m, int64_t *time);
/* Hands on the next item. An input that breaks off ends there; the others go on. */
void merge_step(struct merge *m);
/* Has the input of the last item cut a block, as log_reader_cut() does. */
struct log_block *merge_cut(struct merge *m, bool waiting);
/* Once blocks are cut, call it before each peek. False while the next item's block is not ready. */
bool merge_refill(struct merge *m);
struct input_progress merge_progress(const struct merge *m);
/* Logs why each input that broke off did so, and returns whether one did. */
bool merge_report_failures(const struct merge *m);

#endif
