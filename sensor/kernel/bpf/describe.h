/* Describes a process while it still exists: it may be gone when user space hears of it. */
#ifndef STRAYFLOW_KERNEL_BPF_DESCRIBE_H
#define STRAYFLOW_KERNEL_BPF_DESCRIBE_H

#include "kernel/bpf/output.h"
#include "kernel/bpf/pid_namespace.h"

#define DRAFTS 32
#define MAX_PATH_STEPS 512
#define MAX_CGROUP_DEPTH 256
#define PATHS_MAX (PROCESS_TEXT_MAX - ARGUMENTS_MAX)

/*
 * Room to build a record, which is too large for the stack. A program can be preempted by another
 * on its processor, so each claims a buffer from a pool. The state of a path walk lives here too,
 * where the verifier does not follow its values.
 */
struct draft {
	__u64 claimed;
	struct dentry *dentry;
	struct mount *mount;
	struct cgroup *cgroup;
	__u32 used, limit;
	__u64 state;
	struct process_record record;
	char text[PROCESS_TEXT_MAX];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, DRAFTS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct draft));
} drafts SEC(".maps");

static __always_inline struct task_struct *current_task(void)
{
	/* 6.1 has no bpf_get_current_pid_tgid() for sockops and cgroup_skb programs. */
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline struct process_key key_of(struct task_struct *task)
{
	return (struct process_key){ BPF_CORE_READ(task, group_leader, start_boottime),
		                     (__u32)BPF_CORE_READ(task, tgid) };
}

static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

struct cgroup_search {
	struct cgroup *at;
	__u64 id;
};

static long step_to_watched(__u32 step, struct cgroup_search *search)
{
	struct cgroup *at = search->at;

	if (!at || BPF_CORE_READ(at, kn, id) == search->id)
		return 1;
	search->at = BPF_CORE_READ(at, self.parent, cgroup);
	return 0;
}

static __noinline bool is_watched(struct task_struct *task)
{
	struct shared_state *state = shared_state();

	if (!state || !state->cgroup)
		return true;
	struct cgroup_search search = { cgroup_of(task), state->cgroup };
	bpf_loop(MAX_CGROUP_DEPTH, step_to_watched, &search, 0);
	return search.at;
}

/* The pid by which the sensor knows the process, or 0 if it is outside the sensor's namespace. */
static __noinline __attribute__((unused)) __u32 visible_pid(struct task_struct *task)
{
	struct shared_state *state = shared_state();

	return state ? pid_in_namespace(task, state->pid_namespace) : 0;
}

static __always_inline struct draft *claim_draft(void)
{
	__u32 first = bpf_get_smp_processor_id();

	for (__u32 i = 0; i < DRAFTS; i++) {
		__u32 at = (first + i) % DRAFTS;
		struct draft *d = bpf_map_lookup_elem(&drafts, &at);

		if (d && !__sync_lock_test_and_set(&d->claimed, 1))
			return d;
	}
	return NULL;
}

static __always_inline bool add_name(struct draft *d, const void *name)
{
	__u64 used = d->used;

	if (used >= d->limit || used > PATHS_MAX - NAME_TEXT_MAX)
		return false;
	long size = bpf_probe_read_kernel_str(d->text + used, NAME_TEXT_MAX, name);
	if (size > 0)
		d->used += size;
	return size > 0;
}

/* The steps of bpf_loop(), which return 1 to end it. */
static long step_to_root(__u32 step, struct draft **context)
{
	struct draft *d = *context;
	struct dentry *dentry = d->dentry;
	struct mount *mount = d->mount;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		d->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		d->mount = BPF_CORE_READ(mount, mnt_parent);
		if (d->mount != mount)
			return 0;
	} else {
		if (!add_name(d, BPF_CORE_READ(dentry, d_name.name)))
			return 1;
		d->dentry = BPF_CORE_READ(dentry, d_parent);
		if (d->dentry != dentry) /* A memfd is its own parent. */
			return 0;
	}
	d->state = PATH_WHOLE;
	return 1;
}

static long step_to_root_cgroup(__u32 step, struct draft **context)
{
	struct draft *d = *context;
	struct cgroup *cgroup = d->cgroup;

	d->cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	if (d->cgroup)
		return !add_name(d, BPF_CORE_READ(cgroup, kn, name));
	d->state = PATH_WHOLE;
	return 1;
}

static __always_inline void walk(struct draft *d, enum process_path which, void *step)
{
	struct draft *context = d;
	__u32 begin = d->used;

	d->limit = begin + PATH_TEXT_MAX;
	d->state = PATH_CUT;
	bpf_loop(MAX_PATH_STEPS, step, &context, 0);
	d->record.path_size[which] = d->used - begin;
	d->record.path_state[which] = d->state;
}

static __always_inline void add_path(struct draft *d, enum process_path which, struct path *path)
{
	char *mount = (char *)BPF_CORE_READ(path, mnt);

	d->mount = (struct mount *)(mount - bpf_core_field_offset(struct mount, mnt));
	d->dentry = BPF_CORE_READ(path, dentry);
	if (d->dentry)
		walk(d, which, step_to_root);
}

static __always_inline void add_arguments(struct draft *d, struct mm_struct *mm)
{
	unsigned long start = BPF_CORE_READ(mm, arg_start);
	__u64 size = BPF_CORE_READ(mm, arg_end) - start;
	__u64 used = d->used;

	d->record.truncated = size > ARGUMENTS_MAX;
	barrier_var(size);
	if (size > ARGUMENTS_MAX)
		size = ARGUMENTS_MAX;
	if (used > PATHS_MAX || bpf_probe_read_user(d->text + used, size, (void *)start))
		return;
	d->record.arguments_size = size;
	d->used += size;
}

/* Only the current task's memory can be read, so no other has its arguments described. */
static __always_inline void fill_draft(struct draft *d, struct task_struct *task)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct file *executable = BPF_CORE_READ(mm, exe_file);
	struct fs_struct *fs = BPF_CORE_READ(task, fs);

	__builtin_memset(&d->record, 0, sizeof(d->record));
	d->record.task.key = key_of(task);
	d->record.task.parent = key_of(BPF_CORE_READ(task, real_parent));
	d->record.task.pid = visible_pid(task);
	d->record.execs = BPF_CORE_READ(task, self_exec_id);
	d->record.uid = BPF_CORE_READ(task, real_cred, euid.val);
	d->used = 0;
	add_path(d, PATH_EXECUTABLE, __builtin_preserve_access_index(&executable->f_path));
	add_path(d, PATH_DIRECTORY, __builtin_preserve_access_index(&fs->pwd));
	d->cgroup = cgroup_of(task);
	walk(d, PATH_CGROUP, step_to_root_cgroup);
	if (task == current_task())
		add_arguments(d, mm);
}

static __always_inline bool describe(struct seq_file *seq, struct task_struct *task,
                                     enum record_kind kind, bool is_unwatched)
{
	struct draft *d = claim_draft();

	if (!d) {
		count_lost();
		return false;
	}
	fill_draft(d, task);
	d->record.is_unwatched = is_unwatched;
	__u64 used = d->used;
	bool sent = used <= PROCESS_TEXT_MAX &&
	            send_record(seq, &d->record.task.head, kind, sizeof(d->record) + used);
	__sync_lock_test_and_set(&d->claimed, 0);
	return sent;
}

#endif
