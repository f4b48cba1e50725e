#include "source/process/procfs_backend.h"

#include <stdlib.h>

#include "source/process/fd_scan.h"
#include "source/process/procfs.h"

struct procfs_backend {
	struct backend_context *context;
	struct fd_scan *fd_scan;
	struct procfs_reader reader;
};

int procfs_backend_open(struct procfs_backend **out, struct backend_context *context,
                        struct error *error)
{
	if (!netlink_has_diag(context->netlink))
		return error_set(error, -EOPNOTSUPP,
		                 "the kernel does not answer sock_diag: load the modules tcp_diag "
		                 "and udp_diag");
	struct procfs_backend *f = calloc(1, sizeof(*f));
	if (!f)
		return error_no_memory(error);
	f->context = context;
	int err = fd_scan_open(&f->fd_scan, context->options.cgroup, FD_SCAN_CACHE_MAX,
	                       context->stats, error);
	if (err) {
		procfs_backend_close(f);
		return err;
	}
	*out = f;
	return 0;
}

void procfs_backend_close(struct procfs_backend *f)
{
	if (!f)
		return;
	fd_scan_close(f->fd_scan);
	procfs_reader_free(&f->reader);
	free(f);
}

static bool same_facts(const struct process_facts *a, const struct process_facts *b)
{
	return a->uid == b->uid && bytes_equal(a->executable, b->executable) &&
	       bytes_equal(a->command_line, b->command_line) && bytes_equal(a->cgroup, b->cgroup);
}

/* Scans a process's memory once. If scans are out of time, its next socket brings another try. */
static struct process_entry *scan_memory_once(struct procfs_backend *f, struct process_entry *e)
{
	const struct framework_indicator *indicator;

	if (!e || e->memory_scanned ||
	    !memory_scan_process(&f->context->memory_scan, e->process->facts.pid, &indicator))
		return e;
	e = processes_set_framework(&f->context->processes, e, indicator);
	if (e)
		e->memory_scanned = true;
	return e;
}

static struct process *process_of(const struct process_entry *e)
{
	return e ? e->process : NULL;
}

/*
 * procfs reports no exec, so a socket's process is read anew each time, and its parent whenever it
 * has changed. Further ancestors are read once. `owner` is the socket's process when an ancestor is
 * being read, and otherwise NULL.
 */
static struct process_entry *read_process(struct procfs_backend *f, uint32_t pid,
                                          unsigned generation, const struct process_facts *owner)
{
	struct processes *processes = &f->context->processes;
	struct process_facts facts = { 0 };
	struct procfs_stat stat;

	if (!pid || generation > PROCESS_MAX_DEPTH || !procfs_read_stat(&f->reader, pid, &stat))
		return NULL;
	struct process_key key = { stat.start, pid };
	struct process_entry *known = processes_find(processes, &key);
	if (known && generation > 1)
		return known;
	procfs_read_facts(&f->reader, pid, &facts);
	/* One that is exiting has lost its arguments, and what was read before is better. */
	if (known && (!facts.command_line.len || same_facts(&facts, &known->process->facts)))
		return known;

	facts.parent = known ? known->process->facts.parent : NULL;
	if (!facts.parent)
		facts.parent = process_of(
			read_process(f, stat.parent, generation + 1, owner ? owner : &facts));
	boot_clock_update(&processes->clock);
	known = processes_put(processes, &key, facts, 0);
	/* An agent may leave all sockets to its children. One in the owner's cgroup is watched. */
	if (owner && (!f->context->options.cgroup || bytes_equal(facts.cgroup, owner->cgroup)))
		return scan_memory_once(f, known);
	return known;
}

struct end_owner procfs_backend_find(struct procfs_backend *f, const struct socket_key *key)
{
	struct netlink *netlink = f->context->netlink;
	struct end_owner owner = { 0 };
	struct diag_socket found, listener;

	if (key->netns != NETNS_HOST ||
	    !netlink_find_socket(netlink, key->transport, &key->local, &key->remote, &found) ||
	    (address_is_unspecified(&found.local.address) &&
	     !netlink_is_local(netlink, &key->local.address)))
		return owner;
	if (key->transport == TRANSPORT_TCP) {
		owner.direction = DIRECTION_INBOUND;
		if (!found.listening &&
		    !netlink_find_socket(netlink, TRANSPORT_TCP, &key->local, NULL, &listener))
			owner.direction = DIRECTION_UNKNOWN; /* its listener may have closed */
		else if (!found.listening && !found.inode)
			found = listener;
	}
	arena_reset(&f->reader.arena);
	if (found.inode)
		owner.process = process_of(scan_memory_once(
			f, read_process(f, fd_scan_find(f->fd_scan, found.inode), 0, NULL)));
	return owner;
}
