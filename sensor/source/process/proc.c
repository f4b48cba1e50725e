#include "source/process/proc.h"

#include <stdlib.h>

#include "source/process/ebpf.h"
#include "source/process/procfs_backend.h"

struct proc {
	struct backend_context context;
	/* One of the two. */
	struct ebpf *ebpf;
	struct procfs_backend *procfs_backend;
	bool fell_back;
	struct error fallback_reason;
	struct process *answers[2]; /* held for the caller of the last look-up */
};

static int open_backend(struct proc *p, struct error *error)
{
	enum proc_backend wanted = p->context.options.backend;

	if (wanted == PROC_EBPF)
		return ebpf_open(&p->ebpf, &p->context, error);
	if (wanted == PROC_AUTO && ebpf_open(&p->ebpf, &p->context, &p->fallback_reason) == 0)
		return 0;
	p->fell_back = wanted == PROC_AUTO;
	return procfs_backend_open(&p->procfs_backend, &p->context, error);
}

int proc_open(struct proc **out, const struct proc_options *options, struct error *error)
{
	struct proc *p = calloc(1, sizeof(*p));

	if (!p)
		return error_no_memory(error);
	p->context.options = *options;
	p->context.stats = proc_stats_register(options->counters);
	memory_scan_init(&p->context.memory_scan, &p->context.frameworks.memory_modules,
	                 p->context.stats);
	int err = p->context.stats && processes_init(&p->context.processes, p->context.stats) == 0
	                  ? netlink_open(&p->context.netlink, error)
	                  : error_no_memory(error);
	if (!err)
		err = frameworks_init(&p->context.frameworks, options->frameworks,
		                      options->framework_count, error);
	if (!err)
		err = open_backend(p, error);
	if (err) {
		proc_close(p);
		return err;
	}
	*out = p;
	return 0;
}

int proc_start(struct proc *p, struct error *error)
{
	int err = p->ebpf ? ebpf_start(p->ebpf, error) : 0;

	/*
	 * The procfs back end first sees an older process when it uses a socket, so it keeps the
	 * time that is set aside for scanning their memory.
	 */
	if (p->ebpf)
		p->context.memory_scan.startup_time = 0;
	return err;
}

void proc_close(struct proc *p)
{
	if (!p)
		return;
	ebpf_close(p->ebpf);
	procfs_backend_close(p->procfs_backend);
	for (size_t i = 0; i < COUNT_OF(p->answers); i++)
		process_release(p->answers[i]);
	processes_free(&p->context.processes);
	frameworks_free(&p->context.frameworks);
	netlink_close(p->context.netlink);
	free(p);
}

enum proc_backend proc_backend(const struct proc *p)
{
	return p->ebpf ? PROC_EBPF : PROC_PROCFS;
}

const char *proc_fallback_reason(const struct proc *p)
{
	return p->fell_back ? p->fallback_reason.text : NULL;
}

struct processes *proc_processes(struct proc *p)
{
	return &p->context.processes;
}

void proc_set_exec_events(struct proc *p, bool wanted)
{
	p->context.options.exec_events = wanted;
}

int proc_set_frameworks(struct proc *p, const struct proc_framework *frameworks, size_t count,
                        struct error *error)
{
	struct frameworks table;
	int err = frameworks_init(&table, frameworks, count, error);

	if (err)
		return err;
	frameworks_free(&p->context.frameworks);
	p->context.frameworks = table;
	if (p->ebpf)
		ebpf_watch_imports(p->ebpf);
	return 0;
}

int proc_pin_marking(struct proc *p)
{
	return ebpf_pin_marking(p->ebpf);
}

void proc_forget_attempt(struct proc *p, uint64_t cookie, const struct socket_tuple *packet,
                         int64_t time)
{
	ebpf_forget_attempt(p->ebpf, cookie, packet, time);
}

int proc_fd(const struct proc *p)
{
	return p->ebpf ? ebpf_fd(p->ebpf) : -1;
}

int64_t proc_next_time(struct proc *p)
{
	return p->ebpf ? ebpf_next_time(p->ebpf) : INT64_MAX;
}

void proc_poll(struct proc *p, int64_t until)
{
	if (p->ebpf)
		ebpf_poll(p->ebpf, until);
}

static struct end_owner find_end(struct proc *p, const struct socket_key *key, int64_t now,
                                 struct process **held)
{
	struct end_owner owner = p->ebpf ? ebpf_find(p->ebpf, key, now)
	                                 : procfs_backend_find(p->procfs_backend, key);

	process_hold(owner.process);
	process_release(*held);
	*held = owner.process;
	return owner;
}

static struct socket_owner answer(const struct proc *p, struct end_owner end,
                                  enum direction direction, bool reversed)
{
	return (struct socket_owner){ end.process, p->ebpf ? ATTRIBUTION_EBPF : ATTRIBUTION_PROCFS,
		                      direction, reversed };
}

/* `out` is the flow as its supposed client has it, and `in` as its supposed server has it. */
static struct socket_owner choose(struct proc *p, const struct socket_key *out,
                                  const struct socket_key *in, bool roles_certain, int64_t now)
{
	struct end_owner client = find_end(p, out, now, &p->answers[0]);

	if (client.process && client.direction != DIRECTION_INBOUND)
		return answer(p, client, DIRECTION_OUTBOUND, false);
	struct end_owner server = find_end(p, in, now, &p->answers[1]);
	if (!roles_certain) {
		if (server.process && server.direction != DIRECTION_INBOUND &&
		    (server.direction == DIRECTION_OUTBOUND || client.process))
			return answer(p, server, DIRECTION_OUTBOUND, true);
		if (client.process)
			return answer(p, client, DIRECTION_INBOUND, true);
	}
	/*
	 * If all of this host is watched, a local client is a watched one that was missed. Its flow
	 * must not pass for the server's, on which the rules about clients are silent.
	 */
	if (server.process && !p->context.options.cgroup && out->netns == NETNS_HOST &&
	    netlink_is_local(p->context.netlink, &out->local.address))
		server.process = NULL;
	return answer(p, server, DIRECTION_INBOUND, false);
}

bool proc_lookup(struct proc *p, int64_t now, enum transport transport, uint64_t netns,
                 const struct endpoint *client, const struct endpoint *server, bool roles_certain,
                 struct socket_owner *out)
{
	struct socket_owner owner = choose(
		p, &(struct socket_key){ netns, *client, *server, transport },
		&(struct socket_key){ netns, *server, *client, transport }, roles_certain, now);

	counter_add(&p->context.stats[PROC_STAT_LOOKUPS], 1);
	if (owner.process)
		*out = owner;
	else
		counter_add(&p->context.stats[PROC_STAT_LOOKUPS_MISSED], 1);
	return owner.process;
}
