#include "daemon/following.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "detect/correlation.h"
#include "detect/dedup.h"
#include "detect/throttle.h"
#include "fleet/fleet.h"
#include "output/sink/output.h"
#include "redis/url.h"
#include "source/logs/checkpoint_writer.h"
#include "source/logs/follow.h"

#define LOOK_EVERY_MS 50
#define BACKLOG_WAIT_MS 5
#define SAVE_EVERY (500 * MILLISECOND)
/* Longer than the pipeline holds any event back. */
#define HELD_AT_MOST (10 * SECOND)
/* The longer a checkpoint waits for a correlation, the more a kill repeats. */
#define WINDOW_WAIT_AT_MOST (3600 * SECOND)

/* The stages that may still hold what the records before a checkpoint gave, in their order. */
enum stage {
	IN_NONE, /* there is no such checkpoint */
	IN_ENRICHER,
	IN_CORRELATIONS,
	IN_TWINS,
	IN_THROTTLE,
	IN_OUTPUTS,
};

struct following {
	struct pipeline *pipeline;
	struct follower *follower;
	struct fleet *fleet; /* or NULL */
	const char **files;  /* the patterns among what is followed */
	size_t file_count;
	bool sets_clock; /* no packets do */
	int64_t log_time, log_time_seen, looked_at, next_look;
	struct checkpoint_file file;
	struct checkpoint_writer *writer;
	struct buffer pending; /* checkpoints that wait for their records' alerts to be safe */
	int64_t pending_since;
	enum stage stage;
	uint64_t mark; /* in that stage, all that the pending records gave is before it */
};

static void take_event(void *context, struct event *e)
{
	struct following *f = context;
	struct event_sink sink = pipeline_sink(f->pipeline);
	int64_t time = e->time;

	if (follower_has_several(f->follower))
		pipeline_expect_twins(f->pipeline);
	sink.emit(sink.context, e);
	if (!f->sets_clock || !time)
		return;
	f->log_time = time;
	f->log_time_seen = 0;
	pipeline_advance(f->pipeline, time);
}

/* The logs' time runs on while they are silent, so that windows end. */
static void advance_clock(struct following *f, int64_t now)
{
	if (!f->log_time_seen)
		f->log_time_seen = now;
	pipeline_advance(f->pipeline,
	                 f->log_time ? f->log_time + (now - f->log_time_seen) : timestamp_now());
}

static void save(struct following *f)
{
	if (!f->pending.failed)
		checkpoint_writer_put(f->writer, buffer_bytes(&f->pending));
	f->stage = IN_NONE;
}

static void enter(struct following *f, enum stage stage, uint64_t mark)
{
	f->stage = stage;
	f->mark = mark;
}

static void keep_checkpoints(struct following *f, int64_t now)
{
	struct pipeline *p = f->pipeline;

	if (f->stage == IN_NONE && now - f->pending_since >= SAVE_EVERY) {
		follower_checkpoints(f->follower, &f->pending);
		f->pending_since = now;
		enter(f, IN_ENRICHER, 0);
	}
	int64_t waited = now - f->pending_since;
	if (f->stage == IN_ENRICHER && (!pipeline_holds_events(p) || waited > HELD_AT_MOST)) {
		correlation_mark(pipeline_correlation(p));
		enter(f, IN_CORRELATIONS, 0);
	}
	if (f->stage == IN_CORRELATIONS &&
	    (correlation_passed_mark(pipeline_correlation(p)) || waited > WINDOW_WAIT_AT_MOST))
		enter(f, IN_TWINS, dedup_mark(pipeline_twins(p)));
	if (f->stage == IN_TWINS && dedup_passed(pipeline_twins(p), f->mark))
		enter(f, IN_THROTTLE, throttle_mark(pipeline_throttle(p)));
	if (f->stage == IN_THROTTLE && throttle_passed(pipeline_throttle(p), f->mark))
		enter(f, IN_OUTPUTS, output_mark(pipeline_output(p)));
	if (f->stage == IN_OUTPUTS && output_is_safe(pipeline_output(p), f->mark))
		save(f);
}

