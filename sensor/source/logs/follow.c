#include "source/logs/follow.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "source/logs/follow_files.h"

#define RECORDS_AT_ONCE 512
#define SCAN_EVERY (250 * MILLISECOND)
/* A program writes to its renamed log until it is told to reopen it. */
#define ROTATED_WAIT (30 * SECOND)
#define FORMAT_WAIT (5 * SECOND)

static const struct counter_def counter_defs[] = {
	[FILES] = { "followed_files", COUNTER_GAUGE, "logs that are followed" },
	[ROTATIONS] = { "followed_rotations", COUNTER_TOTAL, "rotations of followed logs" },
	[UNREADABLE] = { "followed_files_unreadable", COUNTER_LOSS,
	                 "followed logs that could not be read, or were beyond the cap" },
	[LOST] = { "followed_files_lost", COUNTER_LOSS,
	           "rotated logs whose unread end, if they had one, was not found" },
	[UNNAMED] = { "followed_files_unnamed", COUNTER_TOTAL,
	              "followed logs whose events name the pattern, as too many paths are held" },
};

static int open_reader(struct follower *f, struct tail *t, struct error *error)
{
	struct log_reader_options options = f->options.reader;

	options.resume = t->at.position;
	options.history = &t->name->history;
	/* A writer that does not append leaves a hole after a truncation. */
	if (lseek(t->fd, 0, SEEK_DATA) < 0)
		lseek(t->fd, 0, SEEK_SET);
	int err = input_open_fd(&t->input, t->fd, t->at.path, error);
	if (err)
		return err;
	input_set_growing(t->input, !t->ending && !t->compressed);
	if ((err = log_reader_open(&t->reader, t->input, &options, error)))
		follow_close_reader(t);
	return err;
}

/* Events may be held long after their file is gone, so they get a path that is never freed. */
static const char *event_path(struct follower *f, struct tail *t)
{
	if (!t->event_path && !(t->event_path = follow_names_keep(&f->names, t->at.path))) {
		t->event_path = follow_pattern_of(f, t->at.path);
		counter_add(&f->counters[UNNAMED], 1);
	}
	return t->event_path;
}

static void read_records(struct follower *f, struct tail *t, size_t *budget)
{
	struct error error;
	struct event *event;
	int got = t->reader ? 0 : open_reader(f, t, &error);

	for (; t->reader && *budget; --*budget) {
		if ((got = log_reader_next(t->reader, &event, &error)) <= 0)
			break;
		event->origin.path = event_path(f, t);
		if (got == LOG_READER_PASSED) {
			f->options.passed.emit(f->options.passed.context, event);
			continue;
		}
		f->options.events.emit(f->options.events.context, event);
		t->at.position = log_reader_position(t->reader);
	}
	t->has_more = got > 0 || !*budget;
	if (got >= 0 || got == -EAGAIN)
		return;
	t->failed = true;
	counter_add(&f->counters[UNREADABLE], 1);
	log_warning("%s; the file is left alone until it is rotated", error.text);
}

static void consider_silence(struct tail *t)
{
	int64_t silence = timestamp_monotonic() - t->last_active;

	if (!t->reader && t->at.size && !t->failed && !t->format_reported &&
	    silence > FORMAT_WAIT) {
		t->format_reported = true;
		log_warning("%s: is in no known format so far; --log-format names one", t->at.path);
	}
	if (t->named || t->ending || silence < ROTATED_WAIT)
		return;
	/* One more reading gives a last line with no break, and records that were left open. */
	t->ending = t->has_more = true;
	if (t->input)
		input_set_growing(t->input, false);
}

static bool waits_for_older(const struct follower *f, const struct tail *t)
{
	for (const struct tail *older = f->tails; older < t; older++)
		if (older->has_more && older->at.path == t->at.path)
			return true;
	return false;
}

/* A log's history goes with the last of its files. */
static void end_tail(struct follower *f, struct tail *t)
{
	struct follow_name *name = t->name;

	follow_remove_tail(f, t);
	if (!name->files)
		log_history_clear(&name->history);
}

/* Reads up to `budget` records of one file. False if that file was closed and removed. */
static bool serve(struct follower *f, struct tail *t, size_t budget)
{
	bool whole = follow_look_at(t);

	if (whole && !t->has_more)
		consider_silence(t);
	if (t->failed || !t->at.size)
		t->has_more = false;
	if (whole && t->has_more && !waits_for_older(f, t)) {
		read_records(f, t, &budget);
		whole = follow_look_at(t); /* so that the checkpoint covers all that was read */
	}
	if (!whole)
		follow_leave_truncated(f, t);
	else if (t->ending && !t->has_more)
		end_tail(f, t);
	else
		return true;
	return false;
}

bool follower_read(struct follower *f)
{
	size_t busy = 1;
	bool more = false;

	if (timestamp_monotonic() >= f->next_scan) {
		f->next_scan = timestamp_monotonic() + SCAN_EVERY;
		follow_scan(f);
	}
	for (size_t i = 0; i < f->count; i++)
		busy += f->tails[i].has_more;
	for (size_t i = 0; i < f->count;)
		if (serve(f, &f->tails[i], 1 + RECORDS_AT_ONCE / busy))
			more |= f->tails[i++].has_more;
	return more || !f->next_scan;
}

bool follower_has_several(const struct follower *f)
{
	for (size_t i = 1; i < f->count; i++)
		if (f->tails[i].name != f->tails[0].name)
			return true;
	return f->options.patterns.count > 1;
}

void follower_checkpoints(const struct follower *f, struct buffer *text)
{
	checkpoints_begin(text);
	for (size_t i = 0; i < f->count; i++)
		checkpoints_add(text, &f->tails[i].at);
}

int follower_open(struct follower **out, const struct follow_options *options, struct error *error)
{
	struct counter *counters =
		counters_register(options->reader.counters, counter_defs, COUNT_OF(counter_defs));
	struct follower *f = counters ? calloc(1, sizeof(*f)) : NULL;

	if (!f || follow_names_init(&f->names, MAX_NAMES, MAX_EVENT_PATHS)) {
		follower_close(f);
		return error_no_memory(error);
	}
	encoding_preload(options->reader.encoding);
	f->options = *options;
	f->counters = counters;
	follow_resume(f);
	follow_scan(f);
	*out = f;
	return 0;
}

void follower_close(struct follower *f)
{
	if (!f)
		return;
	while (f->count)
		follow_remove_tail(f, &f->tails[f->count - 1]);
	follow_names_free(&f->names);
	free(f);
}
