/* `health` events: one says what the sensor has lost since the last, a heartbeat that it lives. */
#ifndef STRAYFLOW_ENGINE_HEALTH_H
#define STRAYFLOW_ENGINE_HEALTH_H

#include "base/buffer.h"
#include "base/counters.h"
#include "event/event.h"

/* Start with all zeroes. */
struct health {
	struct buffer reported; /* each counter's value, by its position */
	int64_t looked_at, reported_at;
	int64_t first_beat, next_beat; /* on the monotonic clock */
	struct event event;
};

/* The event, or NULL if nothing was lost, or one was made within the last minute and this is not
 * the end. */
struct event *health_check(struct health *h, const struct counters *counters, int64_t now,
                           bool ending);
/* The event, or NULL if the interval is 0 or has not passed. It goes by the host's own clocks. */
struct event *health_heartbeat(struct health *h, const struct counters *counters, int64_t interval);
void health_free(struct health *h);

#endif
