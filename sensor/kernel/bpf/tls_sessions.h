/*
 * Copies a session's plaintext, and ties the session to its socket. The functions that are not
 * static are global so that the verifier reads each once; they take scalars, and name a session of
 * the current process by the address of its object.
 *
 * A library that uses its socket itself shows it by a system call inside the probed call. One that
 * works on memory, as under asyncio or Node, is matched by the random of its hello, which it keeps.
 * If that went out before the probes, the size of its next record tells.
 */
#ifndef STRAYFLOW_KERNEL_BPF_TLS_SESSIONS_H
#define STRAYFLOW_KERNEL_BPF_TLS_SESSIONS_H

#include "kernel/bpf/sock.h"
#include "kernel/bpf/tls_state.h"

/* Answers leave room for requests, and requests for the records that tell of a loss. */
#define ROOM_FOR_READS (TLS_RING_SIZE / 2)
#define ROOM_FOR_WRITES (TLS_RING_SIZE - (256 << 10))
#define SMALL_PIECE 512
#define MEDIUM_PIECE 4096
#define PIECES_MAX (1 << 20)
#define OUTSIDE_ANSWER_MAX (256 << 10)
#define REQUEST_MIN 32 /* a shorter write is flow control of HTTP/2, or a ping */
#define SIZE_HINT_LIFE 1000000000ULL

/* RFC 8446, 5.1 and 4.1.2. */
#define RECORD_CHANGE_CIPHER 20
#define RECORD_HANDSHAKE 22
#define RECORD_DATA 23
#define RECORD_PLAINTEXT_MAX 16384
#define HELLO_RANDOM_AT 11

struct record_start {
	__u8 type, major, minor, length[2], message;
};

static __always_inline struct record_start read_record_start(__u64 address)
{
	struct record_start r;

	bpf_probe_read_user(&r, sizeof(r), (void *)address); /* a failure leaves zeroes */
	if (r.major != 3)
		r.type = 0;
	return r;
}

/* A client's or a server's. */
static __always_inline bool is_hello(const struct record_start *r)
{
	return r->type == RECORD_HANDSHAKE && (r->message == 1 || r->message == 2);
}

/* An IPv6 socket holds an IPv4 peer, and its own address towards one, in the mapped form. */
static __always_inline void read_tuple(struct sock *sk, struct socket_tuple *t)
{
	t->netns = netns_of(sk);
	t->protocol = IPPROTO_TCP;
	t->local_port = BPF_CORE_READ(sk, __sk_common.skc_num);
	t->remote_port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
	if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr) &&
	    BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET6) {
		bpf_core_read(t->local, sizeof(t->local), &sk->__sk_common.skc_v6_rcv_saddr);
		bpf_core_read(t->remote, sizeof(t->remote), &sk->__sk_common.skc_v6_daddr);
		return;
	}
	map_v4(t->local, BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr));
	map_v4(t->remote, BPF_CORE_READ(sk, __sk_common.skc_daddr));
}

/* The kernel uses a closed socket's memory again. */
static __always_inline bool has_ports(struct sock *sk, const struct socket_tuple *t)
{
	return t->local_port == BPF_CORE_READ(sk, __sk_common.skc_num) &&
	       t->remote_port == bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
}

static __always_inline struct hint *find_hint(enum hint_kind kind, __u64 value)
{
	struct hint_key key = { current_key(), kind, value };

	return bpf_map_lookup_elem(&hints, &key);
}

static __always_inline void put_hint(enum hint_kind kind, __u64 value, const struct hint *hint)
{
	struct hint_key key = { current_key(), kind, value };

	bpf_map_update_elem(&hints, &key, hint, BPF_ANY);
}

static __always_inline void drop_hint(enum hint_kind kind, __u64 value)
{
	struct hint_key key = { current_key(), kind, value };

	bpf_map_delete_elem(&hints, &key);
}

static __always_inline struct hint *find_socket_hint(__u64 sock)
{
	struct hint *hint = find_hint(HINT_SOCKET, sock);

	return hint && has_ports((struct sock *)sock, &hint->tuple) ? hint : NULL;
}

/* `hello` is the address of a hello that goes out on the socket, or 0. */
__noinline int remember_socket(__u64 sock, __u64 hello)
{
	struct hint hint = { .sock = sock, .has_hello = hello != 0 };
	__u64 random = hello ? read_user_word(hello + HELLO_RANDOM_AT) : 0;

	read_tuple((struct sock *)sock, &hint.tuple);
	put_hint(HINT_SOCKET, sock, &hint);
	if (random)
		put_hint(HINT_RANDOM, random, &hint);
	return 0;
}

