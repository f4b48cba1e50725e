#include "source/logs/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "privsep/privsep_files.h"
#include "source/logs/block.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/template.h"
#include "source/logs/year.h"

#define PROBLEMS_SHOWN 5
#define LOOK_AT_MOST ((size_t)256 << 10)
#define RECORDS_BETWEEN_TRIES 256 /* to cut a block, after a try that found no place */
#define MAX_BLIND_SPOTS 8
#define END_OF_1970 (INT64_C(365) * 86400 * SECOND)

enum {
	RECORDS,
	UNREADABLE,
	NO_TIME,
	FORGOTTEN,
	FIELDS_DROPPED
};

static const struct counter_def counter_defs[] = {
	[RECORDS] = { "records", COUNTER_TOTAL, "log records read" },
	[UNREADABLE] = { "records_unreadable", COUNTER_LOSS, "unreadable log records" },
	[NO_TIME] = { "records_without_time", COUNTER_TOTAL, "log records with no readable time" },
	[FORGOTTEN] = { "auditd_processes_forgotten", COUNTER_TOTAL,
	                "auditd's processes forgotten to make room" },
	[FIELDS_DROPPED] = { "record_fields_dropped", COUNTER_LOSS,
	                     "fields of log records beyond the limits on their number and names" },
};

struct log_reader {
	struct input *input;
	struct log_parser parser;
	struct line_template *layout; /* if the user gave a format string */
	struct unwrapper unwrapper;
	struct process *assumed;
	const char *blind_spots[MAX_BLIND_SPOTS]; /* those that a warning has named */
	struct bytes time_field;
	struct counter *counters;
	bool quiet, time_reported, absence_reported, epoch_reported, year_reported;
	bool encoding_reported;
	uint64_t records, unreadable;
	uint64_t last_line;
	struct log_position resume;
	struct year year;
	struct text_input text;
	struct record record;
	struct log_block *queue; /* cut from the text, so they come before what is left of it */
	unsigned queued;
	uint64_t next_cut;
	struct log_blocks *blocks;
};

bool log_reader_register(struct counters *counters)
{
	return counters_register(counters, counter_defs, COUNT_OF(counter_defs));
}

static int refuse(struct error *error, const char *name, const char *why)
{
	struct buffer formats = { 0 };

	log_format_list(&formats);
	error_format(error, "%s: %s %s", name, why, buffer_text(&formats));
	buffer_free(&formats);
	return -EINVAL;
}

/* The caller frees `*layout`, which is set if the name is a format string. */
static int find_format(const char *name, const struct log_format **out,
                       struct line_template **layout, struct error *error)
{
	if (!template_is_meant(name)) {
		*out = log_format_named(name);
		return *out ? 0 : refuse(error, name, "no such log format; the formats are");
	}
	int err = template_compile(layout, name, error);
	if (!err)
		*out = &(*layout)->format;
	return err;
}

int log_reader_check_format(const char *name, struct error *error)
{
	const struct log_format *format;
	struct line_template *layout = NULL;
	int err = find_format(name, &format, &layout, error);

	free(layout);
	return err;
}

/* True once it is known how to read the input. A line that is not whole yet is not judged. */
static bool choose_format(struct log_reader *r, struct bytes start, bool ended)
{
	const struct log_format *forced = r->parser.forced;
	size_t last = bytes_find_last(start, '\n');
	struct bytes text = bytes_trim(start);

	if (!text.len)
		return false;
	struct bytes lines = ended ? start : bytes_first(start, last < start.len ? last : 0);
	const struct log_format *envelope =
		envelope_of_text(json_stream_recognise(text) ? text : lines, r->unwrapper.forced);
	if (envelope && (!envelope_is_kind(forced) || envelope == &log_format_json)) {
		r->parser.lines.bare_cr = line_stream_has_bare_cr(start);
		r->parser.line_format = envelope->read_line ? envelope : NULL;
		return true;
	}
	/* Only a whole line shows whether the named format has an envelope around it. */
	if (forced && !lines.len && !(forced->read && json_stream_recognise(text)))
		return false;
	if (forced ? !forced->read_line || (forced->read && json_stream_recognise(text))
	           : json_stream_recognise(text))
		return true;
	const struct log_format *found = forced ? forced : log_format_of_lines(lines, ended);
	r->parser.lines.bare_cr = line_stream_has_bare_cr(start);
	r->parser.line_format = found && found->read_line ? found : NULL;
	return found;
}

