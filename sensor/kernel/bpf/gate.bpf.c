/* The address rules of --enforce block. Nothing here touches a process that has no agent's mark. */
#include "kernel/bpf/gate_inet.h"
#include "kernel/bpf/gate_unix.h"

#define AF_PACKET 17
#define AF_XDP 44
#define SIGKILL 9

const volatile struct gate_calls calls SEC(".rodata.calls") = {};

static __always_inline struct sock *socket_at(__u32 fd)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct file *file = NULL;

	if (fd >= BPF_CORE_READ(task, files, fdt, max_fds))
		return NULL;
	bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(task, files, fdt, fd) + fd);
	struct socket *socket = BPF_CORE_READ(file, private_data);
	return BPF_CORE_READ(socket, sk);
}

/*
 * No cgroup hook sees a packet socket, or where a socket's path leads. So a process that has got
 * round the rules in one of these ways is ended before the call returns to it.
 */
__noinline int follow_call(__s64 number, __u64 fd, __s64 result)
{
	struct process_key *agent = current_agent();
	__u64 thread = bpf_get_current_task();

	if (!agent)
		return 0;
	bool was_trusted = number == calls.connect && !bpf_map_delete_elem(&on_trust, &thread);
	if (result < 0 || (number == calls.connect && !was_trusted))
		return 0;
	struct sock *sk = socket_at(number == calls.socket ? result : fd);
	__u32 family = BPF_CORE_READ(sk, __sk_common.skc_family);

	if (family == AF_PACKET || family == AF_XDP) {
		bpf_send_signal(SIGKILL);
		report_raw(agent);
	} else if (family == AF_UNIX && number == calls.bind) {
		note_bound(agent, sk);
	} else if (family == AF_UNIX && was_trusted && is_served_by_other(sk, agent) &&
	           came_by_link(agent, sk)) {
		bpf_send_signal(SIGKILL);
	}
	return 0;
}

/* Every system call of the host comes through here, and most leave after three comparisons. */
SEC("tp_btf/sys_exit")
int BPF_PROG(gate_return, void *registers, long result)
{
	struct pt_regs___x86 *x86 = registers;
	struct pt_regs___arm64 *arm = registers;
	bool is_x86 = bpf_core_field_exists(x86->orig_ax);
	__s64 number = is_x86 ? (__s32)x86->orig_ax : arm->syscallno;

	if (number == calls.socket || number == calls.bind || number == calls.connect)
		follow_call(number, is_x86 ? x86->di : arm->orig_x0, result);
	return 0;
}

/*
 * A listener that several processes share is nobody's, unless they are one agent. So the quarantine
 * of one worker leaves the others their clients. An agent's key is that of its first process.
 */
static __always_inline void note_listener(const struct held_socket *key,
                                          const struct process_key *user)
{
	struct process_key *holder = bpf_map_lookup_elem(&held, key), nobody = {};

	bpf_map_update_elem(&held, key, holder && !is_same(holder, user) ? &nobody : user, BPF_ANY);
}

/* Finds the sockets that agents had before they were marked. */
SEC("iter/task_file")
int gate_scan(struct bpf_iter__task_file *context)
{
	struct task_struct *task = context->task;
	struct file *file = context->file;
	struct socket *socket = task && file ? bpf_sock_from_file(file) : NULL;

	if (!socket)
		return 0;
	struct process_key process = { task->group_leader->start_boottime, (__u32)task->tgid };
	struct agent_mark *mark = agent_mark_of(&process);
	struct sock *sk = BPF_CORE_READ(socket, sk);

	if (!sk)
		return 0;
	struct held_socket key = held_key(sk);
	bool is_unix = BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX;

	if (mark)
		process = mark->agent;
	if (!is_unix && BPF_CORE_READ(sk, __sk_common.skc_state) == BPF_TCP_LISTEN)
		note_listener(&key, &process);
	else if (mark && is_unix)
		note_bound(&process, sk);
	else if (mark)
		bpf_map_update_elem(&held, &key, &process, BPF_ANY);
	return 0;
}

SEC("iter/task")
int gate_members(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task || task->pid != task->tgid)
		return 0;
	struct gate_member member = { { task->start_boottime, (__u32)task->tgid } };
	struct agent_mark *mark = agent_mark_of(&member.process);

	if (mark) {
		member.agent = mark->agent;
		bpf_seq_write(context->meta->seq, &member, sizeof(member));
	}
	return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
