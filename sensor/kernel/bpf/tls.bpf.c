/* Copies what agents hand to their TLS libraries and get from them. It writes to no process. */
#include "kernel/bpf/tls_syscalls.h"

__noinline int open_caller(__u64 registers, int is_go)
{
	struct caller_key key = caller_key_of((void *)registers, is_go);
	struct caller fresh;

	__builtin_memset(&fresh, 0, sizeof(fresh));
	return (int)bpf_map_update_elem(&callers, &key, &fresh, BPF_NOEXIST);
}

static __always_inline struct caller *find_caller(void *registers, bool is_go)
{
	struct caller_key key = caller_key_of(registers, is_go);

	return bpf_map_lookup_elem(&callers, &key);
}

static __always_inline struct call *innermost(struct caller *caller)
{
	return &caller->calls[(caller->depth - 1) & (CALLS_NESTED - 1)];
}

static __always_inline __u64 argument(void *registers, bool is_go, int n)
{
	return read_register(registers, is_go ? settings.go_argument[n] : settings.argument[n]);
}

/*
 * Nothing will tell how much the library took, so all is copied now. A buffer that is the end of
 * the last one is the rest of a partial write. A write that is tried again is copied twice.
 */
static __always_inline void write_without_return(struct caller *caller, struct session *s)
{
	struct call *call = &caller->calls[0];
	bool is_rest = call->buffer > s->resume_at &&
	               call->buffer + call->size == s->resume_at + s->resume_size;

	s->resume_at = call->buffer;
	s->resume_size = call->size;
	tie_by_random(call->object, s);
	/* Without a socket, it waits for the send that shows one. */
	caller->depth = !is_rest && !s->sock;
	if (!is_rest && s->sock)
		finish_write(call->object, call->buffer, call->size);
}

__noinline int enter_call(__u64 saved, __u32 function, int is_go)
{
	void *registers = (void *)saved;
	__u64 object = argument(registers, is_go, 0), buffer = argument(registers, is_go, 1);
	__u64 stack = read_register(registers, settings.stack);
	bool returns = is_go || settings.sees_returns;

	if (!find_caller(registers, is_go))
		open_caller(saved, is_go);
	if (!find_session(object))
		open_session(object);
	struct caller *caller = find_caller(registers, is_go);
	struct session *s = find_session(object);
	if (!caller || !s)
		return 0;
	/* A longjmp or a panic leaves a call that never returns. Go moves its stacks. */
	if (!returns ||
	    (is_go ? caller->calls[0].object == object : stack >= caller->calls[0].stack))
		caller->depth = 0;
	struct call *call = innermost(caller);
	if (caller->depth >= CALLS_NESTED ||
	    (caller->depth && call->object == object && call->buffer == buffer)) {
		call->repeats++;
		return 0;
	}
	caller->depth++;
	*innermost(caller) = (struct call){
		.object = object,
		.buffer = buffer,
		.size = function == TLS_WRITE ? (__u32)argument(registers, is_go, 2)
		                              : argument(registers, is_go, 2),
		.count_at =
			read_register(registers, function == TLS_WRITE_EX2 ? settings.argument[4]
		                                                           : settings.argument[3]),
		.stack = stack,
		.function = function,
	};
	if (!returns)
		write_without_return(caller, s);
	return 0;
}

__noinline int leave_call(__u64 saved, int is_go)
{
	void *registers = (void *)saved;
	struct caller *caller = find_caller(registers, is_go);

	if (!caller || !caller->depth)
		return 0;
	struct call *call = innermost(caller);
	if (call->repeats) {
		call->repeats--;
		return 0;
	}
	int result = (int)read_register(registers, settings.result);

	caller->depth--;
	if (result <= 0)
		return 0;
	bool is_count = call->function == TLS_WRITE || call->function == TLS_READ;
	__u64 count = is_count ? result : read_user_word(call->count_at);
	if (count && is_write(call->function))
		finish_write(call->object, call->buffer, count);
	else if (count)
		finish_read(call->object, call->buffer, count);
	return 0;
}

SEC("uprobe")
int on_probe(void *registers)
{
	__u64 cookie = bpf_get_attach_cookie(registers), saved = 0;
	__u32 function = cookie & ~TLS_GO;
	int is_go = (cookie & TLS_GO) != 0;

	if (!is_watched_agent())
		return 0;
	bpf_probe_read_kernel(&saved, sizeof(saved), &registers); /* makes a scalar of it */
	if (function == TLS_RETURN)
		leave_call(saved, is_go);
	else if (function == TLS_FREE)
		close_session(argument((void *)saved, is_go, 0));
	else
		enter_call(saved, function, is_go);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct process_key process = current_key();

	if (task->signal->live.counter)
		return 0;
	/* One that was probed at the sensor's start may have made no system call since. */
	bool was_probed = !bpf_map_delete_elem(&probed, &process);
	struct code *code = bpf_map_lookup_elem(&codes, &process);

	if (was_probed || (code && code->asked)) {
		struct tls_record r = { .time = bpf_ktime_get_boot_ns(),
			                .process = process,
			                .kind = TLS_RECORD_EXIT };

		if (bpf_ringbuf_output(&plaintext, &r, sizeof(r), BPF_RB_NO_WAKEUP))
			COUNT(lost_records, 1);
		send_request(TLS_REQUEST_EXIT, 0, 0);
	}
	if (code)
		bpf_map_delete_elem(&codes, &process);
	return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