static __always_inline struct session *find_session(__u64 object)
{
	struct session_key key = { current_key(), current_execs(), object };

	return bpf_map_lookup_elem(&sessions, &key);
}

__noinline int open_session(__u64 object)
{
	struct session_key key = { current_key(), current_execs(), object };
	struct session s;

	__builtin_memset(&s, 0, sizeof(s));
	s.id = next_serial();
	s.midway = true;
	return (int)bpf_map_update_elem(&sessions, &key, &s, BPF_NOEXIST);
}

static __always_inline void describe(struct tls_record *r, const struct session *s, __u8 kind,
                                     __u64 offset)
{
	*r = (struct tls_record){ .time = bpf_ktime_get_boot_ns(),
		                  .process = current_key(),
		                  .session = s->id,
		                  .offset = offset,
		                  .tuple = s->tuple,
		                  .kind = kind,
		                  .tied = s->sock != 0,
		                  .midway = s->midway,
		                  .awaits_tie = s->awaits_tie };
}

/* Sends a record without plaintext. */
__noinline int send_note(__u64 object, int kind, __u64 offset)
{
	struct session *s = find_session(object);
	struct tls_record *r = s ? bpf_ringbuf_reserve(&plaintext, sizeof(*r), 0) : NULL;

	if (r) {
		describe(r, s, kind, offset);
		bpf_ringbuf_submit(r, BPF_RB_NO_WAKEUP);
	} else if (s) {
		COUNT(lost_records, 1);
	}
	return 0;
}

__noinline int close_session(__u64 object)
{
	struct session_key key = { current_key(), current_execs(), object };

	send_note(object, TLS_RECORD_FREED, 0);
	return (int)bpf_map_delete_elem(&sessions, &key);
}

/* An object that moves to another socket has been used again, and so is a new session. */
__noinline int tie_to_socket(__u64 object, __u64 sock)
{
	struct session *s = find_session(object);

	if (!s || (s->sock == sock && has_ports((struct sock *)sock, &s->tuple)))
		return 0;
	if (s->sock) {
		close_session(object);
		open_session(object);
		if (!(s = find_session(object)))
			return 0;
	}
	struct hint *hint = find_socket_hint(sock);

	s->sock = sock;
	s->midway = !hint || !hint->has_hello;
	read_tuple((struct sock *)sock, &s->tuple);
	if (!hint)
		remember_socket(sock, 0);
	if (s->awaits_tie) {
		s->awaits_tie = false;
		send_note(object, TLS_RECORD_TIED, 0);
	}
	return 0;
}

/* Seeks the random of a hello in some words of the process's memory. */
__noinline int search_random(__u64 object, __u64 from, __u64 words)
{
	struct session *s = find_session(object);

	for (__u32 i = 0; s && !s->sock && i < 64 && i < words; i++) {
		__u64 word = read_user_word(from + i * sizeof(word));
		struct hint *hint = find_hint(HINT_RANDOM, word);

		if (hint) {
			s->sock = hint->sock;
			s->tuple = hint->tuple;
			s->midway = false;
			drop_hint(HINT_RANDOM, word);
			break;
		}
	}
	return 0;
}

/*
 * Layouts change with each release, so these are only the regions to search: a wrong one finds
 * nothing. BoringSSL and OpenSSL 1.1 keep the randoms behind a pointer, OpenSSL 3 in the object.
 */
static __always_inline void tie_by_random(__u64 object, struct session *s)
{
	if (s->sock || s->searched)
		return;
	s->searched = true;
	search_random(object, read_user_word(object + 0x30), 12);
	search_random(object, read_user_word(object + 0xa8) + 0x98, 8);
	search_random(object, object + 0xa0, 56);
}

/* Of two sessions that wait with the same size, neither is tied this time. */
__noinline int await_send(__u64 object, __u64 size)
{
	__u64 first = size < RECORD_PLAINTEXT_MAX ? size : RECORD_PLAINTEXT_MAX;
	struct hint fresh = { .time = bpf_ktime_get_boot_ns(), .object = object, .waiting = 1 };
	struct hint *hint = find_hint(HINT_SIZE, first);

	if (!hint || fresh.time - hint->time > SIZE_HINT_LIFE) {
		put_hint(HINT_SIZE, first, &fresh);
	} else if (hint->object != object) {
		hint->object = 0;
		hint->waiting++;
	}
	return 0;
}

