/* Writes the file of checkpoints on a thread of its own, so that the disk never stalls capture. */
#ifndef STRAYFLOW_SOURCE_LOGS_CHECKPOINT_WRITER_H
#define STRAYFLOW_SOURCE_LOGS_CHECKPOINT_WRITER_H

#include "source/logs/checkpoint.h"

struct checkpoint_writer;

/* Writes `first` before it returns. A full disk is only warned of, as is any later failure. */
int checkpoint_writer_open(struct checkpoint_writer **out, struct checkpoint_file file,
                           struct bytes first, struct error *error);
/* Copies the text, in place of one that still waits. Does not block. */
void checkpoint_writer_put(struct checkpoint_writer *w, struct bytes text);
/* Waits for the last text to be written. Accepts NULL. */
void checkpoint_writer_close(struct checkpoint_writer *w);

#endif
