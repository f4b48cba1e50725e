/* Which files a follower has open: by pattern, by checkpoint, and through rotation. */
#ifndef STRAYFLOW_SOURCE_LOGS_FOLLOW_FILES_H
#define STRAYFLOW_SOURCE_LOGS_FOLLOW_FILES_H

#include <sys/types.h>

#include "source/logs/follow_names.h"
#include "source/logs/follow_options.h"

#define MAX_FILES 512
#define MAX_NAMES 4096        /* of files that are open or refused at one time */
#define MAX_EVENT_PATHS 65536 /* of all files that have given an event */

enum {
	FILES,
	ROTATIONS,
	UNREADABLE,
	LOST,
	UNNAMED
};

/* One open file of a log. */
struct tail {
	struct checkpoint at;
	struct follow_name *name;
	const char *event_path; /* what its events name as their input; NULL before the first */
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
	struct follow_names names;
	/* Refused files for whose names there was no room: in this scan, and in the last. */
	size_t overflow, last_overflow;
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
/* Goes on in the copy of a truncated log. The next scan finds the emptied file as a new one. */
void follow_leave_truncated(struct follower *f, struct tail *t);
/* The first pattern that the path fits, or NULL. */
const char *follow_pattern_of(const struct follower *f, const char *path);
void follow_close_reader(struct tail *t);
/* The tails after it move up. */
void follow_remove_tail(struct follower *f, struct tail *t);

#endif
