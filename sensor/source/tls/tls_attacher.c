#include "source/tls/tls_attacher.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/lru.h"
#include "base/thread.h"
#include "source/process/inspect.h"
#include "source/process/procfs.h"
#include "source/tls/tls_requests.h"

#define PROCESSES_MAX 8192
#define LINKS_MAX 8192 /* their numbers fit in a pipe */
#define CLOSERS 8
#define SWEEP_STEP 2 /* more than the one process that a request can add */

enum {
	PROBED,
	LIBRARIES,
	LIBRARIES_UNREAD,
	AGENTS_UNREAD,
	CAUSES_EVICTED
};

static const struct counter_def counter_defs[] = {
	[PROBED] = { "tls_processes", COUNTER_TOTAL, "processes whose TLS libraries were probed" },
	[LIBRARIES] = { "tls_libraries", COUNTER_GAUGE,
	                "TLS libraries that are probed, once for each process" },
	[LIBRARIES_UNREAD] = { "tls_libraries_unread", COUNTER_TOTAL,
	                       "processes with a library that has no symbols or cannot be "
	                       "analysed" },
	[AGENTS_UNREAD] = { "tls_agents_unread", COUNTER_LOSS,
	                    "failed tries to start reading an agent's TLS" },
	[CAUSES_EVICTED] = { "tls_causes_evicted", COUNTER_TOTAL,
	                     "processes of which it was forgotten whether their TLS is read" },
};

struct probed_process {
	struct table_node node;
	struct process_key key;
	uint32_t pid;
	uint64_t execs, version;
	struct tls_probed probed;
	struct buffer links; /* descriptors */
};

struct tls_attacher {
	struct tls_hooks *hooks;
	struct counter *counters;
	struct table processes;
	size_t libraries, max_links;
	_Atomic size_t links; /* with those that are still being closed */
	struct privsep_reply reply;
	int stop, closing[2];
	pthread_t thread, closers[CLOSERS];
	bool started;
	size_t closer_count;
	pthread_mutex_t lock; /* of `causes` */
	struct lru causes;    /* by pid */
};

static struct probed_process *process_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct probed_process, node);
}

/* The kernel makes each close of a link wait until no processor can be in its probes. */
static void *close_links(void *context)
{
	struct tls_attacher *a = context;

	for (int link; read(a->closing[0], &link, sizeof(link)) == sizeof(link); a->links--)
		close(link);
	return NULL;
}

static void drop_probes(struct tls_attacher *a, struct probed_process *p)
{
	for (size_t at = 0; at < p->links.len; at += sizeof(int)) {
		int link;

		memcpy(&link, p->links.p + at, sizeof(link));
		if (!a->closer_count || write(a->closing[1], &link, sizeof(link)) < 0) {
			close(link);
			a->links--;
		}
	}
	buffer_free(&p->links);
	a->libraries -= p->probed.count;
	counter_set(&a->counters[LIBRARIES], a->libraries);
	p->probed = (struct tls_probed){ 0 };
}

static void forget(struct tls_attacher *a, struct probed_process *p)
{
	drop_probes(a, p);
	table_remove(&a->processes, &p->node);
	free(p);
}

static struct probed_process *find(struct tls_attacher *a, const struct process_key *key, bool add)
{
	uint64_t hash = table_hash(&a->processes, bytes_make(key, sizeof(*key)));

	for (struct table_node *n = table_find(&a->processes, hash); n; n = table_find_next(n))
		if (!memcmp(&process_of(n)->key, key, sizeof(*key)))
			return process_of(n);
	struct probed_process *p = add && !table_full(&a->processes) ? calloc(1, sizeof(*p)) : NULL;
	if (p) {
		p->key = *key;
		table_insert(&a->processes, &p->node, hash);
	}
	return p;
}

