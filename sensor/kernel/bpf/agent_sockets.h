/*
 * Reports what agents say to servers on Unix sockets, and hear from them. A socket is judged anew
 * at each call, so one that was inherited, or is older than the sensor, is read too.
 */
#ifndef STRAYFLOW_KERNEL_BPF_AGENT_SOCKETS_H
#define STRAYFLOW_KERNEL_BPF_AGENT_SOCKETS_H

#include "kernel/bpf/agent_files.h"

#define AF_UNIX 1
#define MSG_PEEK 2
#define FAMILY_SIZE 2         /* what precedes the name in struct sockaddr_un */
#define MESSAGE_VECTORS_AT 16 /* msg_iov in struct msghdr */

struct stream {
	__u64 offsets[2]; /* sent, and received */
};

/* By the socket's inode. One that falls out of the full map is announced again. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, struct stream);
} streams SEC(".maps");

struct descriptor {
	struct process_key process;
	__u64 fd;
};

/* The inode behind each descriptor in use, which is no longer known when close() returns. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct descriptor);
	__type(value, __u64);
} descriptors SEC(".maps");

static __always_inline struct unix_sock *unix_socket_of(struct file *file)
{
	if (!bpf_core_type_exists(struct unix_sock) || type_of(file) != FILE_SOCKET)
		return NULL;
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sk = BPF_CORE_READ(socket, sk);
	return BPF_CORE_READ(sk, __sk_common.skc_family) == AF_UNIX ? (void *)sk : NULL;
}

/* A client's peer credentials are those of the process that called listen(). */
static __always_inline bool is_served_by(struct unix_sock *client, const struct process_key *agent)
{
	char *link = (char *)BPF_CORE_READ((struct sock *)client, sk_peer_pid, tasks[0].first);

	if (!link)
		return false;
	struct process_key server =
		key_of((void *)(link - bpf_core_field_offset(struct task_struct, pid_links)));
	struct agent_mark *mark = agent_mark_of(&server);
	return mark && mark->agent.pid == agent->pid && mark->agent.start == agent->start;
}

/*
 * The other end, if that is a server's and not the agent's own. The ends of a socketpair have no
 * address, and a socket that was accepted shares its address with the listener.
 */
static __always_inline struct unix_sock *server_of(struct unix_sock *own, const struct call *call)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(own, peer);

	if (!BPF_CORE_READ(peer, addr) || BPF_CORE_READ(own, addr, refcnt.refs.counter) > 1 ||
	    is_served_by(own, &call->agent))
		return NULL;
	return peer;
}

static __always_inline void add_socket_name(struct agent_record *r, struct unix_sock *server)
{
	char *address = (char *)BPF_CORE_READ(server, addr);
	__u64 size = BPF_CORE_READ((struct unix_address *)address, len) - FAMILY_SIZE;

	barrier_var(size);
	if (size > SOCKET_NAME_MAX)
		size = SOCKET_NAME_MAX;
	r->socket_name_size = size;
	bpf_probe_read_kernel(r->socket_name, size,
	                      address + bpf_core_field_offset(struct unix_address, name) +
	                              FAMILY_SIZE);
}

__noinline int announce_server(const struct call *call, __u64 inode, __u64 server_address)
{
	struct unix_sock *server = (void *)server_address;
	struct draft *d = call ? begin_record(call, AGENT_CONNECTED) : NULL;
	struct stream fresh = {};

	if (!d)
		return 0;
	bpf_map_update_elem(&streams, &inode, &fresh, BPF_ANY);
	record_in(d)->inode = inode;
	add_socket_name(record_in(d), server);
	add_path(d, 0, __builtin_preserve_access_index(&server->path));
	end_record(d);
	return 0;
}

static __always_inline void note_descriptor(const struct call *call, __u32 fd, __u64 inode)
{
	struct descriptor key = { call->process, fd };

	bpf_map_update_elem(&descriptors, &key, &inode, BPF_ANY);
}