/* ASCII in UTF-16 has a zero in every other byte. A crash leaves zeroes too, but in a run. */
static bool has_alternate_zeroes(struct bytes b)
{
	return b.len >= 4 && !b.p[0] == !b.p[2] && !b.p[1] == !b.p[3] && !b.p[0] != !b.p[1];
}

/* Waits for no more of a pipe than it takes to decide. */
static int recognise(struct log_reader *r, struct error *error)
{
	struct bytes start = { 0 };
	size_t had;
	int err;

	do {
		had = start.len;
		err = text_input_peek(&r->text, had + 1, &start, error);
		if (has_alternate_zeroes(start))
			return error_set(error, -EINVAL,
			                 "%s: every other byte is zero; if it is UTF-16 with no "
			                 "byte-order mark, give --encoding UTF-16%s",
			                 input_name(r->input), start.p[0] ? "LE" : "BE");
		if (choose_format(r, start,
		                  !err && (start.len == had || start.len >= LOOK_AT_MOST)))
			return 0;
	} while (!err && start.len > had && start.len < LOOK_AT_MOST);
	/* A growing file has no end to wait for: a header and one row must do for CSV. */
	struct bytes lines = bytes_first(start, bytes_find_last(start, '\n'));
	if (err == -EAGAIN && bytes_find(lines, '\n') < bytes_find_last(start, '\n') &&
	    lines.len < start.len && choose_format(r, lines, true))
		return 0;
	if (err)
		return err;
	if (!bytes_trim(start).len)
		return error_set(error, -EINVAL, "%s: is empty; give a capture or a log",
		                 input_name(r->input));
	if (bytes_starts(start, BYTES("ElfFile")))
		return error_set(
			error, -EINVAL,
			"%s: is a binary Windows event log; convert it with 'evtx_dump -o jsonl'",
			input_name(r->input));
	return refuse(error, input_name(r->input),
	              "is not a pcap or pcapng capture, nor a log in one of these formats:");
}

static int64_t last_written(const char *path)
{
	struct stat info;
	bool known = privsep_stat(path, &info) == 0 && S_ISREG(info.st_mode) && info.st_mtime > 0 &&
	             info.st_mtime < TIMESTAMP_MAX / SECOND;

	return known ? info.st_mtime * SECOND : timestamp_now();
}

static int open_state(struct log_reader *r, struct error *error)
{
	if (!r->parser.line_format || !r->parser.line_format->state_size)
		return 0;
	r->parser.line_state = calloc(1, r->parser.line_format->state_size);
	return r->parser.line_state ? 0 : error_no_memory(error);
}

int log_reader_open(struct log_reader **out, struct input *input,
                    const struct log_reader_options *options, struct error *error)
{
	struct log_reader *r = calloc(1, sizeof(*r));

	if (!r)
		return error_no_memory(error);
	r->input = input;
	r->parser.path = input_path(input);
	int err = options->format
	                  ? find_format(options->format, &r->parser.forced, &r->layout, error)
	                  : 0;
	if (err) {
		free(r);
		return err;
	}
	r->parser.unwrapper = &r->unwrapper;
	r->unwrapper.forced = envelope_is_kind(r->parser.forced) ? NULL : r->parser.forced;
	r->assumed = options->assumed;
	r->time_field = bytes_of(options->time_field);
	r->quiet = options->quiet;
	r->resume = options->resume;
	r->record.history = options->history;
	r->parser.stream = (struct json_stream){ .text = &r->text, .line = 1 };
	r->parser.lines.text = &r->text;
	r->record.clock = (struct timestamp_context){ .local = options->local_time,
		                                      .year = options->year,
		                                      .near = last_written(input_path(input)),
		                                      .date_order = options->date_order };
	r->record.decimal_mark = options->decimal_mark;
	r->counters = counters_register(options->counters, counter_defs, COUNT_OF(counter_defs));
	err = r->counters ? text_input_init(&r->text, input, options->encoding, error)
	                  : error_no_memory(error);
	if (err || (err = recognise(r, error)) || (err = open_state(r, error))) {
		log_reader_close(r);
		return err;
	}
	*out = r;
	return 0;
}

