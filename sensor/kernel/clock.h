/* The kernel stamps records with the time since boot, and packets with the wall clock. */
#ifndef STRAYFLOW_KERNEL_CLOCK_H
#define STRAYFLOW_KERNEL_CLOCK_H

#include "base/timestamp.h"

/* All zeroes is one that has not been set. */
struct boot_clock {
	int64_t offset; /* the wall clock at boot: it moves only when that clock is stepped */
};

/* Follows a step of the wall clock. It makes no system call. */
void boot_clock_update(struct boot_clock *c);
/* The same, from a reading of the wall clock between two of the time since boot. */
void boot_clock_observe(struct boot_clock *c, int64_t before, int64_t wall, int64_t after);

static inline int64_t boot_clock_to_wall(const struct boot_clock *c, uint64_t since_boot)
{
	return (int64_t)since_boot + c->offset;
}

#endif
