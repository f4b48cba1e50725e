#include "kernel/clock.h"

#include <time.h>

static int64_t since_boot(void)
{
	struct timespec t;

	clock_gettime(CLOCK_BOOTTIME, &t);
	return t.tv_sec * SECOND + t.tv_nsec;
}

void boot_clock_update(struct boot_clock *c)
{
	int64_t before = since_boot();
	int64_t wall = timestamp_now();

	boot_clock_observe(c, before, wall, since_boot());
}

/*
 * The readings bound the offset, loosely if the thread was preempted between them. An offset
 * within the bounds is kept. Otherwise the lower bound is taken, so that a record never seems
 * later than the packet that followed it.
 */
void boot_clock_observe(struct boot_clock *c, int64_t before, int64_t wall, int64_t after)
{
	if (c->offset < wall - after || c->offset > wall - before)
		c->offset = wall - after;
}
