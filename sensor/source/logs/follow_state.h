/* What the two halves of a follower share: follow_files.c finds the files, follow.c reads them. */
#ifndef STRAYFLOW_SOURCE_LOGS_FOLLOW_STATE_H
#define STRAYFLOW_SOURCE_LOGS_FOLLOW_STATE_H

#include <sys/types.h>

#include "source/logs/follow.h"

#define MAX_FILES 512

enum {
	FILES,
	ROTATIONS,
	UNREADABLE,
	LOST
};

/* Events borrow their path, so names stay when their files go. */
struct name {
	struct name *next;
	struct log_history history;
	bool refused; /* that was said, and it has not been opened since */
	char path[];
};

struct tail {
	struct checkpoint at;
	struct name *name;
	dev_t device;
	int fd;
	struct input *input; /* both NULL until the format is known */
	struct log_reader *reader;
	int64_t last_active;
	bool named;      /* a pattern leads to it */
	bool compressed; /* so it does not grow */
	bool has_more, ending, failed, format_reported;
};

struct follower {
	struct follow_options options;
	struct counter *counters;
	struct name *names;
	struct tail tails[MAX_FILES]; /* of those with one path, the oldest is first */
	size_t count;
	int64_t next_scan;
};

/* Finds the files of the saved checkpoints, and those that were rotated since. */
void follow_resume(struct follower *f);
/* Adds the files that the patterns lead to, and notes those that they no longer do. */
void follow_scan(struct follower *f);
/* Notes the file's size and first bytes. False if they show that it was truncated. */
bool follow_look_at(struct tail *t);
/* The copy takes the log's place. The next scan finds the emptied file as a new one. */
void follow_leave_truncated(struct follower *f, struct tail *t);
void follow_close_reader(struct tail *t);
/* The tails after it move up. */
void follow_remove_tail(struct follower *f, struct tail *t);

#endif
