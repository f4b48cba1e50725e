/*
 * Follows agents' system calls as they return, when the kernel has resolved their names and moved
 * their data. It uses only what Linux 6.1 offers.
 */
#include "kernel/bpf/agent_sockets.h"

/* An enum call_kind for each number. */
const volatile __u8 call_kinds[SYSTEM_CALLS] SEC(".rodata.calls") = {};

static __always_inline __u64 number_of(void *registers)
{
	struct pt_regs___x86 *x86 = registers;
	struct pt_regs___arm64 *arm64 = registers;

	return bpf_core_field_exists(x86->orig_ax) ? x86->orig_ax : (__u64)arm64->syscallno;
}

static __always_inline void read_arguments(void *registers, __u64 out[4])
{
	struct pt_regs___x86 *x86 = registers;
	struct pt_regs___arm64 *arm64 = registers;

	if (bpf_core_field_exists(x86->orig_ax)) {
		out[0] = BPF_CORE_READ(x86, di);
		out[1] = BPF_CORE_READ(x86, si);
		out[2] = BPF_CORE_READ(x86, dx);
		out[3] = BPF_CORE_READ(x86, r10);
	} else { /* The registers come first, and the result has replaced the first of them. */
		bpf_probe_read_kernel(out, 4 * sizeof(*out), registers);
		out[0] = BPF_CORE_READ(arm64, orig_x0);
	}
}

static __always_inline void report(const struct call *call)
{
	__u32 fd = call->argument[0];

	if (call->kind == CALL_CONNECT) {
		report_connect(call);
		return;
	}
	if (call->result < 0)
		return;
	switch (call->kind) {
	case CALL_OPEN:
	case CALL_OPEN_AT:
		report_open(call);
		break;
	case CALL_RENAME:
	case CALL_RENAME_AT:
		report_rename(call);
		break;
	case CALL_CLOSE:
		report_close(call);
		break;
	case CALL_READ:
	case CALL_READ_VECTOR:
		if (type_of(file_of(fd)) == FILE_REGULAR)
			report_file_data(call);
		else
			report_transfer(call, fd, false);
		break;
	case CALL_RECEIVE:
	case CALL_RECEIVE_MESSAGE:
	case CALL_RECEIVE_MESSAGES:
		report_transfer(call, fd, false);
		break;
	case CALL_SPLICE:
		report_transfer(call, fd, false);
		report_transfer(call, call->argument[2], true);
		break;
	case CALL_EXEC:
		break;
	default:
		report_transfer(call, fd, true);
	}
}

/* Most calls of the host leave after one comparison, and nearly all others after one look-up. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, void *registers, long result)
{
	__u64 number = number_of(registers);

	barrier_var(number);
	if (number >= SYSTEM_CALLS)
		return 0;
	__u8 kind = call_kinds[number];
	if (kind == CALL_IGNORED)
		return 0;
	struct call call = { .process = current_key(), .result = result, .kind = kind };
	struct agent_mark *mark = agent_mark_of(&call.process);
	if (mark) {
		__u64 told = BPF_CORE_READ(current_task(), self_exec_id) + 1;

		call.agent = mark->agent;
		/* The call that marked it, or its exec, has not returned to the process yet. */
		if (mark->environment_told != told) {
			mark->environment_told = told;
			report_environment(&call);
		}
		if (mark->loss_untold) {
			mark->loss_untold = 0;
			report_loss(&call);
		}
	} else if (kind != CALL_OPEN && kind != CALL_OPEN_AT) {
		return 0;
	}
	read_arguments(registers, call.argument);
	report(&call);
	return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
