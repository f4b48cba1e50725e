/*
 * The requests of the control socket, and the file that keeps the quarantine. It is a source so
 * that a client takes its place in the order of time: the kernel's record of its process comes
 * first.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "daemon/control.h"
#include "daemon/sources/inventory_source.h"
#include "enforce/quarantine_file.h"
#include "enrich/enricher.h"
#include "source/process/proc.h"
#include "source/process/processes.h"

struct control_source {
	struct sensor *sensor;
	struct quarantine *quarantine;
	struct control *control;
	int folder;
	bool enforces, blocks, keeping;
	int save_failure; /* of the latest change */
	struct event question;
};

/* What audit only reported must not take hold when the mode becomes block. */
static const char *file_name(const struct control_source *s)
{
	return s->blocks ? "quarantine" : "quarantine.audit";
}

static void save(void *source, struct bytes id, bool quarantined)
{
	struct control_source *s = source;

	if (!s->keeping)
		return;
	log_info("agent %.*s is %s%s", BYTES_ARG(id), quarantined ? "quarantined" : "released",
	         s->blocks ? "" : ", which audit only reports");
	if ((s->save_failure = quarantine_file_save(s->quarantine, s->folder, file_name(s))))
		log_error("%s/%s: cannot write it, so a restart will undo this: %s",
		          s->sensor->config->daemon.state_dir, file_name(s),
		          strerror(-s->save_failure));
}

/* Empty if the process belongs to no agent. */
static struct bytes agent_of(struct control_source *s, struct table_node *entry)
{
	event_begin(&s->question, ACTION_PROCESS, 0, (struct origin){ 0 });
	s->question.process = CONTAINER_OF(entry, struct process_entry, node)->process;
	enricher_identify(pipeline_enricher(s->sensor->pipeline), &s->question);
	return event_text(&s->question, FIELD_AGENT_ID);
}

/* The dead count too, since a child may connect, hand its socket on, and exit. */
static const char *objection(void *source, uint32_t pid)
{
	struct control_source *s = source;
	struct proc *proc = s->sensor->proc;

	if (!proc)
		return NULL;
	const struct table *tables[] = { &proc_processes(proc)->live, &proc_processes(proc)->dead };
	bool known = false;

	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		for (struct table_node *n = tables[i]->newest; n; n = n->older) {
			const struct process_entry *p = CONTAINER_OF(n, struct process_entry, node);

			if (p->process->facts.pid != pid)
				continue;
			if (p->marked || agent_of(s, n).len)
				return "an agent may not ask the daemon, nor may its children";
			known = true;
		}
	}
	bool sees_all = proc_backend(proc) == PROC_EBPF && !s->sensor->config->sensor.cgroup;
	return known || !sees_all ? NULL
	                          : "the daemon has no record of the asking process; try again";
}

static bool is_running(struct control_source *s, struct bytes id)
{
	if (!s->sensor->proc)
		return false;
	for (struct table_node *n = proc_processes(s->sensor->proc)->live.newest; n; n = n->older)
		if (bytes_equal(agent_of(s, n), id))
			return true;
	return false;
}

static bool confirm(const struct control_source *s, struct bytes id, const char *state,
                    struct buffer *answer)
{
	buffer_printf(answer, "agent %.*s is %s", BYTES_ARG(id), state);
	if (!s->blocks)
		buffer_add_text(answer, "; under --enforce audit, that is only reported");
	if (s->save_failure)
		buffer_printf(answer, ", but a restart will undo it: cannot write '%s': %s",
		              file_name(s), strerror(-s->save_failure));
	return !s->save_failure;
}

static bool enforces(const struct control_source *s, struct buffer *answer)
{
	if (!s->enforces)
		buffer_add_text(answer, "the daemon runs without --enforce audit or block");
	return s->enforces;
}