/* A record is longer than its plaintext by 17 bytes in TLS 1.3; in 1.2, by 24 or 16. */
__noinline int tie_by_size(__u64 sock, __u64 length)
{
	const __u8 overheads[] = { 17, 24, 16 };

	if (find_socket_hint(sock))
		return 0;
#pragma unroll
	for (int i = 0; i < sizeof(overheads); i++) {
		struct hint *hint = find_hint(HINT_SIZE, length - overheads[i]);

		if (!hint || bpf_ktime_get_boot_ns() - hint->time > SIZE_HINT_LIFE)
			continue;
		__u64 object = hint->object;
		struct session *s = find_session(object);

		if (!--hint->waiting)
			drop_hint(HINT_SIZE, length - overheads[i]);
		if (s && !s->sock)
			tie_to_socket(object, sock);
		break;
	}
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

	if (bpf_ringbuf_query(&plaintext, BPF_RB_AVAIL_DATA) >
	    (c->head.kind == TLS_RECORD_READ ? ROOM_FOR_READS : ROOM_FOR_WRITES))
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

/* 1 if not all was copied. */
__noinline int copy_out(__u64 object, int kind, __u64 offset, __u64 from, __u64 size)
{
	struct session *s = find_session(object);
	struct copy c = { .from = from, .left = size };

	if (!s)
		return 0;
	describe(&c.head, s, kind, offset);
	bpf_loop(PIECES_MAX, copy_piece, &c, 0);
	if (!c.left)
		return 0;
	COUNT(lost_bytes, c.left);
	return 1;
}

/* Copies a write's buffer up to `end`, but for what an earlier try or send has had copied. */
static __always_inline void copy_written(__u64 object, struct session *s, __u64 buffer, __u64 end)
{
	__u64 offset = s->copied, done = offset - s->written;

	if (end <= done)
		return;
	s->copied = s->written + end;
	if (end >= REQUEST_MIN)
		s->answer_start = s->read;
	if (s->written < 4096) {
		/* Through an HTTPS proxy, this is the hello of the session inside. */
		struct record_start start = read_record_start(buffer);

		if (s->sock && is_hello(&start))
			remember_socket(s->sock, buffer);
	}
	if (copy_out(object, TLS_RECORD_WRITTEN, offset, buffer + done, end - done))
		send_note(object, TLS_RECORD_WRITTEN, s->copied);
}

/* The library has taken this much of a write's buffer. */
__noinline int finish_write(__u64 object, __u64 buffer, __u64 count)
{
	struct session *s = find_session(object);

	if (!s)
		return 0;
	tie_by_random(object, s);
	if (!s->sock) {
		s->awaits_tie = true;
		await_send(object, count);
	}
	copy_written(object, s, buffer, count);
	s->written += count;
	s->sending = false;
	return 0;
}

/*
 * A write is about to send ciphertext, which will take TCP from one sequence number to another.
 * The plaintext that this can hold is copied first, and no more: a library may take only part of a
 * buffer, and its caller may then offer other bytes in place of the rest.
 */
__noinline int copy_before_send(__u64 object, __u64 buffer, __u64 size, __u32 from, __u32 to)
{
	struct session *s = find_session(object);

	if (!s)
		return 0;
	if (!s->sending)
		s->first_sequence = from;
	s->sending = true;
	__u64 end = (__u32)(to - s->first_sequence);

	/* With TLS in the kernel, the send is the plaintext itself. */
	if (end > RECORD_PLAINTEXT_MAX && end != size) {
		__u64 records = end / RECORD_PLAINTEXT_MAX, whole = records * RECORD_PLAINTEXT_MAX;

		if (end - whole <= records * 32) /* only the whole records' headers and tags */
			end = whole;
	}
	copy_written(object, s, buffer, end < size ? end : size);
	return 0;
}

/* The tracker has no use for a long answer from outside, and the sensor knows what is outside. */
__noinline int finish_read(__u64 object, __u64 buffer, __u64 count)
{
	struct session *s = find_session(object);

	if (!s)
		return 0;
	__u64 offset = s->read, id = s->id, answered = offset - s->answer_start;

	tie_by_random(object, s);
	s->read += count;
	if (answered >= OUTSIDE_ANSWER_MAX && bpf_map_lookup_elem(&outside, &id)) {
		COUNT(skipped_bytes, count);
		return 0;
	}
	if (answered >= OUTSIDE_ANSWER_MAX / 4 && s->sock && !s->asked) {
		struct tls_record *r = bpf_ringbuf_reserve(&questions, sizeof(*r), 0);

		if (r) {
			s->asked = true;
			describe(r, s, TLS_RECORD_READ, offset);
			bpf_ringbuf_submit(r, BPF_RB_FORCE_WAKEUP);
		}
	}
	copy_out(object, TLS_RECORD_READ, offset, buffer, count);
	return 0;
}

#endif
