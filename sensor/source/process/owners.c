#include "source/process/owners.h"

#define SCAN_ONE_IN 100

struct socket_key owners_key(const struct owners *o, const struct socket_tuple *tuple)
{
	return (struct socket_key){
		.netns = tuple->netns == o->own_netns ? NETNS_HOST : tuple->netns,
		.local = { address_v6((const uint8_t *)tuple->local), tuple->local_port },
		.remote = { address_v6((const uint8_t *)tuple->remote), tuple->remote_port },
		.transport = (enum transport)tuple->protocol,
	};
}

struct process *owners_process(struct owners *o, const struct socket_record *r)
{
	struct process_entry *e = processes_find(&o->context->processes, &r->owner);

	if (!e) {
		counter_add(&o->context->stats[PROC_STAT_PROCESSES_UNKNOWN], 1);
		hooks_forget(o->hooks, &r->owner);
		e = lineage_recover(&o->lineage, &r->owner, r->pid);
	}
	return e ? e->process : NULL;
}

static enum direction direction_of(const struct socket_record *r)
{
	bool serves = r->flags & SOCKET_SERVES;

	if (r->tuple.protocol == TRANSPORT_TCP)
		return serves ? DIRECTION_INBOUND : DIRECTION_OUTBOUND;
	return r->head.kind == RECORD_DATAGRAM && !serves ? DIRECTION_OUTBOUND : DIRECTION_UNKNOWN;
}

struct socket_entry *owners_add(struct owners *o, const struct socket_record *r, int64_t time,
                                const struct process_key *owner, struct process *process)
{
	struct socket_key key = owners_key(o, &r->tuple);
	struct socket_entry *e =
		sockets_put(&o->sockets, &key, (struct socket_id){ r->cookie, r->inode });

	if (!e)
		return NULL;
	socket_set_owner(e, owner, process);
	e->direction = direction_of(r);
	e->v6_only = r->flags & SOCKET_V6_ONLY && !address_is_v4(&key.local.address);
	e->seen = time;
	e->expires = 0;
	return e;
}

/* Brings the entry's process up to date. False if it has exited. */
static bool refresh(struct owners *o, struct socket_entry *e)
{
	const struct process_entry *owner = processes_find(&o->context->processes, &e->owner);

	if (owner)
		socket_set_owner(e, &owner->key, owner->process);
	return owner && !owner->dead;
}

static int scan_processes(struct owners *o)
{
	struct buffer records = { 0 };
	int err = hooks_scan(o->hooks, SCAN_PROCESSES, &records);

	lineage_adopt(&o->lineage, buffer_bytes(&records));
	buffer_free(&records);
	return err;
}

/* Of the holders of one socket, a known one that still runs keeps it; else the oldest gets it. */
static void apply_found(struct owners *o, const struct socket_record *r)
{
	struct socket_key key = owners_key(o, &r->tuple);
	struct socket_id id = { r->cookie, r->inode };
	struct socket_entry *e = sockets_get(&o->sockets, &key, id);
	bool is_elder =
		e && e->seen == o->scanned && !e->announced && r->owner.start < e->owner.start;

	if (e && refresh(o, e) && !is_elder) {
		sockets_put(&o->sockets, &key, id);
		e->seen = o->scanned;
		e->expires = 0;
		return;
	}
	struct process *process = owners_process(o, r);
	if (process)
		owners_add(o, r, o->scanned, &r->owner, process);
}

static int scan(struct owners *o, bool processes_too)
{
	struct buffer records = { 0 };
	struct socket_record r;

	counter_add(&o->context->stats[PROC_STAT_SCANS], 1);
	o->scanned = timestamp_now();
	int err = hooks_scan(o->hooks, SCAN_SOCKETS, &records);
	if (!err && processes_too)
		err = scan_processes(o);
	for (size_t at = 0; at + sizeof(r) <= records.len; at += sizeof(r)) {
		memcpy(&r, records.p + at, sizeof(r));
		if (!processes_too && !processes_find(&o->context->processes, &r.owner)) {
			processes_too = true; /* it was moved into the watched cgroup */
			scan_processes(o);
		}
		apply_found(o, &r);
	}
	buffer_free(&records);
	if (!err)
		sockets_close_unseen(&o->sockets, o->scanned);
	return err;
}

