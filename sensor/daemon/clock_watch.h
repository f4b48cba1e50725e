/* Notices when the wall clock is stepped, as by NTP or by hand. */
#ifndef STRAYFLOW_DAEMON_CLOCK_WATCH_H
#define STRAYFLOW_DAEMON_CLOCK_WATCH_H

#include "base/counters.h"
#include "kernel/clock.h"

struct clock_watch {
	struct boot_clock clock;
	struct counter *steps;
};

int clock_watch_init(struct clock_watch *w, struct counters *counters);
/* The step since the last call, which it logs and counts, or 0. It makes no system call. */
int64_t clock_watch_step(struct clock_watch *w);

#endif