void log_reader_close(struct log_reader *r)
{
	if (!r)
		return;
	if (r->parser.line_format && r->parser.line_state && r->parser.line_format->release)
		r->parser.line_format->release(r->parser.line_state);
	free(r->parser.line_state);
	record_free(&r->record);
	unwrap_free(&r->unwrapper);
	log_block_free_all(r->queue);
	json_stream_free(&r->parser.stream);
	text_input_free(&r->text);
	free(r->layout);
	free(r);
}

static void count_unreadable(struct log_reader *r, const struct record *record)
{
	counter_add(&r->counters[UNREADABLE], 1);
	if (++r->unreadable <= PROBLEMS_SHOWN && !r->quiet)
		log_warning("%s:%" PRIu64 ": the record is skipped: %s%s", input_name(r->input),
		            record->event.origin.record, record->problem,
		            r->unreadable == PROBLEMS_SHOWN ? " (further ones are only counted)"
		                                            : "");
}

static void count_timeless(struct log_reader *r, const struct record *record)
{
	counter_add(&r->counters[NO_TIME], 1);
	if (!record->bad_time.len && !r->absence_reported && !r->quiet) {
		r->absence_reported = true;
		log_warning("%s:%" PRIu64 ": the record has no time, so it is matched without one; "
		            "if a field holds it, name that with --time-field",
		            input_name(r->input), record->event.origin.record);
	}
	if (!record->bad_time.len || r->time_reported || r->quiet)
		return;
	r->time_reported = true;
	log_warning("%s:%" PRIu64 ": '%.*s' %s; such records are matched without a time, so write "
	            "times as 2026-03-10T12:00:00Z",
	            input_name(r->input), record->event.origin.record,
	            BYTES_ARG(bytes_first(record->bad_time, 40)),
	            record->bad_time_reading == TIMESTAMP_AMBIGUOUS
	                    ? "may have the day or the month first, which --date-order settles"
	                    : "is no time in a known form");
}

/* The text has shown such bytes, perhaps ahead of this record. */
static void say_if_not_utf8(struct log_reader *r, const struct event *e)
{
	for (size_t i = 0; i < e->native_count && !r->encoding_reported; i++) {
		const struct native *n = &e->natives[i];

		r->encoding_reported = text_valid_length(n->name) < n->name.len ||
		                       text_valid_length(n->value) < n->value.len;
		if (r->encoding_reported)
			log_warning("%s:%" PRIu64
			            ": the field '%.*s' is not UTF-8, so rules may miss "
			            "its text; name the file's character set, as in --encoding "
			            "windows-1252",
			            input_name(r->input), e->origin.record,
			            BYTES_ARG(bytes_first(n->name, 40)));
	}
}

