/* The daemon's live sources as one: opens those that the settings ask for, waits, and drains. */
#ifndef STRAYFLOW_DAEMON_SOURCES_H
#define STRAYFLOW_DAEMON_SOURCES_H

#include "daemon/sources/source_type.h"

struct sources;

/* Wrong usage is -EINVAL. It opens nothing. */
int sources_check(const struct config *config, struct error *error);
/* Needs privileges. The sensor is borrowed. */
int sources_open(struct sources **out, struct sensor *sensor, struct error *error);
/* After privileges are dropped. */
int sources_start(struct sources *s, struct error *error);
void sources_close(struct sources *s); /* accepts NULL */

/* Until a source or `other_fd` is readable, or a source's time has come. 1 if `other_fd` is. */
int sources_wait(struct sources *s, int other_fd, struct error *error);
/* Hands a bounded amount of what waits to the pipeline, in order of time. */
int sources_drain(struct sources *s, struct error *error);
/* Takes a struct sources. */
void sources_reloaded(void *sources);

/* The run ends: hands on what happened before now. */
void sources_finish(struct sources *s);
/* After pipeline_finish(). */
void sources_commit(struct sources *s);

#endif
