#include "source/process/fallback.h"

#include <stdlib.h>

#include "source/process/holders.h"
#include "source/process/procfs.h"

struct fallback {
	struct backend_context *context;
	struct holders *holders;
	struct procfs_reader reader;
};

int fallback_open(struct fallback **out, struct backend_context *context, struct error *error)
{
	if (!netlink_has_diag(context->netlink))
		return error_set(error, -EOPNOTSUPP,
		                 "the kernel does not answer sock_diag: load the modules tcp_diag "
		                 "and udp_diag");
	struct fallback *f = calloc(1, sizeof(*f));
	if (!f)
		return error_no_memory(error);
	f->context = context;
	int err = holders_open(&f->holders, context->options.cgroup, HOLDERS_MAX, context->stats,
	                       error);
	if (err) {
		fallback_close(f);
		return err;
	}
	*out = f;
	return 0;
}

void fallback_close(struct fallback *f)
{
	if (!f)
		return;
	holders_close(f->holders);
	procfs_reader_free(&f->reader);
	free(f);
}

static bool same_facts(const struct process_facts *a, const struct process_facts *b)
{
	return a->uid == b->uid && bytes_equal(a->executable, b->executable) &&
	       bytes_equal(a->command_line, b->command_line) && bytes_equal(a->cgroup, b->cgroup);
}

/* One that has to wait for its turn is looked at when its next socket is. */
static struct process_entry *look_once(struct fallback *f, struct process_entry *e)
{
	const struct framework_sign *sign;

	if (!e || e->looked_at || !looks_take(&f->context->looks, e->process->facts.pid, &sign))
		return e;
	e = processes_mark(&f->context->processes, e, sign);
	if (e)
		e->looked_at = true;
	return e;
}

static struct process *process_of(const struct process_entry *e)
{
	return e ? e->process : NULL;
}

/*
 * Nothing tells of an exec here, so a socket's process is read anew each time, and its parent
 * whenever it has changed. Further ancestors are read once. `owner` is the socket's process, or
 * NULL if that is the one to read.
 */
static struct process_entry *read_process(struct fallback *f, uint32_t pid, unsigned generation,
                                          const struct process_facts *owner)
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
		return look_once(f, known);
	return known;
}

struct end_owner fallback_find(struct fallback *f, const struct socket_key *key)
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
		owner.process = process_of(look_once(
			f, read_process(f, holders_find(f->holders, found.inode), 0, NULL)));
	return owner;
}
