/*
 * Reports forks, execs and exits. Every record that names a process is preceded by its description,
 * so a lost record, a new user or a move between cgroups is made good before the next record about
 * that process.
 */
#ifndef STRAYFLOW_KERNEL_BPF_PROCESS_HOOKS_H
#define STRAYFLOW_KERNEL_BPF_PROCESS_HOOKS_H

#include "kernel/bpf/agent_mark.h"
#include "kernel/bpf/describe.h"

/* What user space was last told of a process. */
struct summary {
	__u64 execs;
	__u64 cgroup;
	__u32 uid;
	__u32 pid;
	__u64 has_arguments; /* Described while it ran a hook itself, so its cgroup is watched. */
};

/* When it is full, the process that falls out is described again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 16384);
	__type(key, struct process_key);
	__type(value, struct summary);
} described SEC(".maps");

static __always_inline struct summary summarise(struct task_struct *task)
{
	return (struct summary){
		.execs = BPF_CORE_READ(task, self_exec_id),
		.cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id),
		.uid = BPF_CORE_READ(task, real_cred, euid.val),
		.pid = visible_pid(task),
		.has_arguments = task == current_task(),
	};
}

/* What user space was told of the current process, or NULL unless all of it still holds. */
static __always_inline struct summary *current_summary(const struct process_key *key)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct summary *told = bpf_map_lookup_elem(&described, key);
	bool holds = told && told->has_arguments && told->execs == task->self_exec_id &&
	             told->cgroup == task->cgroups->dfl_cgrp->kn->id &&
	             told->uid == task->real_cred->euid.val;

	return holds ? told : NULL;
}

/* Global, so that the verifier reads it once and not at each call. Such a function takes scalars.
 */
__noinline int send_process(__u64 task_address, enum record_kind kind)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct process_key key = key_of(task);
	struct summary summary = summarise(task);

	if (describe(NULL, task, kind, false))
		bpf_map_update_elem(&described, &key, &summary, BPF_ANY);
	return 0;
}

static __always_inline void announce_parent(struct task_struct *task)
{
	struct task_struct *parent = BPF_CORE_READ(task, real_parent);
	struct process_key key = key_of(parent);

	if (key.pid && !bpf_map_lookup_elem(&described, &key))
		send_process((__u64)parent, RECORD_PROCESS);
}

/* Makes sure that user space knows the current process as it is now. */
static __always_inline void ensure_described(struct task_struct *task,
                                             const struct process_key *key)
{
	if (current_summary(key))
		return;
	if (!bpf_map_lookup_elem(&described, key))
		announce_parent(task);
	send_process((__u64)task, RECORD_PROCESS);
}

SEC("tp_btf/sched_process_exec")
int on_exec(void *context)
{
	struct task_struct *task = current_task();

	if (is_watched(task)) {
		announce_parent(task);
		send_process((__u64)task, RECORD_EXEC);
	}
	return 0;
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *forker, struct task_struct *child)
{
	struct task_struct *parent = current_task();

	if (child->pid != child->tgid)
		return 0;
	struct task_record r = { .key = key_of(child), .parent = current_key() };
	if (!agent_mark_inherit(&r.parent, &r.key))
		count_lost();
	if (!is_watched(parent))
		return 0;
	r.pid = visible_pid(child);
	struct summary inherited = summarise(parent);

	inherited.pid = r.pid;
	ensure_described(parent, &r.parent);
	if (send_record(NULL, &r.head, RECORD_FORK, sizeof(r)))
		bpf_map_update_elem(&described, &r.key, &inherited, BPF_ANY);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(void *context)
{
	struct task_struct *task = current_task();

	if (BPF_CORE_READ(task, signal, live.counter)) /* other threads remain */
		return 0;
	struct task_record r = { .key = key_of(task) };
	bpf_map_delete_elem(&agent_marks, &r.key);
	if (bpf_map_delete_elem(&described, &r.key) == 0 || is_watched(task))
		send_record(NULL, &r.head, RECORD_EXIT, sizeof(r));
	return 0;
}

SEC("iter/task")
int scan_processes(struct bpf_iter__task *context)
{
	struct seq_file *seq = context->meta->seq;
	struct task_struct *task = context->task;

	if (!task || task->pid != task->tgid || !is_watched(task))
		return 0;
	struct task_struct *parent = BPF_CORE_READ(task, real_parent);
	if (!is_watched(parent) && BPF_CORE_READ(parent, tgid))
		describe(seq, parent, RECORD_PROCESS, true);
	describe(seq, BPF_CORE_READ(task, group_leader), RECORD_PROCESS, false);
	return 0;
}

#endif
