/*
 * The logs that --follow names. A record is written after what it tells of, so it waits for no
 * other source. A checkpoint is saved only once the alerts of the records before it are safe.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "daemon/sources/source_type.h"
#include "enrich/enricher.h"
#include "output/sink/output.h"
#include "redis/url.h"
#include "source/logs/checkpoint_writer.h"
#include "source/logs/follow.h"

#define LOOK_EVERY (50 * MILLISECOND)
#define BACKLOG_WAIT (5 * MILLISECOND)
#define SAVE_EVERY (500 * MILLISECOND)

struct logs_source {
	struct sensor *sensor;
	struct pipeline *pipeline;
	struct follower *follower;
	struct ytree_texts patterns;
	int64_t looked_at, next_look; /* on the monotonic clock */
	bool due;                     /* one batch is read after each wait */

	/* With no packets, the logs tell the time: the last record's, and since when they are
	 * silent. */
	int64_t log_time, silent_since;

	struct checkpoint_file file;
	struct checkpoint_writer *writer;
	struct buffer pending; /* checkpoints that wait for the pipeline to pass its mark */
	bool has_pending;
	int64_t pending_since;
};

static int check(const struct config *config, struct error *error)
{
	const char *format = config->input.logs.format;

	return format ? log_reader_check_format(format, error) : 0;
}

static void take_event(void *context, struct event *e)
{
	struct logs_source *s = context;
	struct event_sink sink = pipeline_sink(s->pipeline);
	int64_t time = e->time;

	if (follower_has_several(s->follower))
		alerting_expect_duplicates(pipeline_alerting(s->pipeline));
	sink.emit(sink.context, e);
	if (s->sensor->capture || !time)
		return;
	s->log_time = time;
	s->silent_since = 0;
	pipeline_advance(s->pipeline, time);
}

static void recall_event(void *context, struct event *e)
{
	enricher_recall(pipeline_enricher(context), e);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	const struct ytree_texts *follow = &sensor->config->sensor.follow;
	const char *folder = sensor->config->daemon.state_dir;

	if (!follow->count)
		return 0;
	struct logs_source *s = *out = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	s->sensor = sensor;
	s->pipeline = sensor->pipeline;
	s->file = (struct checkpoint_file){ open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		                            folder };
	if (s->file.folder < 0)
		return error_set(error, -EIO, "%s: cannot open it: %m", folder);
	if (!(s->patterns.items = calloc(follow->count, sizeof(*s->patterns.items))))
		return error_no_memory(error);
	for (size_t i = 0; i < follow->count; i++)
		if (!redis_url_is(follow->items[i]))
			s->patterns.items[s->patterns.count++] = follow->items[i];
	return 0;
}

static int start(void *source, struct error *error)
{
	struct logs_source *s = source;
	struct follow_options options = { .patterns = s->patterns,
		                          .excluded = s->sensor->config->output.destinations,
		                          .checkpoint_file = s->file,
		                          .reader = s->sensor->config->input.logs,
		                          .events = { take_event, s },
		                          .passed = { recall_event, s->pipeline } };

	options.reader.counters = s->sensor->counters;
	int err = follower_open(&s->follower, &options, error);
	if (err)
		return err;
	/* From now on, a file that is rotated after a kill is looked for. */
	follower_checkpoints(s->follower, &s->pending);
	return s->pending.failed ? error_no_memory(error)
	                         : checkpoint_writer_open(&s->writer, s->file,
	                                                  buffer_bytes(&s->pending), error);
}

static void close_source(void *source)
{
	struct logs_source *s = source;

	checkpoint_writer_close(s->writer);
	follower_close(s->follower);
	free(s->patterns.items);
	if (s->file.folder >= 0)
		close(s->file.folder);
	buffer_free(&s->pending);
	free(s);
}

static void save(struct logs_source *s)
{
	if (!s->pending.failed)
		checkpoint_writer_put(s->writer, buffer_bytes(&s->pending));
	s->has_pending = false;
}

static void keep_checkpoints(struct logs_source *s, int64_t now)
{
	if (!s->has_pending && now - s->pending_since >= SAVE_EVERY) {
		follower_checkpoints(s->follower, &s->pending);
		pipeline_mark(s->pipeline, now);
		s->pending_since = now;
		s->has_pending = true;
	}
	if (s->has_pending && pipeline_passed_mark(s->pipeline, now))
		save(s);
}

static void commit(void *source)
{
	struct logs_source *s = source;

	if (output_backlog(pipeline_output(s->pipeline)))
		return;
	follower_checkpoints(s->follower, &s->pending);
	save(s);
}

/* The logs' time runs on while they are silent, so that windows end. */
static void advance_clock(struct logs_source *s, int64_t now)
{
	if (!s->silent_since)
		s->silent_since = now;
	pipeline_advance(s->pipeline,
	                 s->log_time ? s->log_time + (now - s->silent_since) : timestamp_now());
}

static int timeout(void *source)
{
	int64_t left = ((struct logs_source *)source)->next_look - timestamp_monotonic();

	return left > 0 ? (int)((left + MILLISECOND - 1) / MILLISECOND) : 0;
}

static void wake(void *source)
{
	((struct logs_source *)source)->due = !timeout(source);
}

static int64_t next_time(void *source)
{
	return ((struct logs_source *)source)->due ? SOURCE_UNTIMED : SOURCE_IDLE;
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	struct logs_source *s = source;
	int64_t now = timestamp_monotonic();

	(void)time;
	(void)error;
	keep_checkpoints(s, now);
	/* Unlike packets, a log can wait for an output. That does not count as silence. */
	bool crowded = output_crowded(pipeline_output(s->pipeline));
	int64_t wait = crowded ? BACKLOG_WAIT : follower_read(s->follower) ? 0 : LOOK_EVERY;
	if (crowded && s->silent_since)
		s->silent_since += now - s->looked_at;
	s->looked_at = now;
	s->next_look = now + wait;
	s->due = false;
	if (wait && !s->sensor->capture)
		advance_clock(s, now);
	return SOURCE_GO_ON;
}

/* One more batch, for what was written just before the signal. */
static void finish(void *source)
{
	struct logs_source *s = source;

	if (!output_crowded(pipeline_output(s->pipeline)))
		follower_read(s->follower);
}

const struct source_type logs_source = {
	.check = check,
	.open = open_source,
	.start = start,
	.commit = commit,
	.close = close_source,
	.ops = { next_time, drain_until, .timeout = timeout, .wake = wake, .finish = finish },
};
