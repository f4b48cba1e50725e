/* Sends records to user space, through the ring buffer or to the reader of an iterator. */
#ifndef STRAYFLOW_KERNEL_BPF_OUTPUT_H
#define STRAYFLOW_KERNEL_BPF_OUTPUT_H

#include "kernel/bpf/kernel.h"
#include "kernel/bpf/records.h"

/* A wake-up costs more than all the hooks of a connect, so the reader polls until this much waits.
 */
#define WAKE_AT (RING_SIZE / 8)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, RING_SIZE);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct shared_state);
} shared SEC(".maps");

static __always_inline struct shared_state *shared_state(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&shared, &first);
}

static __always_inline void count_lost(void)
{
	struct shared_state *state = shared_state();

	if (state)
		__sync_fetch_and_add(&state->lost, 1);
}

/* Sends to an iterator's reader or, without one, through the ring. */
static __always_inline bool send_record(struct seq_file *seq, struct record_head *head,
                                        enum record_kind kind, __u64 size)
{
	*head = (struct record_head){ bpf_ktime_get_boot_ns(), kind, size };
	if (seq) /* If it does not fit, the kernel runs the program again. */
		return bpf_seq_write(seq, head, size) == 0;

	/*
	 * Wake the reader only near WAKE_AT, or each record would pay for it while the reader lags.
	 */
	__u64 waiting = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
	bool wake = waiting < WAKE_AT && waiting + 2 * size >= WAKE_AT;
	if (!bpf_ringbuf_output(&ring, head, size, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
		return true;
	count_lost();
	return false;
}

#endif