/* There is no server to ask, so the name is the one that was tried. */
static __always_inline void report_failure(const struct call *call, __u64 inode)
{
	struct draft *d = begin_record(call, AGENT_CONNECTED);
	__u64 size = (__u32)call->argument[2] - (__u64)FAMILY_SIZE;

	if (!d)
		return;
	struct agent_record *r = record_in(d);
	barrier_var(size);
	if (size <= SOCKET_NAME_MAX &&
	    !bpf_probe_read_user(r->socket_name, size, (char *)call->argument[1] + FAMILY_SIZE))
		r->socket_name_size = size;
	r->inode = inode;
	r->error = -call->result;
	add_folder(d, 1, AT_FDCWD);
	end_record(d);
}

__noinline int report_connect(const struct call *call)
{
	if (!call)
		return 0;
	struct file *file = file_of(call->argument[0]);
	struct unix_sock *own = unix_socket_of(file);
	if (!own)
		return 0;
	__u64 inode = BPF_CORE_READ(file, f_inode, i_ino);
	struct unix_sock *server = server_of(own, call);
	if (call->result < 0) {
		report_failure(call, inode);
	} else if (server) {
		note_descriptor(call, call->argument[0], inode);
		announce_server(call, inode, (__u64)server);
	}
	return 0;
}

/* Tells how far both directions got, so that a loss at the very end is known too. */
__noinline int report_close(const struct call *call)
{
	if (!call)
		return 0;
	struct descriptor key = { call->process, (__u32)call->argument[0] };
	__u64 *inode = bpf_map_lookup_elem(&descriptors, &key);
	struct stream *stream = inode ? bpf_map_lookup_elem(&streams, inode) : NULL;
	struct draft *d = stream ? begin_record(call, AGENT_CLOSED) : NULL;

	if (!d)
		return 0;
	record_in(d)->inode = *inode;
	record_in(d)->offset = stream->offsets[0];
	record_in(d)->total = stream->offsets[1];
	bpf_map_delete_elem(&streams, inode);
	bpf_map_delete_elem(&descriptors, &key);
	end_record(d);
	return 0;
}

/* Where the call's data is, or 0 if it cannot be copied. */
static __always_inline __u64 data_of(const struct call *call, bool *in_vectors)
{
	__u64 kind = call->kind, address = call->argument[1];
	bool in_message = kind == CALL_RECEIVE_MESSAGE || kind == CALL_SEND_MESSAGE;

	*in_vectors = in_message || kind == CALL_READ_VECTOR || kind == CALL_WRITE_VECTOR;
	if (in_message)
		bpf_probe_read_user(&address, sizeof(address),
		                    (char *)address + MESSAGE_VECTORS_AT);
	return *in_vectors || kind == CALL_READ || kind == CALL_RECEIVE || kind == CALL_WRITE
	               ? address
	               : 0;
}

static __always_inline bool only_peeks(const struct call *call)
{
	return (call->kind == CALL_RECEIVE && call->argument[3] & MSG_PEEK) ||
	       (call->kind == CALL_RECEIVE_MESSAGE && call->argument[2] & MSG_PEEK);
}

__noinline int report_transfer(const struct call *call, __u32 fd, int sends)
{
	struct file *file = file_of(fd);
	struct unix_sock *own = unix_socket_of(file);
	struct unix_sock *server = call && own ? server_of(own, call) : NULL;

	if (!call || !server || call->result <= 0)
		return 0;
	__u64 inode = BPF_CORE_READ(file, f_inode, i_ino);
	if (!bpf_map_lookup_elem(&streams, &inode))
		announce_server(call, inode, (__u64)server);
	note_descriptor(call, fd, inode);
	struct stream *stream = bpf_map_lookup_elem(&streams, &inode);
	if (!stream)
		return 0;
	__u64 offset = __sync_fetch_and_add(sends ? &stream->offsets[0] : &stream->offsets[1],
	                                    only_peeks(call) ? 0 : call->result);
	struct draft *d = begin_record(call, sends ? AGENT_SENT : AGENT_RECEIVED);
	if (!d)
		return 0;
	struct agent_record *r = record_in(d);
	bool in_vectors;
	__u64 address = data_of(call, &in_vectors);

	r->inode = inode;
	r->offset = offset;
	add_socket_name(r, server);
	if (address)
		send_data(d, address, in_vectors, call->result);
	if (r->offset == offset + call->result) {
		release_draft(d);
		return 0;
	}
	r->offset = offset + call->result;
	end_record(d);
	return 0;
}

#endif
