/* Captures and logs in any mix, as one series of events. */
#ifndef STRAYFLOW_ENGINE_INPUTS_H
#define STRAYFLOW_ENGINE_INPUTS_H

#include "engine/merge.h"

/* Set target.config, .counters and .events; leave the rest zero. It must not move once open. */
struct inputs {
	struct source_target target;
	struct merge *merge;
	struct buffer paths; /* of all files */
	struct arena arena;
};

/* Logs why it fails, and then returns the exit status. Close the inputs even then. */
enum exit_status inputs_open(struct inputs *in, struct ytree_texts paths, bool want_responses);
/* Reads one packet or record, and tells its time. False once all is read and reported. */
bool inputs_step(struct inputs *in, int64_t *time);
void inputs_close(struct inputs *in);

#endif
