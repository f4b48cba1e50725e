/* The settings of a follower of growing logs (source/logs/follow.h). */
#ifndef STRAYFLOW_SOURCE_LOGS_FOLLOW_OPTIONS_H
#define STRAYFLOW_SOURCE_LOGS_FOLLOW_OPTIONS_H

#include "base/ytree.h"
#include "source/logs/checkpoint.h"

/* All that it points to must outlive the follower. */
struct follow_options {
	struct ytree_texts patterns;
	struct ytree_texts excluded; /* files that are never read: the outputs */
	struct checkpoint_file checkpoint_file;
	struct log_reader_options reader;
	struct event_sink events; /* their paths hold until the follower is closed */
	struct event_sink passed; /* those before a checkpoint, which an earlier run has handled */
};

#endif
