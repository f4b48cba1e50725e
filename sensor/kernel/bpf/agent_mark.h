/*
 * Which processes belong to an agent. Every eBPF object that includes this file and calls
 * agent_maps_load() sees the same marks.
 *
 * A process is marked inside the system call that imports a framework, or by the privileged
 * process. A child has its parent's mark before it first runs. Only a process's end removes one.
 */
#ifndef STRAYFLOW_KERNEL_BPF_AGENT_MARK_H
#define STRAYFLOW_KERNEL_BPF_AGENT_MARK_H

#include "kernel/bpf/agent_records.h"
#include "kernel/bpf/kernel.h"

/* It evicts nothing, so no flood of processes unmarks one. A mark that finds no room is counted. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, AGENT_MARKS_MAX);
	__type(key, struct process_key);
	__type(value, struct agent_mark);
} agent_marks SEC(".maps");

/* The privileged process reads a file only on this map's word. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, AGENT_OPENS_MAX);
	__type(key, struct open_key);
	__type(value, struct open_facts);
} agent_opens SEC(".maps");

/* The packages whose import marks a process, as the privileged process has them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PACKAGES_MAX);
	__type(key, __u64);
	__type(value, __u8);
} agent_packages SEC(".maps");

/* It reads memory without a helper, and so suits hooks that every process runs. */
static __always_inline struct process_key current_key(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (struct process_key){ task->group_leader->start_boottime, (__u32)task->tgid };
}

/* NULL if the process belongs to no agent. */
static __always_inline struct agent_mark *agent_mark_of(const struct process_key *process)
{
	return bpf_map_lookup_elem(&agent_marks, process);
}

/* Leaves word that outlasts the process: its files may be asked for after it has gone. */
static __always_inline void agent_vouch_for(const struct process_key *process)
{
	struct open_key key = { .opener = *process };
	struct open_facts none = {};

	if (!bpf_map_lookup_elem(&agent_opens, &key))
		bpf_map_update_elem(&agent_opens, &key, &none, BPF_ANY);
}

/* Makes the process an agent, unless it belongs to one. These two are false if the map is full. */
static __always_inline bool agent_mark_new(const struct process_key *process)
{
	struct agent_mark mark = { .agent = *process };

	agent_vouch_for(process);
	return !bpf_map_update_elem(&agent_marks, process, &mark, BPF_NOEXIST) ||
	       agent_mark_of(process);
}

static __always_inline bool agent_mark_inherit(const struct process_key *parent,
                                               const struct process_key *child)
{
	struct agent_mark *mark = agent_mark_of(parent);

	return !mark || !bpf_map_update_elem(&agent_marks, child, mark, BPF_ANY);
}

#endif
