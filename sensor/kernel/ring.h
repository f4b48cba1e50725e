/*
 * Reads an eBPF ring buffer in place. libbpf's reader consumes every record that it shows, and
 * this one can leave a record for later. The layout is that of <linux/bpf.h>.
 */
#ifndef STRAYFLOW_KERNEL_RING_H
#define STRAYFLOW_KERNEL_RING_H

#include <stdatomic.h>

#include "base/bytes.h"
#include "kernel/clock.h"

/* All zeroes is a closed one. */
struct kernel_ring {
	_Atomic unsigned long *consumer;
	_Atomic unsigned long *producer; /* on the page before the data */
	const uint8_t *data;
	size_t size, page, mapped;
};

/* `size` is the map's, and no record is longer than max_record. */
int kernel_ring_open(struct kernel_ring *r, int map_fd, size_t size, size_t max_record);
void kernel_ring_close(struct kernel_ring *r);

static inline bool kernel_ring_is_empty(const struct kernel_ring *r)
{
	return atomic_load_explicit(r->consumer, memory_order_relaxed) ==
	       atomic_load_explicit(r->producer, memory_order_acquire);
}

/* The oldest record, aligned to 8 bytes. False if there is none, or it is still being written. */
bool kernel_ring_peek(struct kernel_ring *r, struct bytes *record);
/* Gives the room of the record just peeked at back to the kernel. */
void kernel_ring_consume(struct kernel_ring *r, struct bytes record);
/*
 * The wall-clock time of the oldest record, or INT64_MAX if none is ready. Each record must start
 * with its time since boot, as 64 bits. It updates the clock, and makes no system call.
 */
int64_t kernel_ring_next_time(struct kernel_ring *r, struct boot_clock *clock);

#endif
