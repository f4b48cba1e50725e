#include "cmd/doctor/doctor_agents.h"

#include <stdlib.h>

#include "daemon/framework_list.h"
#include "enrich/agents.h"
#include "source/process/proc.h"
#include "source/process/processes.h"
#include "source/tls/tls_files.h"

#define MAX_LISTED 50

static void ignore_socket_event(void *context, const struct socket_event *event)
{
	(void)context;
	(void)event;
}

static int find_processes(struct doctor *d, const struct knowledge *k, struct proc **out,
                          struct error *error)
{
	struct proc_options options = { .cgroup = d->config->sensor.cgroup,
		                        .backend = PROC_EBPF,
		                        .on_socket_event = ignore_socket_event,
		                        .counters = d->counters };
	struct proc_framework *list = framework_list(k, &options.framework_count);

	options.frameworks = list;
	int err = list ? proc_open(out, &options, error) : error_no_memory(error);
	free(list);
	return err ? err : proc_start(*out, error);
}

static void judge_process(struct doctor *d, const struct event *e)
{
	const struct process_facts *f = &e->process->facts;
	const char *cause = tls_files_unread_cause(f->pid);

	doctor_say(d, cause ? VERDICT_WARN : VERDICT_OK, "%.*s, pid %u (%.*s): its TLS %s%s",
	           BYTES_ARG(event_text(e, FIELD_AGENT_FRAMEWORK)), f->pid,
	           BYTES_ARG(f->executable), cause ? "cannot be read: " : "can be read",
	           cause ? cause : "");
}

static int list_agents(struct doctor *d, const struct knowledge *k, struct processes *processes,
                       struct error *error)
{
	struct counter evicted = { 0 };
	struct lru members = { 0 };
	struct event e = { 0 };
	size_t count = 0;

	if (lru_init(&members, PROCESSES_MAX, &evicted))
		return error_no_memory(error);
	for (struct table_node *n = processes->live.oldest; n; n = n->newer) {
		event_begin(&e, ACTION_PROCESS, 0, (struct origin){ 0 });
		e.process = CONTAINER_OF(n, struct process_entry, node)->process;
		if (e.process->facts.pid && agents_identify(&members, k, &e) &&
		    count++ < MAX_LISTED)
			judge_process(d, &e);
	}
	if (!count)
		doctor_say(d, VERDICT_OK, "no agent runs now");
	if (count > MAX_LISTED) {
		doctor_say(d, VERDICT_WARN, "%zu more processes of agents were not checked",
		           count - MAX_LISTED);
		doctor_fix("check one service at a time, with --cgroup");
	}
	event_free(&e);
	lru_free(&members);
	return 0;
}

void doctor_check_agents(struct doctor *d, const struct knowledge *k)
{
	struct proc *proc = NULL;
	struct error error;

	if (!d->ebpf || !config_reads_tls(d->config))
		return;
	doctor_section("Agents");
	if (find_processes(d, k, &proc, &error) || list_agents(d, k, proc_processes(proc), &error))
		doctor_say(d, VERDICT_WARN, "the running agents cannot be listed: %s", error.text);
	proc_close(proc);
}
