#include "source/process/socket_tracker.h"

#define SCAN_ONE_IN 100

struct socket_key socket_tracker_key(const struct socket_tracker *t,
                                     const struct socket_tuple *tuple)
{
	return (struct socket_key){
		.netns = tuple->netns == t->own_netns ? NETNS_HOST : tuple->netns,
		.local = { address_v6((const uint8_t *)tuple->local), tuple->local_port },
		.remote = { address_v6((const uint8_t *)tuple->remote), tuple->remote_port },
		.transport = (enum transport)tuple->protocol,
	};
}

struct process *socket_tracker_process(struct socket_tracker *t, const struct socket_record *r)
{
	struct process_entry *e = processes_find(&t->context->processes, &r->owner);

	if (!e) {
		counter_add(&t->context->stats[PROC_STAT_PROCESSES_UNKNOWN], 1);
		hooks_forget(t->hooks, &r->owner);
		e = process_tracker_recover(&t->process_tracker, &r->owner, r->pid);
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

struct socket_entry *socket_tracker_add(struct socket_tracker *t, const struct socket_record *r,
                                        int64_t time, const struct process_key *owner,
                                        struct process *process)
{
	struct socket_key key = socket_tracker_key(t, &r->tuple);
	struct socket_entry *e =
		sockets_put(&t->sockets, &key, (struct socket_id){ r->cookie, r->inode });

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
static bool refresh(struct socket_tracker *t, struct socket_entry *e)
{
	const struct process_entry *owner = processes_find(&t->context->processes, &e->owner);

	if (owner)
		socket_set_owner(e, &owner->key, owner->process);
	return owner && !owner->dead;
}

static int scan_processes(struct socket_tracker *t)
{
	struct buffer records = { 0 };
	int err = hooks_scan(t->hooks, SCAN_PROCESSES, &records);

	process_tracker_add_scan(&t->process_tracker, buffer_bytes(&records));
	buffer_free(&records);
	return err;
}

/*
 * Of the processes that share a socket, a known owner that still runs keeps it; else the oldest
 * gets it.
 */
static void apply_found(struct socket_tracker *t, const struct socket_record *r)
{
	struct socket_key key = socket_tracker_key(t, &r->tuple);
	struct socket_id id = { r->cookie, r->inode };
	struct socket_entry *e = sockets_get(&t->sockets, &key, id);
	bool is_older =
		e && e->seen == t->scanned && !e->reported && r->owner.start < e->owner.start;

	if (e && refresh(t, e) && !is_older) {
		sockets_put(&t->sockets, &key, id);
		e->seen = t->scanned;
		e->expires = 0;
		return;
	}
	struct process *process = socket_tracker_process(t, r);
	if (process)
		socket_tracker_add(t, r, t->scanned, &r->owner, process);
}

static int scan(struct socket_tracker *t, bool processes_too)
{
	struct buffer records = { 0 };
	struct socket_record r;

	counter_add(&t->context->stats[PROC_STAT_SCANS], 1);
	t->scanned = timestamp_now();
	int err = hooks_scan(t->hooks, SCAN_SOCKETS, &records);
	if (!err && processes_too)
		err = scan_processes(t);
	for (size_t at = 0; at + sizeof(r) <= records.len; at += sizeof(r)) {
		memcpy(&r, records.p + at, sizeof(r));
		if (!processes_too && !processes_find(&t->context->processes, &r.owner)) {
			processes_too = true; /* it was moved into the watched cgroup */
			scan_processes(t);
		}
		apply_found(t, &r);
	}
	buffer_free(&records);
	if (!err)
		sockets_close_unseen(&t->sockets, t->scanned);
	return err;
}

/* Scans again, unless the last scan began after `since` or scans have used their share of time. */
static bool rescan(struct socket_tracker *t, int64_t since)
{
	int64_t began = timestamp_monotonic();

	if (since < t->scanned && t->scanned <= timestamp_now())
		return false;
	if (!duty_cycle_allows(&t->duty_cycle, began)) {
		counter_add(&t->context->stats[PROC_STAT_SCANS_SKIPPED], 1);
		return false;
	}
	t->stale = false;
	if (scan(t, false))
		counter_add(&t->context->stats[PROC_STAT_FAILURES], 1);
	duty_cycle_charge(&t->duty_cycle, began, timestamp_monotonic());
	return true;
}

int socket_tracker_init(struct socket_tracker *t, struct backend_context *context,
                        struct hooks *hooks)
{
	*t = (struct socket_tracker){ .context = context,
		                      .hooks = hooks,
		                      .process_tracker.processes = &context->processes,
		                      .process_tracker.memory_scan = &context->memory_scan,
		                      .own_netns = netlink_namespace(context->netlink),
		                      .duty_cycle.one_in = SCAN_ONE_IN };
	return sockets_init(&t->sockets, SOCKETS_MAX, context->stats);
}

int socket_tracker_start(struct socket_tracker *t, struct error *error)
{
	int err = scan(t, true);

	return err ? error_set(error, err, "cannot list processes and sockets: %s", strerror(-err))
	           : 0;
}

void socket_tracker_free(struct socket_tracker *t)
{
	sockets_free(&t->sockets);
	procfs_reader_free(&t->process_tracker.reader);
}

struct socket_entry *socket_tracker_listener(struct socket_tracker *t, const struct socket_key *key,
                                             struct socket_id id, int64_t now)
{
	struct socket_entry *e = sockets_find_bound(&t->sockets, key, id, now);
	/* A daemon listens, forks and exits: only a scan can say who has the socket then. */
	bool doubtful = e ? !refresh(t, e) && !e->expires : t->stale;

	if (doubtful && rescan(t, now))
		e = sockets_find_bound(&t->sockets, key, id, now);
	return e;
}

/* A socket bound to all addresses must not answer for a flow that only passes by. */
static bool reaches(struct socket_tracker *t, const struct socket_key *key,
                    const struct address *bound)
{
	return !address_is_unspecified(bound) || key->netns != NETNS_HOST ||
	       netlink_is_local(t->context->netlink, &key->local.address);
}

static struct socket_entry *find_tcp_listener(struct socket_tracker *t,
                                              const struct socket_key *key, int64_t now)
{
	struct socket_entry *e = socket_tracker_listener(t, key, (struct socket_id){ 0 }, now);

	if (!e || !reaches(t, key, &e->key.local.address))
		return NULL;
	/* A listener that has closed is kept for the packets that came before. */
	return !e->expires || now < e->expires - SOCKET_LINGER + 2 * SECOND ? e : NULL;
}

/* No hook tells when a UDP socket is bound or closed, so the kernel is asked which one it is. */
static struct socket_entry *find_udp_receiver(struct socket_tracker *t,
                                              const struct socket_key *key, int64_t now)
{
	struct diag_socket found;

	if (key->netns != NETNS_HOST)
		return sockets_find_bound(&t->sockets, key, (struct socket_id){ 0 }, now);
	if (!netlink_find_socket(t->context->netlink, TRANSPORT_UDP, &key->local, &key->remote,
	                         &found) ||
	    !reaches(t, key, &found.local.address))
		return NULL;
	struct socket_key bound = { NETNS_HOST, found.local, .transport = TRANSPORT_UDP };
	struct socket_id id = { found.cookie, found.inode };

	if (found.connected)
		bound.remote = key->remote;
	struct socket_entry *e = sockets_get(&t->sockets, &bound, id);
	if ((!e || !refresh(t, e)) && rescan(t, now))
		e = sockets_get(&t->sockets, &bound, id);
	return e;
}

struct end_owner socket_tracker_find(struct socket_tracker *t, const struct socket_key *key,
                                     int64_t now)
{
	struct socket_entry *e = sockets_find_connected(&t->sockets, key, now);

	if (!e && t->stale && rescan(t, now))
		e = sockets_find_connected(&t->sockets, key, now);
	if (!e)
		e = key->transport == TRANSPORT_TCP ? find_tcp_listener(t, key, now)
		                                    : find_udp_receiver(t, key, now);
	if (!e)
		return (struct end_owner){ 0 };
	refresh(t, e);
	return (struct end_owner){ e->process, e->direction };
}
