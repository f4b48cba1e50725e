/*
 * Reads the configuration and the rules again. A thread does that while the daemon goes on
 * observing, since compiling a large set takes longer than the kernel's buffers last.
 */
#ifndef STRAYFLOW_DAEMON_RELOAD_H
#define STRAYFLOW_DAEMON_RELOAD_H

#include "config/config.h"
#include "daemon/notify.h"

struct reload;

/* All that is passed must outlive it. */
int reload_open(struct reload **out, const struct config *config, struct pipeline *pipeline,
                struct counters *counters, struct notify *notify, struct error *error);
/* After pipeline_close(), since the pipeline borrows its settings. Accepts NULL. */
void reload_close(struct reload *r);

/* Does not block. A request during a reload is served after it. */
void reload_request(struct reload *r);
/*
 * Cheap. Ends a reload whose files are read, and logs the outcome. After a success it first calls
 * `changed`, for the sources to catch up with the rules.
 */
void reload_turn(struct reload *r, void (*changed)(void *context), void *context);

#endif