static void say_what_is_missing(struct log_reader *r, const struct record *record)
{
	size_t at = 0;

	if (record->event.time && record->event.time < END_OF_1970 && !r->epoch_reported) {
		r->epoch_reported = true;
		log_warning("%s:%" PRIu64
		            ": the record's time reads as one in 1970; if another field "
		            "holds the right one, name that with --time-field",
		            input_name(r->input), record->event.origin.record);
	}
	if (r->text.not_utf8)
		say_if_not_utf8(r, &record->event);
	if (record->year_guessed && !r->year_reported) {
		char time[TIMESTAMP_TEXT_SIZE];

		r->year_reported = true;
		timestamp_format(record->event.time, time);
		log_warning("%s: its times have no year, so the file's date gives %.4s; --year and "
		            "--timezone say otherwise",
		            input_name(r->input), time);
	}
	while (record->blind && at < MAX_BLIND_SPOTS && r->blind_spots[at] &&
	       strcmp(r->blind_spots[at], record->blind) != 0)
		at++;
	if (!record->blind || at == MAX_BLIND_SPOTS || r->blind_spots[at])
		return;
	r->blind_spots[at] = record->blind;
	if (record->blind_value.len)
		log_warning("%s:%" PRIu64 ": '%.*s' %s", input_name(r->input),
		            record->event.origin.record,
		            BYTES_ARG(bytes_first(record->blind_value, 40)), record->blind);
	else
		log_warning("%s:%" PRIu64 ": %s", input_name(r->input), record->event.origin.record,
		            record->blind);
}

static void assume_process(const struct log_reader *r, struct record *record)
{
	struct event *e = &record->event;

	if (!log_event_is_traffic(e) || log_event_names_process(e))
		return;
	event_set_process(e, r->assumed, ATTRIBUTION_ASSUMED);
	if (record->blind && strcmp(record->blind, BLIND_NO_PROCESS) == 0)
		record->blind = NULL;
}

struct log_block *log_reader_cut(struct log_reader *r, struct log_blocks *blocks, bool waiting)
{
	if (r->queued >= (waiting ? blocks->depth : 1) || !blocks->left || r->records < r->next_cut)
		return NULL;
	struct log_block *block = log_block_cut(&r->parser, r->record.clock), **end = &r->queue;
	if (!block) {
		r->next_cut = r->records + RECORDS_BETWEEN_TRIES;
		return NULL;
	}
	while (*end)
		end = &(*end)->next;
	r->queued++;
	r->blocks = blocks;
	blocks->left--;
	return *end = block;
}

static int next_record(struct log_reader *r, struct record **out, struct error *error)
{
	for (struct log_block *block; (block = r->queue);) {
		if (!block->ready)
			return LOG_READER_WAITS;
		if (log_block_next(block, &r->record, out, error) > 0)
			return 1;
		r->queue = block->next;
		r->queued--;
		block->next = r->blocks->spent;
		r->blocks->spent = block;
		r->blocks->left++;
	}
	*out = &r->record;
	return log_parser_next(&r->parser, *out, error);
}

int log_reader_next(struct log_reader *r, struct event **event, struct error *error)
{
	struct record *record;
	int got;

	while ((got = next_record(r, &record, error)) == 1 && (record->skip || record->problem))
		if (record->problem && (r->records >= r->resume.records ||
		                        record->event.origin.record > r->resume.line))
			count_unreadable(r, record);
	if (!got && r->unreadable && !r->records)
		return error_set(error, INPUT_CORRUPT, "%s: no record could be read",
		                 input_name(r->input));
	if (got != 1)
		return got;
	if (record->event.origin.record > r->last_line)
		r->last_line = record->event.origin.record;
	const struct native *time =
		r->time_field.len ? event_native(&record->event, r->time_field) : NULL;
	if (time)
		record_set_time(record, time->value);
	year_follow(&r->year, record);
	if (r->records < r->resume.records && r->last_line <= r->resume.line) {
		r->records++;
		*event = &record->event;
		return LOG_READER_PASSED;
	}
	r->records++;
	counter_add(&r->counters[RECORDS], 1);
	if (record->forgot_process)
		counter_add(&r->counters[FORGOTTEN], 1);
	if (record->dropped)
		counter_add(&r->counters[FIELDS_DROPPED], record->dropped);
	if (r->assumed)
		assume_process(r, record);
	if (!record->event.time)
		count_timeless(r, record);
	if (!r->quiet)
		say_what_is_missing(r, record);
	*event = &record->event;
	return 1;
}

struct log_position log_reader_position(const struct log_reader *r)
{
	return (struct log_position){ r->records, r->last_line };
}
