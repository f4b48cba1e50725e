/* What agents get from credential files, their environment and Unix sockets. */
#include <stdlib.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "daemon/sources/source_type.h"
#include "enrich/enricher.h"
#include "flow/plaintext.h"
#include "source/process/agent_watch.h"

#define UNSEEN "agents' credential files, environments and Unix sockets are not watched"

struct agent_source {
	struct sensor *sensor;
	struct agent_watch *watch;
	struct plaintext *sockets;
	struct event question;
};

static struct bytes agent_of(void *context, struct process *process)
{
	struct agent_source *s = context;

	event_begin(&s->question, ACTION_PROCESS, 0, (struct origin){ 0 });
	s->question.process = process;
	enricher_identify(pipeline_enricher(s->sensor->pipeline), &s->question);
	return event_text(&s->question, FIELD_AGENT_ID);
}

static void take_piece(void *context, const struct plaintext_piece *piece)
{
	struct agent_source *s = context;

	/* The address rules report what they refuse. */
	if (piece->error != EPERM || s->sensor->config->detection.enforce.mode != ENFORCE_BLOCK)
		plaintext_take(s->sockets, piece);
}

static int follow_rules(struct agent_source *s)
{
	const struct knowledge *k = pipeline_knowledge(s->sensor->pipeline);
	struct secret_file_row *rows = calloc(k->secret_files.count + 1, sizeof(*rows));
	size_t count = 0;

	plaintext_set_want_responses(
		s->sockets, pipeline_wants(s->sensor->pipeline, ACTION_HTTP, STAGE_RESPONSE));
	if (!rows)
		return -ENOMEM;
	EACH_ROW(f, k->secret_files)
		rows[count++] = (struct secret_file_row){ f->paths.items, f->exceptions.items,
			                                  f->paths.count, f->exceptions.count };
	int err = agent_watch_set_files(s->watch, rows, count);
	free(rows);
	return err;
}

static void close_source(void *source)
{
	struct agent_source *s = source;

	agent_watch_close(s->watch);
	plaintext_close(s->sockets);
	event_free(&s->question);
	free(s);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	if (!sensor->proc)
		return 0;
	if (proc_backend(sensor->proc) != PROC_EBPF) {
		log_warning(UNSEEN ": that needs eBPF");
		return 0;
	}
	struct agent_source *s = *out = calloc(1, sizeof(*s));
	if (!s ||
	    plaintext_open_unix(&s->sockets, pipeline_sink(sensor->pipeline), sensor->counters))
		return error_no_memory(error);
	s->sensor = sensor;

	const struct agent_watch_options options = { .proc = sensor->proc,
		                                     .cgroup = sensor->config->sensor.cgroup,
		                                     .agent_of = agent_of,
		                                     .piece = take_piece,
		                                     .context = s,
		                                     .events = pipeline_sink(sensor->pipeline),
		                                     .counters = sensor->counters };
	if (agent_watch_open(&s->watch, &options, error)) {
		log_warning(UNSEEN ": %s", error->text);
		close_source(s);
		*out = NULL;
		return 0;
	}
	int err = follow_rules(s);
	return err ? error_set(error, err, "cannot watch credential files: %s", strerror(-err)) : 0;
}

static struct agent_watch *watch_of(void *source)
{
	return ((struct agent_source *)source)->watch;
}

static int start(void *source, struct error *error)
{
	(void)error;
	agent_watch_mark(watch_of(source), true);
	return 0;
}

static void reloaded(void *source)
{
	int err = follow_rules(source);

	if (err)
		log_error("cannot watch the new table of credential files: %s", strerror(-err));
	agent_watch_mark(watch_of(source), true);
}

static int fd(void *source)
{
	return agent_watch_fd(watch_of(source));
}

static void wake(void *source)
{
	struct agent_source *s = source;

	agent_watch_mark(s->watch, false);
	plaintext_advance(s->sockets, s->sensor->woke_at - PACKET_DELAY);
}

static int64_t next_time(void *source)
{
	return agent_watch_next_time(watch_of(source));
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	(void)error;
	agent_watch_poll(watch_of(source), time);
	return SOURCE_GO_ON;
}

static void finish(void *source)
{
	struct agent_source *s = source;

	agent_watch_poll(s->watch, timestamp_now());
	plaintext_finish(s->sockets);
}

const struct source_type agent_source = {
	.open = open_source,
	.start = start,
	.reloaded = reloaded,
	.close = close_source,
	.ops = { next_time, drain_until, .fd = fd, .wake = wake, .finish = finish,
	         .overflows = true },
};
