/* How far each followed log was read, as the text of a file in the state folder. */
#ifndef STRAYFLOW_SOURCE_LOGS_CHECKPOINT_H
#define STRAYFLOW_SOURCE_LOGS_CHECKPOINT_H

#include "base/buffer.h"
#include "source/logs/reader.h"

/* A log is known by its first bytes, which a rename, a copy and compression all keep. */
#define CHECKPOINT_HEAD 4096

struct checkpoint {
	const char *path; /* the name that the log was found under */
	uint64_t inode, size;
	uint64_t head_len, head_hash;
	struct log_position position;
};

void checkpoint_set_head(struct checkpoint *c, struct bytes start);
/* Whether a file that starts so starts as the checkpoint's did. */
bool checkpoint_has_head(const struct checkpoint *c, struct bytes start);

void checkpoints_begin(struct buffer *text);
void checkpoints_add(struct buffer *text, const struct checkpoint *c);

/* The folder is held open, since the daemon may have lost the right to walk its path. */
struct checkpoint_file {
	int folder;
	const char *folder_path; /* for messages */
};

/* Replaces the file in one step. It waits for the disk. */
int checkpoints_write(struct checkpoint_file file, struct bytes text, struct error *error);

/* The checkpoint is borrowed. `written` is the time of the file, in seconds. */
typedef void checkpoint_visit_fn(void *context, const struct checkpoint *c, int64_t written);
/* Visits those before the first damaged line, and returns its number, or 0. */
size_t checkpoints_parse(struct bytes text, int64_t written, checkpoint_visit_fn *visit,
                         void *context);
/* The same for the file. One that is not there has none. */
int checkpoints_read(struct checkpoint_file file, checkpoint_visit_fn *visit, void *context,
                     struct error *error);

#endif
