/* Copies what agents hand to libssl and get from it. It changes nothing in a process. */
#include "kernel/bpf/tls_syscalls.h"

/*
 * Once the ring is this full, only sent bytes get room, so that a download cannot crowd out a
 * request.
 */
#define ROOM_FOR_READS (TLS_RING_SIZE / 4 * 3)
#define SMALL_PIECE 512
#define MEDIUM_PIECE 4096

static __always_inline bool is_agent(const struct tls_shared *state, struct process_key *process)
{
	return bpf_map_lookup_elem(&agents, process) && in_watched_cgroup(state);
}

static __always_inline struct session_key session_key_of(const struct tls_shared *state,
                                                         void *registers)
{
	struct task_struct *task = this_task();

	return (struct session_key){ process_of(task), BPF_CORE_READ(task, self_exec_id),
		                     read_register(registers, state->machine.argument[0]) };
}

/* False if it was open already. */
static __always_inline bool open_session(struct tls_shared *state, const struct session_key *key,
                                         bool midway)
{
	struct session s;

	if (bpf_map_lookup_elem(&sessions, key))
		return false;
	__builtin_memset(&s, 0, sizeof(s));
	s.id = __sync_fetch_and_add(&state->sessions, 1);
	s.midway = midway;
	return !bpf_map_update_elem(&sessions, key, &s, BPF_NOEXIST);
}

static __always_inline struct thread *claim_thread(void)
{
	__u64 id = bpf_get_current_pid_tgid();
	struct thread *t = this_thread(), fresh;

	if (t)
		return t;
	__builtin_memset(&fresh, 0, sizeof(fresh));
	bpf_map_update_elem(&threads, &id, &fresh, BPF_ANY);
	return this_thread();
}

SEC("uprobe")
int on_call(void *registers)
{
	struct tls_shared *state = tls_shared();

	if (!state)
		return 0;
	struct session_key key = session_key_of(state, registers);
	struct thread *t = is_agent(state, &key.process) ? claim_thread() : NULL;
	if (!t)
		return 0;
	/* Two containers can share a file under two names, and then each probe fires twice. */
	bool opened = t->function && t->opens;
	t->function = bpf_get_attach_cookie(registers);
	t->key = key;
	t->buffer = read_register(registers, state->machine.argument[1]);
	t->count_at = read_register(registers, state->machine.argument[3]);
	opened |= open_session(state, &key, t->function != TLS_HANDSHAKE);
	t->opens = opened && t->function == TLS_HANDSHAKE;
	return 0;
}

struct copy {
	struct tls_record head;
	__u64 from, left;
};

/* A reservation's size must be a constant. */
static __always_inline bool send_piece(struct copy *c, __u64 size, const __u64 room)
{
	struct tls_record *r = bpf_ringbuf_reserve(&plaintext, sizeof(*r) + room, 0);

	if (!r)
		return false;
	*r = c->head;
	r->size = size;
	barrier_var(size);
	if (size > room || bpf_probe_read_user(r + 1, size, (void *)c->from)) {
		bpf_ringbuf_discard(r, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
	return true;
}

/* A step of bpf_loop(), which returns 1 to end it. */
static long copy_piece(__u32 step, struct copy *c)
{
	__u64 size = c->left < TLS_PIECE_MAX ? c->left : TLS_PIECE_MAX;

	if (c->head.kind == TLS_RECORD_READ &&
	    bpf_ringbuf_query(&plaintext, BPF_RB_AVAIL_DATA) > ROOM_FOR_READS)
		return 1;
	if (!(size <= SMALL_PIECE    ? send_piece(c, size, SMALL_PIECE)
	      : size <= MEDIUM_PIECE ? send_piece(c, size, MEDIUM_PIECE)
	                             : send_piece(c, size, TLS_PIECE_MAX)))
		return 1;
	c->from += size;
	c->head.offset += size;
	c->left -= size;
	return !c->left;
}

/* "PRI * HT", of RFC 9113, 3.4. */
static __always_inline bool is_http2_preface(__u64 address, __u64 size)
{
	__u64 start = 0;

	return size >= sizeof(start) &&
	       !bpf_probe_read_user(&start, sizeof(start), (void *)address) &&
	       start == bpf_cpu_to_be64(0x505249202a204854);
}

static __always_inline void copy_out(struct tls_shared *state, const struct thread *t, bool read,
                                     __u64 size)
{
	struct session *s = bpf_map_lookup_elem(&sessions, &t->key);

	if (!s || s->skipped)
		return;
	__u64 *offset = read ? &s->offsets[TLS_RECORD_READ] : &s->offsets[TLS_RECORD_WRITTEN];
	if (!*offset && is_http2_preface(t->buffer, size)) {
		s->skipped = true;
		__sync_fetch_and_add(&state->http2, 1);
		return;
	}
	struct copy c = { { .time = bpf_ktime_get_boot_ns(),
		            .process = t->key.process,
		            .session = s->id,
		            .offset = *offset,
		            .tuple = s->tuple,
		            .kind = read ? TLS_RECORD_READ : TLS_RECORD_WRITTEN,
		            .tied = s->tied,
		            .midway = s->midway },
		          t->buffer,
		          size };
	*offset += size;
	bpf_loop(TLS_CALL_MAX / TLS_PIECE_MAX, copy_piece, &c, 0);
	if (c.left)
		__sync_fetch_and_add(&state->lost_bytes, c.left);
}

/* Only the return tells how many bytes were taken or given. A call that failed is made again. */
SEC("uretprobe")
int on_return(void *registers)
{
	struct tls_shared *state = tls_shared();
	struct thread *t = this_thread();

	if (!state || !t || !t->function)
		return 0;
	__u32 function = t->function;
	int result = (int)read_register(registers, state->machine.result);
	__u64 size = result;

	t->function = TLS_NO_CALL;
	if (t->opens)
		expect_hello(t);
	if (function == TLS_HANDSHAKE || result <= 0)
		return 0;
	if (function == TLS_WRITE_EX || function == TLS_READ_EX)
		bpf_probe_read_user(&size, sizeof(size), (void *)t->count_at);
	if (size)
		copy_out(state, t, function == TLS_READ || function == TLS_READ_EX, size);
	return 0;
}

SEC("uprobe")
int on_free(void *registers)
{
	struct tls_shared *state = tls_shared();

	if (!state)
		return 0;
	struct session_key key = session_key_of(state, registers);
	struct session *s = bpf_map_lookup_elem(&sessions, &key);
	if (s) {
		send_empty_record(&plaintext, state, TLS_RECORD_FREED, s->id);
		bpf_map_delete_elem(&sessions, &key);
	}
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct process_key parent = process_of(this_task());
	struct process_key child = process_of((struct task_struct *)context->args[1]);
	__u32 mark = TLS_MARK_INHERITED;

	if (child.pid != parent.pid && bpf_map_lookup_elem(&agents, &parent))
		bpf_map_update_elem(&agents, &child, &mark, BPF_NOEXIST);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(void *context)
{
	struct tls_shared *state = tls_shared();
	struct task_struct *task = this_task();
	struct process_key process = process_of(task);
	__u64 thread = bpf_get_current_pid_tgid();

	if (this_thread())
		bpf_map_delete_elem(&threads, &thread);
	if (state && !BPF_CORE_READ(task, signal, live.counter) &&
	    !bpf_map_delete_elem(&agents, &process))
		send_empty_record(&plaintext, state, TLS_RECORD_EXIT, 0);
	return 0;
}

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
