#include "daemon/clock_watch.h"

#include <errno.h>
#include <stdlib.h>

#include "base/log.h"

/* Events are out of order by this much anyway. */
#define SMALLEST_STEP (5 * SECOND)

static const struct counter_def steps_def = { "clock_steps", COUNTER_TOTAL,
	                                      "steps of the wall clock by more than 5 s" };

int clock_watch_init(struct clock_watch *w, struct counters *counters)
{
	*w = (struct clock_watch){ .steps = counters_register(counters, &steps_def, 1) };
	boot_clock_update(&w->clock);
	return w->steps ? 0 : -ENOMEM;
}

int64_t clock_watch_step(struct clock_watch *w)
{
	int64_t before = w->clock.offset;

	boot_clock_update(&w->clock);
	int64_t step = w->clock.offset - before;
	if (llabs(step) <= SMALLEST_STEP)
		return 0;
	counter_add(w->steps, 1);
	log_warning("the clock was set %s by %lld s", step < 0 ? "back" : "forward",
	            (llabs(step) + SECOND / 2) / SECOND);
	return step;
}