int following_turn(struct following *f, int limit)
{
	if (!f)
		return limit;
	limit = fleet_turn(f->fleet, limit);
	int64_t now = timestamp_monotonic();
	if (now >= f->next_look) {
		keep_checkpoints(f, now);
		/* Unlike packets, a log can wait for an output. It is not silent meanwhile. */
		bool crowded = output_crowded(pipeline_output(f->pipeline));
		int wait = crowded                      ? BACKLOG_WAIT_MS
		           : follower_read(f->follower) ? 0
		                                        : LOOK_EVERY_MS;
		if (crowded && f->log_time_seen)
			f->log_time_seen += now - f->looked_at;
		f->looked_at = now;
		f->next_look = now + wait * MILLISECOND;
		if (wait && f->sets_clock)
			advance_clock(f, now);
	}
	int64_t left = (f->next_look - now + MILLISECOND - 1) / MILLISECOND;
	return left < limit ? (int)left : limit;
}

void following_catch_up(struct following *f)
{
	if (f && !output_crowded(pipeline_output(f->pipeline)))
		follower_read(f->follower);
}

void following_finish(struct following *f)
{
	if (f)
		fleet_finish(f->fleet);
	if (!f || output_backlog(pipeline_output(f->pipeline)))
		return;
	follower_checkpoints(f->follower, &f->pending);
	save(f);
}

static int open_state(struct following *f, const char *folder, struct error *error)
{
	f->file = (struct checkpoint_file){ open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
		                            folder };
	return f->file.folder < 0 ? error_set(error, -EIO, "%s: cannot open it: %m", folder) : 0;
}

int following_check(const struct config *config, struct error *error)
{
	size_t urls = 0;

	for (size_t i = 0; i < config->follow.count; i++) {
		const char *input = config->follow.items[i];
		int err = strstr(input, "://") ? fleet_check_url(input, error) : 0;

		if (err)
			return err;
		urls += redis_url_is(input);
	}
	if (urls > 1)
		return error_set(error, -EINVAL,
		                 "a worker follows one Redis URL; start one for each");
	if (urls && !config->no_capture)
		return error_set(error, -EINVAL, "a worker that follows Redis needs --no-capture");
	return 0;
}

static int sort_inputs(struct following *f, const struct config *config, struct counters *counters,
                       struct error *error)
{
	int err = 0;

	if (!(f->files = calloc(config->follow.count, sizeof(*f->files))))
		return error_no_memory(error);
	for (size_t i = 0; !err && i < config->follow.count; i++) {
		const char *input = config->follow.items[i];

		if (redis_url_is(input))
			err = fleet_open(&f->fleet, input, f->pipeline, counters, error);
		else
			f->files[f->file_count++] = input;
	}
	return err;
}

int following_open(struct following **out, const struct config *config, struct pipeline *pipeline,
                   struct counters *counters, struct error *error)
{
	if (!config->follow.count)
		return 0;
	struct following *f = calloc(1, sizeof(*f));
	if (!f)
		return error_no_memory(error);
	f->pipeline = pipeline;
	f->sets_clock = config->no_capture;
	int err = open_state(f, config->state_dir, error);
	if (!err)
		err = sort_inputs(f, config, counters, error);
	if (err)
		following_close(f);
	else
		*out = f;
	return err;
}

int following_start(struct following *f, const struct config *config, struct counters *counters,
                    struct error *error)
{
	if (!f)
		return 0;
	const struct follow_options options = { .patterns = { f->files, f->file_count },
		                                .excluded = config->outputs,
		                                .checkpoint_file = f->file,
		                                .reader = { .format = config->log_format,
		                                            .time_field = config->time_field,
		                                            .encoding = config->encoding,
		                                            .local_time = config->local_time,
		                                            .year = config->year,
		                                            .counters = counters },
		                                .events = { take_event, f },
		                                .passed = pipeline_recall_sink(f->pipeline) };
	int err = follower_open(&f->follower, &options, error);

	if (!err) {
		/* From now on, a file that is rotated after a kill is looked for. */
		follower_checkpoints(f->follower, &f->pending);
		err = f->pending.failed ? error_no_memory(error)
		                        : checkpoint_writer_open(&f->writer, f->file,
		                                                 buffer_bytes(&f->pending), error);
	}
	return err;
}

void following_close(struct following *f)
{
	if (!f)
		return;
	checkpoint_writer_close(f->writer);
	follower_close(f->follower);
	fleet_close(f->fleet);
	free(f->files);
	if (f->file.folder >= 0)
		close(f->file.folder);
	buffer_free(&f->pending);
	free(f);
}
