#include "engine/file_source.h"

#include <stdlib.h>

#include "enrich/sysmon_join.h"
#include "source/capture/file.h"

struct source {
	const struct source_target *target;
	struct input *input;
	struct capture_file *capture; /* one of these two */
	struct log_reader *log;
	struct packet packet;
	struct event *event;
	bool leads; /* it holds Sysmon's events */
};

static int open_reader(struct source *s, struct log_history *history, struct error *error)
{
	const struct log_reader_options log = { .format = s->target->config->log_format,
		                                .time_field = s->target->config->time_field,
		                                .encoding = s->target->config->encoding,
		                                .local_time = s->target->config->local_time,
		                                .year = s->target->config->year,
		                                .history = history,
		                                .counters = s->target->counters,
		                                .quiet = s->target->quiet };
	struct bytes start;
	int err = input_peek(s->input, CAPTURE_FILE_MAGIC_SIZE, &start, error);

	if (err)
		return err;
	return capture_file_recognise(start)
	               ? capture_file_open(&s->capture, s->input, s->target->counters, error)
	               : log_reader_open(&s->log, s->input, &log, error);
}

struct log_block *source_cut(struct source *s, bool waiting)
{
	return s->log ? log_reader_cut(s->log, s->target->blocks, waiting) : NULL;
}

int source_open(struct source **out, const char *path, const struct source_target *target,
                struct log_history *history, struct error *error)
{
	struct source *s = calloc(1, sizeof(*s));

	if (!s)
		return error_no_memory(error);
	s->target = target;
	int err = input_open(&s->input, path, error);
	if (err || (err = open_reader(s, history, error))) {
		source_close(s);
		return err;
	}
	*out = s;
	return 0;
}

void source_close(struct source *s)
{
	if (!s)
		return;
	capture_file_close(s->capture);
	log_reader_close(s->log);
	input_close(s->input);
	free(s);
}

int source_next(struct source *s, int64_t *time, struct error *error)
{
	int got = s->capture ? capture_file_next(s->capture, &s->packet, error)
	                     : log_reader_next(s->log, &s->event, error);

	if (got == LOG_READER_WAITS)
		return got;
	if (got > 0)
		*time = s->capture ? s->packet.time : s->event->time;
	if (got > 0 && !s->capture && !s->leads)
		s->leads = sysmon_join_learns_from(s->event);
	if (got > 0 && s->leads && *time > SYSMON_JOIN_LEAD)
		*time -= SYSMON_JOIN_LEAD;
	return got;
}

void source_deliver(struct source *s)
{
	if (!s->capture)
		s->target->events.emit(s->target->events.context, s->event);
	else if (capture_filter_passes(s->target->filter, &s->packet))
		flow_table_packet(s->target->net, &s->packet);
}

struct input_progress source_progress(const struct source *s)
{
	return input_progress(s->input);
}
