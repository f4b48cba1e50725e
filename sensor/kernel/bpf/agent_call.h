/* A system call that has just returned, and the making of records about it. */
#ifndef STRAYFLOW_KERNEL_BPF_AGENT_CALL_H
#define STRAYFLOW_KERNEL_BPF_AGENT_CALL_H

#include "kernel/bpf/agent_mark.h"
#include "kernel/bpf/describe.h"

#define FILE_TYPE 0170000
#define FILE_REGULAR 0100000
#define FILE_SOCKET 0140000
#define VECTORS_MAX 1024

struct call {
	struct process_key process, agent;
	__u64 argument[4];
	__s64 result;
	__u64 kind;
};

struct user_vector {
	__u64 address, size;
};

/* A copy out of the process's memory. It lives in the draft, where the verifier does not follow it.
 */
struct copy {
	struct user_vector from;
	__u64 next_vector; /* its address, or 0 */
	__u64 left;
};

static __always_inline struct file *file_of(__u32 fd)
{
	struct fdtable *table = BPF_CORE_READ(current_task(), files, fdt);
	struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + fd);
	return file;
}

static __always_inline __u32 type_of(struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE;
}

/* The record is built at the start of the draft's text. */
static __always_inline struct agent_record *record_in(struct draft *d)
{
	return (struct agent_record *)d->text;
}

static __always_inline struct copy *copy_in(struct draft *d)
{
	return (struct copy *)(d->text + sizeof(struct agent_record) + AGENT_PIECE_MAX);
}

/*
 * The loss is told at the next call of the agent's first process, since a child may end before
 * there is room again. A socket's records show their own gaps.
 */
static __always_inline void note_loss(struct process_key process, struct process_key agent,
                                      __u32 kind)
{
	if (kind == AGENT_CONNECTED || kind >= AGENT_SENT)
		return;
	struct agent_mark *mark = agent_mark_of(&agent);
	if (mark)
		mark->loss_untold = 1;
	if ((mark = agent_mark_of(&process)))
		mark->loss_untold = 1;
}

static __always_inline struct draft *begin_record(const struct call *call,
                                                  enum agent_record_kind kind)
{
	struct draft *d = claim_draft();

	if (!d) {
		count_lost();
		note_loss(call->process, call->agent, kind);
		return NULL;
	}
	__builtin_memset(&d->record, 0, sizeof(d->record));
	__builtin_memset(record_in(d), 0, sizeof(struct agent_record));
	record_in(d)->head.kind = kind;
	record_in(d)->process = call->process;
	record_in(d)->agent = call->agent;
	d->used = sizeof(struct agent_record);
	return d;
}

static __always_inline void release_draft(struct draft *d)
{
	__sync_lock_test_and_set(&d->claimed, 0);
}

/* Sends the record with the paths and names that were added, and releases the draft. */
static __always_inline bool end_record(struct draft *d)
{
	struct agent_record *r = record_in(d);
	__u64 used = d->used;

	for (int i = 0; i < 2; i++) {
		r->path_size[i] = d->record.path_size[i];
		r->path_state[i] = d->record.path_state[i];
	}
	bool sent = used <= PROCESS_TEXT_MAX && send_record(NULL, &r->head, r->head.kind, used);
	if (!sent)
		note_loss(r->process, r->agent, r->head.kind);
	release_draft(d);
	return sent;
}

static long copy_piece(__u32 step, struct draft **context)
{
	struct agent_record *r = record_in(*context);
	struct copy *c = copy_in(*context);

	if (!c->left)
		return 1;
	if (!c->from.size) {
		if (bpf_probe_read_user(&c->from, sizeof(c->from), (void *)c->next_vector))
			return 1;
		c->next_vector += sizeof(c->from);
		return 0;
	}
	__u64 size = c->from.size < c->left ? c->from.size : c->left;
	barrier_var(size);
	if (size > AGENT_PIECE_MAX)
		size = AGENT_PIECE_MAX;
	bool copied = !bpf_probe_read_user(r + 1, size, (void *)c->from.address);
	if (!copied)
		count_lost();
	if (!copied || !send_record(NULL, &r->head, r->head.kind, sizeof(*r) + size))
		note_loss(r->process, r->agent, r->head.kind);
	r->offset += size;
	c->from.address += size;
	c->from.size -= size;
	c->left -= size;
	return 0;
}

/* Sends the record once for each piece of the data, which is at `address` or in vectors there. */
static __always_inline void send_data(struct draft *d, __u64 address, bool in_vectors, __u64 size)
{
	struct draft *context = d;

	if (size > AGENT_CALL_MAX)
		size = AGENT_CALL_MAX;
	*copy_in(d) = in_vectors ? (struct copy){ .next_vector = address, .left = size }
	                         : (struct copy){ { address, size }, .left = size };
	bpf_loop(2 * VECTORS_MAX + AGENT_CALL_MAX / AGENT_PIECE_MAX, copy_piece, &context, 0);
}

#endif