/* Scans, unless the last scan began after the time in question or scans have had their share. */
static bool rescan(struct owners *o, int64_t since)
{
	int64_t began = timestamp_monotonic();

	if (since < o->scanned && o->scanned <= timestamp_now())
		return false;
	if (!budget_allows(&o->budget, began)) {
		counter_add(&o->context->stats[PROC_STAT_SCANS_SKIPPED], 1);
		return false;
	}
	o->stale = false;
	if (scan(o, false))
		counter_add(&o->context->stats[PROC_STAT_FAILURES], 1);
	budget_spend(&o->budget, began, timestamp_monotonic());
	return true;
}

int owners_init(struct owners *o, struct backend_context *context, struct hooks *hooks)
{
	*o = (struct owners){ .context = context,
		              .hooks = hooks,
		              .lineage.processes = &context->processes,
		              .lineage.looks = &context->looks,
		              .own_netns = netlink_namespace(context->netlink),
		              .budget.one_in = SCAN_ONE_IN };
	return sockets_init(&o->sockets, SOCKETS_MAX, context->stats);
}

int owners_start(struct owners *o, struct error *error)
{
	int err = scan(o, true);

	return err ? error_set(error, err, "cannot list processes and sockets: %s", strerror(-err))
	           : 0;
}

void owners_free(struct owners *o)
{
	sockets_free(&o->sockets);
	procfs_reader_free(&o->lineage.reader);
}

struct socket_entry *owners_listener(struct owners *o, const struct socket_key *key,
                                     struct socket_id id, int64_t now)
{
	struct socket_entry *e = sockets_find_bound(&o->sockets, key, id, now);
	/* A daemon listens, forks and exits: only a scan can say who has the socket then. */
	bool doubtful = e ? !refresh(o, e) && !e->expires : o->stale;

	if (doubtful && rescan(o, now))
		e = sockets_find_bound(&o->sockets, key, id, now);
	return e;
}

/* A socket bound to all addresses must not answer for a flow that only passes by. */
static bool reaches(struct owners *o, const struct socket_key *key, const struct address *bound)
{
	return !address_is_unspecified(bound) || key->netns != NETNS_HOST ||
	       netlink_is_local(o->context->netlink, &key->local.address);
}

static struct socket_entry *find_tcp_listener(struct owners *o, const struct socket_key *key,
                                              int64_t now)
{
	struct socket_entry *e = owners_listener(o, key, (struct socket_id){ 0 }, now);

	if (!e || !reaches(o, key, &e->key.local.address))
		return NULL;
	/* A listener that has closed is kept for the packets that came before. */
	return !e->expires || now < e->expires - SOCKET_LINGER + 2 * SECOND ? e : NULL;
}

/* No hook tells when a UDP socket is bound or closed, so the kernel is asked which one it is. */
static struct socket_entry *find_udp_receiver(struct owners *o, const struct socket_key *key,
                                              int64_t now)
{
	struct diag_socket found;

	if (key->netns != NETNS_HOST)
		return sockets_find_bound(&o->sockets, key, (struct socket_id){ 0 }, now);
	if (!netlink_find_socket(o->context->netlink, TRANSPORT_UDP, &key->local, &key->remote,
	                         &found) ||
	    !reaches(o, key, &found.local.address))
		return NULL;
	struct socket_key bound = { NETNS_HOST, found.local, .transport = TRANSPORT_UDP };
	struct socket_id id = { found.cookie, found.inode };

	if (found.connected)
		bound.remote = key->remote;
	struct socket_entry *e = sockets_get(&o->sockets, &bound, id);
	if ((!e || !refresh(o, e)) && rescan(o, now))
		e = sockets_get(&o->sockets, &bound, id);
	return e;
}

struct end_owner owners_find(struct owners *o, const struct socket_key *key, int64_t now)
{
	struct socket_entry *e = sockets_find_connected(&o->sockets, key, now);

	if (!e && o->stale && rescan(o, now))
		e = sockets_find_connected(&o->sockets, key, now);
	if (!e)
		e = key->transport == TRANSPORT_TCP ? find_tcp_listener(o, key, now)
		                                    : find_udp_receiver(o, key, now);
	if (!e)
		return (struct end_owner){ 0 };
	refresh(o, e);
	return (struct end_owner){ e->process, e->direction };
}