static int add_probes(struct tls_attacher *a, struct probed_process *p, uint32_t pid)
{
	size_t before = p->probed.count;
	int err;

	do {
		if (a->links + PRIVSEP_MAX_FDS > a->max_links ||
		    !buffer_reserve(&p->links, sizeof(a->reply.fds))) {
			err = -EMFILE;
		} else if (!(err = tls_request_probes(pid, &p->key, &p->probed, &a->reply))) {
			buffer_add(&p->links,
			           bytes_make(a->reply.fds, a->reply.fd_count * sizeof(int)));
			a->links += a->reply.fd_count;
			a->reply.fd_count = 0;
		}
	} while (!err && p->probed.unfinished);
	a->libraries += p->probed.count - before;
	counter_set(&a->counters[LIBRARIES], a->libraries);
	counter_add(&a->counters[PROBED], !before && p->probed.count);
	return err;
}

static void set_cause(struct tls_attacher *a, uint32_t pid, enum tls_cause cause)
{
	pthread_mutex_lock(&a->lock);
	enum tls_cause *kept = lru_put(&a->causes, bytes_make(&pid, sizeof(pid)), sizeof(*kept));
	if (kept)
		*kept = cause;
	pthread_mutex_unlock(&a->lock);
}

enum tls_cause tls_attacher_cause(struct tls_attacher *a, uint32_t pid)
{
	pthread_mutex_lock(&a->lock);
	const enum tls_cause *kept = lru_get(&a->causes, bytes_make(&pid, sizeof(pid)));
	enum tls_cause cause = kept ? *kept : TLS_CAUSE_UNMARKED;
	pthread_mutex_unlock(&a->lock);
	return cause;
}

static void count_cause(struct tls_attacher *a, enum tls_cause cause, enum tls_cause before)
{
	if (cause == TLS_CAUSE_STRIPPED || cause == TLS_CAUSE_FUSE || cause == TLS_CAUSE_BAD_FILE)
		counter_add(&a->counters[LIBRARIES_UNREAD], cause != before);
	else if (cause && cause != TLS_CAUSE_NO_LIBRARY && cause != TLS_CAUSE_ENDED)
		counter_add(&a->counters[AGENTS_UNREAD], 1);
}

static void probe(struct tls_attacher *a, const struct tls_request *r)
{
	struct probed_process *p = find(a, &r->process, true);

	if (p && p->version && p->version >= r->version)
		return;
	if (p && p->execs != r->execs) /* an exec by another thread leaves the old probes dead */
		drop_probes(a, p);
	enum tls_cause before = p ? p->probed.cause : TLS_CAUSE_NONE;
	int err = p ? add_probes(a, p, r->pid) : -ENOMEM;

	/* What has been analysed is kept, so a second try gets further. */
	if (err == -ETIMEDOUT)
		err = add_probes(a, p, r->pid);
	if (err == -EPERM || err == -ESRCH) { /* it is no agent's, or has ended */
		forget(a, p);
		return;
	}
	enum tls_cause cause = err ? tls_cause_of_error(err) : p->probed.cause;

	if (p) {
		p->pid = r->pid;
		p->execs = r->execs;
		p->version = r->version;
	}
	count_cause(a, cause, before);
	set_cause(a, r->pid, cause);
	tls_hooks_set_probed(&r->process, r->version);
}

/* False too if there is no telling. */
static bool has_ended(struct tls_attacher *a, const struct probed_process *p)
{
	struct procfs_stat stat;
	int err = inspect_facts(p->pid, INSPECT_STAT, &a->reply);

	if (err)
		return err == -ENOENT || err == -ESRCH;
	return procfs_parse_stat(buffer_bytes(&a->reply.data), &stat) &&
	       stat.start / procfs_tick() != p->key.start / procfs_tick();
}

/* The word of an exit is lost if the ring is full, and those links would stay open for ever. */
static void sweep(struct tls_attacher *a)
{
	for (int i = 0; i < SWEEP_STEP && a->processes.oldest; i++) {
		struct probed_process *p = process_of(a->processes.oldest);

		if (has_ended(a, p))
			forget(a, p);
		else
			table_touch(&a->processes, &p->node);
	}
}