static bool serve_quarantine(void *source, struct bytes id, struct buffer *answer)
{
	struct control_source *s = source;

	if (!enforces(s, answer))
		return false;
	if (quarantine_holds(s->quarantine, id))
		return confirm(s, id, "in quarantine already", answer);
	if (!id.len || !is_running(s, id)) {
		buffer_printf(answer,
		              "no running agent has the id '%.*s'; take it from an alert's "
		              "strayflow.agent.id",
		              BYTES_ARG(id));
		return false;
	}
	int err = quarantine_add(s->quarantine, id, timestamp_now());
	if (err)
		buffer_printf(answer, "cannot quarantine it: %s", strerror(-err));
	return !err && confirm(s, id, "quarantined", answer);
}

static bool serve_release(void *source, struct bytes id, struct buffer *answer)
{
	struct control_source *s = source;

	if (!enforces(s, answer))
		return false;
	if (!quarantine_release(s->quarantine, id))
		return confirm(s, id, "released", answer);
	buffer_printf(answer, "no agent with the id '%.*s' is in quarantine", BYTES_ARG(id));
	return false;
}

static bool serve_agents(void *source, struct bytes argument, struct buffer *answer)
{
	(void)argument;
	inventory_source_answer(((struct control_source *)source)->sensor->inventory, answer);
	return true;
}

static const struct control_request requests[] = {
	{ "agents", serve_agents },
	{ "quarantine", serve_quarantine },
	{ "release", serve_release },
	{ NULL, NULL },
};

static void close_source(void *source)
{
	struct control_source *s = source;

	quarantine_unlisten(s->quarantine, s);
	control_close(s->control);
	if (s->folder >= 0)
		close(s->folder);
	event_free(&s->question);
	free(s);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	const char *path = sensor->config->daemon.state_dir;
	unsigned mode = sensor->config->detection.enforce.mode;

	if (mode == ENFORCE_OFF && sensor->config->sensor.no_capture)
		return 0;
	struct control_source *s = *out = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	s->sensor = sensor;
	s->quarantine = pipeline_quarantine(sensor->pipeline);
	s->enforces = mode != ENFORCE_OFF;
	s->blocks = mode == ENFORCE_BLOCK;
	s->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int err = s->folder < 0 ? -errno
	                        : control_open(&s->control, s->folder,
	                                       (struct control_service){ requests, objection, s });
	if (err && !s->enforces) {
		log_warning("%s: 'strayflow agents' cannot ask this daemon: %s", path,
		            err == -EBUSY ? "another answers there" : strerror(-err));
		close_source(s);
		*out = NULL;
		return 0;
	}
	if (err == -EBUSY)
		return error_set(error, err,
		                 "%s: another daemon runs from here; give each its own "
		                 "--state-dir",
		                 path);
	return err ? error_set(error, err, "%s: cannot make the control socket: %s", path,
	                       strerror(-err))
	           : 0;
}

static int start(void *source, struct error *error)
{
	struct control_source *s = source;
	struct error cause;

	if (!s->enforces)
		return 0;
	int err = quarantine_file_load(s->quarantine, s->folder, file_name(s), &cause);
	if (err)
		return error_set(error, err,
		                 "%s/%s: %s; mend it, or remove it to release all agents",
		                 s->sensor->config->daemon.state_dir, file_name(s), cause.text);
	if ((err = quarantine_listen(s->quarantine, save, s)))
		return error_set(error, err, "cannot keep the quarantine: %s", strerror(-err));
	s->keeping = true;
	return 0;
}

static struct control *control_of(void *source)
{
	return ((struct control_source *)source)->control;
}

static int fd(void *source)
{
	return control_fd(control_of(source));
}

static void wake(void *source)
{
	control_turn(control_of(source), timestamp_now());
}

static int64_t next_time(void *source)
{
	return control_next_arrival(control_of(source));
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	(void)time;
	(void)error;
	control_admit(control_of(source));
	return SOURCE_GO_ON;
}

const struct source_type control_source = {
	.open = open_source,
	.start = start,
	.close = close_source,
	.ops = { next_time, drain_until, .fd = fd, .wake = wake },
};
