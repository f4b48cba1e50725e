/* `run --record`: joins the flow table's packets and what is known of agents to the recording. */
#ifndef STRAYFLOW_DAEMON_RECORDER_H
#define STRAYFLOW_DAEMON_RECORDER_H

#include "config/config.h"
#include "flow/flow_table.h"

struct recorder;

/* Leaves *out as it is unless the settings ask for a recording. */
int recorder_open(struct recorder **out, const struct sensor_settings *settings,
                  struct pipeline *pipeline, struct counters *counters, struct error *error);
/* Writes what still waits. Accepts NULL. */
void recorder_close(struct recorder *r);

/* Its context is the recorder. */
flow_table_record_fn recorder_take;

#endif