static void take_request(struct tls_attacher *a, const struct tls_request *r)
{
	if (r->kind == TLS_REQUEST_EXIT) {
		struct probed_process *p = find(a, &r->process, false);

		if (p)
			forget(a, p);
		return;
	}
	probe(a, r);
	if (r->kind == TLS_REQUEST_RELEASE) /* if this fails, TCP's own timer sends the hello */
		tls_request_push(r->pid, &r->process, r->fd);
	sweep(a);
}

static void *serve(void *context)
{
	struct tls_attacher *a = context;
	struct pollfd fds[] = { { a->stop, POLLIN, 0 }, { a->hooks->requests_fd, POLLIN, 0 } };
	struct bytes record;

	while (poll(fds, COUNT_OF(fds), -1) >= 0 ? !fds[0].revents : errno == EINTR) {
		if (!kernel_ring_peek(&a->hooks->requests, &record))
			continue;
		take_request(a, (const void *)record.p);
		kernel_ring_consume(&a->hooks->requests, record);
	}
	return NULL;
}

void tls_attacher_add(struct tls_attacher *a, uint32_t pid, const struct process_key *process,
                      uint64_t execs)
{
	probe(a, &(struct tls_request){ .process = *process, .execs = execs, .pid = pid });
}

int tls_attacher_start(struct tls_attacher *a)
{
	int err = 0;

	while (a->closer_count < CLOSERS &&
	       !(err = thread_start(&a->closers[a->closer_count], close_links, a)))
		a->closer_count++;
	if (!err)
		a->started = !(err = thread_start(&a->thread, serve, a));
	return err;
}

/* Links may take half of the descriptors. */
static size_t make_room_for_links(void)
{
	struct rlimit limit = { 0 };

	if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur < 2 * (rlim_t)LINKS_MAX) {
		limit.rlim_cur = limit.rlim_max < 2 * (rlim_t)LINKS_MAX ? limit.rlim_max
		                                                        : 2 * (rlim_t)LINKS_MAX;
		setrlimit(RLIMIT_NOFILE, &limit);
		getrlimit(RLIMIT_NOFILE, &limit);
	}
	return limit.rlim_cur / 2 < LINKS_MAX ? limit.rlim_cur / 2 : LINKS_MAX;
}

int tls_attacher_open(struct tls_attacher **out, struct tls_hooks *hooks, struct counters *counters)
{
	struct tls_attacher *a = malloc(sizeof(*a));

	if (!a)
		return -ENOMEM;
	*a = (struct tls_attacher){
		.hooks = hooks,
		.counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs)),
		.max_links = make_room_for_links(),
		.stop = eventfd(0, EFD_CLOEXEC),
		.closing = { -1, -1 },
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	int err = a->stop < 0 || pipe2(a->closing, O_CLOEXEC) ? -errno : 0;
	if (!err && (!a->counters || table_init(&a->processes, PROCESSES_MAX) ||
	             lru_init(&a->causes, PROCESSES_MAX, &a->counters[CAUSES_EVICTED])))
		err = -ENOMEM;
	if (err)
		tls_attacher_close(a);
	else
		*out = a;
	return err;
}

void tls_attacher_close(struct tls_attacher *a)
{
	if (!a)
		return;
	if (a->started && !eventfd_write(a->stop, 1))
		pthread_join(a->thread, NULL);
	while (a->processes.oldest)
		forget(a, process_of(a->processes.oldest));
	close(a->closing[1]);
	while (a->closer_count)
		pthread_join(a->closers[--a->closer_count], NULL);
	close(a->closing[0]);
	close(a->stop);
	table_free(&a->processes, NULL);
	lru_free(&a->causes);
	privsep_reply_free(&a->reply);
	free(a);
}
