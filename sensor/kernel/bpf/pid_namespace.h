/* A process has a pid in its own namespace, and in each above that. */
#ifndef STRAYFLOW_KERNEL_BPF_PID_NAMESPACE_H
#define STRAYFLOW_KERNEL_BPF_PID_NAMESPACE_H

#include "kernel/bpf/kernel.h"

#define MAX_PID_LEVELS 33

/* 0 if the process is outside the namespace that has this inode. */
static __always_inline __u32 pid_in_namespace(struct task_struct *task, __u64 inode)
{
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);
	char *numbers = (char *)pid + bpf_core_field_offset(struct pid, numbers);

	for (__u32 level = 0; level < MAX_PID_LEVELS && level <= deepest; level++) {
		struct upid *number = (void *)(numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == inode)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

#endif
