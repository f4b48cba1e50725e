#include "kernel/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUSY_TRIES 100000

int kernel_ring_open(struct kernel_ring *r, int map_fd, size_t size, size_t max_record)
{
	r->page = (size_t)sysconf(_SC_PAGESIZE);
	r->size = size;
	/*
	 * The kernel repeats the data after its end, so that a record which wraps is in one piece.
	 * Mapping more of that than one record would count twice as resident memory.
	 */
	r->mapped = r->page + size + max_record + BPF_RINGBUF_HDR_SZ;

	void *consumer = mmap(NULL, r->page, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	if (consumer == MAP_FAILED)
		return -errno;
	r->consumer = consumer;
	void *producer = mmap(NULL, r->mapped, PROT_READ, MAP_SHARED, map_fd, (off_t)r->page);
	if (producer == MAP_FAILED)
		return -errno;
	r->producer = producer;
	r->data = (const uint8_t *)producer + r->page;
	return 0;
}

void kernel_ring_close(struct kernel_ring *r)
{
	if (r->consumer)
		munmap((void *)r->consumer, r->page);
	if (r->producer)
		munmap((void *)r->producer, r->mapped);
	*r = (struct kernel_ring){ 0 };
}

bool kernel_ring_peek(struct kernel_ring *r, struct bytes *record)
{
	while (!kernel_ring_is_empty(r)) {
		size_t at = atomic_load_explicit(r->consumer, memory_order_relaxed) & (r->size - 1);
		uint32_t header = __atomic_load_n((const uint32_t *)(const void *)(r->data + at),
		                                  __ATOMIC_ACQUIRE);

		if (header & BPF_RINGBUF_BUSY_BIT)
			return false;
		*record = bytes_make(r->data + at + BPF_RINGBUF_HDR_SZ,
		                     header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT);
		if (!(header & BPF_RINGBUF_DISCARD_BIT))
			return true;
		kernel_ring_consume(r, *record);
	}
	return false;
}

void kernel_ring_consume(struct kernel_ring *r, struct bytes record)
{
	unsigned long at = atomic_load_explicit(r->consumer, memory_order_relaxed);

	at += (BPF_RINGBUF_HDR_SZ + record.len + 7) & ~(size_t)7;
	atomic_store_explicit(r->consumer, at, memory_order_release);
}

int64_t kernel_ring_next_time(struct kernel_ring *r, struct boot_clock *clock)
{
	struct bytes record;
	uint64_t since_boot;

	/* A record that is still being written hides finished ones, and takes microseconds. */
	for (int tries = 0; !kernel_ring_peek(r, &record); tries++)
		if (tries == BUSY_TRIES || kernel_ring_is_empty(r))
			return INT64_MAX;
	memcpy(&since_boot, record.p, sizeof(since_boot));
	boot_clock_update(clock);
	return boot_clock_to_wall(clock, since_boot);
}
