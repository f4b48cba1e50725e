#include "engine/file_source.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "enrich/sysmon_join.h"
#include "source/capture/file.h"

static int open_readers(struct file_source *s, const struct log_reader_options *options,
                        struct error *error)
{
	struct bytes start;
	int err = input_open(&s->input, s->path, error);

	if (err || (err = input_peek(s->input, CAPTURE_FILE_MAGIC_SIZE, &start, error)))
		return err;
	s->progress.size = input_progress(s->input).size;
	return capture_file_recognise(start)
	               ? capture_file_open(&s->capture, s->input, options->counters, error)
	               : log_reader_open(&s->log, s->input, options, error);
}

static void close_readers(struct file_source *s)
{
	capture_file_close(s->capture);
	log_reader_close(s->log);
	input_close(s->input);
	s->capture = NULL;
	s->log = NULL;
	s->input = NULL;
}

static void end(struct file_source *s)
{
	close_readers(s);
	if (s->family && !--s->family->unfinished)
		log_history_clear(&s->family->history);
	s->family = NULL;
	s->ended = true;
}

static void fail(struct file_source *s, const struct error *error)
{
	s->failed = true;
	s->failure = strdup(error->text);
}

/* 1, 0 at the end, LOG_READER_WAITS, or an errno. An item with no time keeps the last one's. */
static int read_item(struct file_source *s, struct error *error)
{
	int got = s->capture ? capture_file_next(s->capture, &s->packet, error)
	                     : log_reader_next(s->log, &s->event, error);

	if (got <= 0 || got == LOG_READER_WAITS)
		return got;
	int64_t time = s->capture ? s->packet.time : s->event->time;
	if (!s->capture && !s->leads)
		s->leads = sysmon_join_learns_from(s->event);
	if (s->leads && time > SYSMON_JOIN_LEAD)
		time -= SYSMON_JOIN_LEAD;
	if (time)
		s->time = time;
	return 1;
}

static void note_progress(struct file_source *s, uint64_t done)
{
	if (done > s->progress.done) {
		s->set->progress.done += done - s->progress.done;
		s->progress.done = done;
	}
}

/* False while the item's block is not parsed. */
static bool read_ahead(struct file_source *s)
{
	struct error error;
	int got = read_item(s, &error);

	if (got == LOG_READER_WAITS)
		return false;
	s->has_item = got > 0;
	note_progress(s, got > 0 ? input_progress(s->input).done : s->progress.size);
	if (got < 0)
		fail(s, &error);
	if (got <= 0)
		end(s);
	return true;
}

static int start(struct file_source *s, struct error *error)
{
	struct log_reader_options options = s->set->logs;

	options.history = s->family ? &s->family->history : NULL;
	int err = open_readers(s, &options, error);
	if (!err)
		read_ahead(s);
	return err;
}

/* Learns when the file starts, without counting or logging anything. */
static int preview(struct file_source *s, struct error *error)
{
	struct log_reader_options options = s->set->logs;

	options.quiet = true;
	if (counters_open(&options.counters))
		return error_no_memory(error);
	int err = open_readers(s, &options, error);
	if (!err)
		read_item(s, error);
	close_readers(s);
	counters_close(options.counters);
	return err;
}

int file_source_open(struct file_source *s, bool lazily, struct error *error)
{
	struct stat info;

	if (lazily && strcmp(s->path, "-") != 0 && stat(s->path, &info) == 0 &&
	    S_ISREG(info.st_mode))
		return preview(s, error);
	return start(s, error);
}

void file_source_close(struct file_source *s)
{
	end(s);
	free(s->failure);
}

struct log_block *file_source_cut(struct file_source *s, bool waiting)
{
	return s->log ? log_reader_cut(s->log, s->set->blocks, waiting) : NULL;
}

static int64_t next_time(void *source)
{
	struct file_source *s = source;

	if (s->input && !s->has_item && !read_ahead(s))
		return SOURCE_BUSY;
	return s->ended ? SOURCE_ENDED : s->time;
}

/* One item at a time, since the merger's caller moves the pipeline's clock between two. */
static int drain_until(void *source, int64_t time, struct error *error)
{
	struct file_source *s = source;
	struct file_set *set = s->set;

	(void)time;
	if (!s->input && start(s, error)) {
		fail(s, error);
		end(s);
	}
	if (!s->has_item)
		return SOURCE_GO_ON;
	s->has_item = false;
	lateness_note(&set->lateness, s->path, s->time);
	if (!s->capture) {
		set->logged_traffic |= log_event_is_traffic(s->event);
		set->logged_process |= log_event_names_process(s->event);
		set->events.emit(set->events.context, s->event);
	} else if (capture_filter_passes(set->filter, &s->packet)) {
		flow_table_packet(set->flows, &s->packet);
	}
	return SOURCE_GO_ON;
}

const struct source_ops file_source_ops = { .next_time = next_time, .drain_until = drain_until };
