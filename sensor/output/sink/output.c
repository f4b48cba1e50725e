#include "output/sink/output.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timestamp.h"
#include "output/format/encoder_table.h"
#include "output/format/progress.h"
#include "output/format/record_id.h"
#include "output/format/summary.h"
#include "output/redact/redact_key.h"
#include "output/sink/delivery.h"
#include "output/spool/spool_folder.h"

#define DEFAULT_QUEUE_BYTES ((size_t)32 << 20)

struct destination {
	struct delivery *delivery;
	struct encoder *encoder; /* NULL if it takes the same bytes as the destination before it */
};

struct output {
	bool live, redact;
	bool text_on_stdout;
	struct counters *counters;
	char host[HOST_NAME_MAX + 1];
	struct buffer relayed_host;
	struct redactor *redactor;
	struct record_ids *ids;
	struct buffer encoded;
	struct summary summary;
	struct progress progress;
	uint64_t emitted;
	struct output_options given; /* kept for output_start() */
	int state;                   /* the state folder, or a negative errno */
	size_t count;
	struct destination destinations[];
};

static int open_stages(struct output *o, const char *key_file, struct error *error)
{
	struct hash_key key;
	int err = redact_load_key(&key, o->redact ? key_file : NULL, error);

	if (err)
		return err;
	if (o->live)
		gethostname(o->host, sizeof(o->host) - 1);
	if (redact_open(&o->redactor, key) || record_ids_open(&o->ids, o->redactor) ||
	    summary_init(&o->summary))
		return error_no_memory(error);
	return 0;
}

static int terminal_of(const struct destination *d)
{
	return delivery_sink(d->delivery)->terminal_fd;
}

/* `format` is NULL for the one that suits the destination. */
static int add_destination(struct output *o, const char *text, const struct encoder_ops *format,
                           const struct output_options *given, struct error *error)
{
	size_t queue_bytes = given->queue_bytes ? given->queue_bytes : DEFAULT_QUEUE_BYTES;
	const struct sink_options options = { .destination = text,
		                              .live = o->live,
		                              .bar_shown = &o->progress.shown,
		                              .counters = o->counters,
		                              .rotate_bytes = given->rotate_bytes,
		                              .rotate_count = given->rotate_count };
	struct destination *d = &o->destinations[o->count];
	int err = delivery_open(&d->delivery, options, queue_bytes, error);

	if (err)
		return err;
	o->count++;
	const struct sink *sink = delivery_sink(d->delivery);
	if (!format)
		format = sink->terminal_fd >= 0 ? &text_encoder_ops : &ecs_encoder_ops;
	o->text_on_stdout |= sink->is_stdout && format == &text_encoder_ops;
	/* The pipe's reader, such as jq or less, may be writing to the same terminal. */
	o->progress.enabled &= !(sink->is_stdout && sink->is_pipe);
	if (d > o->destinations && terminal_of(d) == terminal_of(d - 1))
		return 0;
	d->encoder = format->open(terminal_style_of(sink->terminal_fd));
	return d->encoder ? 0 : error_no_memory(error);
}

/* Standard output and terminals get no spool, because the next run may have another reader. */
static bool wants_spool(const struct destination *d)
{
	return !delivery_sink(d->delivery)->is_stdout && terminal_of(d) < 0;
}

static int open_spools(struct output *o, struct error *error)
{
	const struct output_options *options = &o->given;
	struct spool_claim *claims = calloc(o->count + 1, sizeof(*claims)), *claim = claims;
	struct destination *d, *end = o->destinations + o->count;

	if (!claims)
		return error_no_memory(error);
	for (d = o->destinations; d < end; d++)
		if (wants_spool(d))
			*claim++ = (struct spool_claim){
				.format = options->format ? options->format : "ecs",
				.destination = delivery_sink(d->delivery)->name,
			};
	int err = spool_folder_open(o->state, options->state_dir, claims, (size_t)(claim - claims),
	                            options->spool_bytes, o->counters, error);
	for (d = o->destinations, claim = claims; d < end; d++) {
		struct spool *spool = wants_spool(d) ? claim++->spool : NULL;

		if (spool && !err)
			err = delivery_use_spool(d->delivery, spool, error);
		else
			spool_close(spool);
	}
	free(claims);
	return err;
}

static void close_state(struct output *o)
{
	if (o->state >= 0)
		close(o->state);
	o->state = -EBADF;
}

int output_start(struct output *o, struct error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < o->count; i++)
		err = delivery_start(o->destinations[i].delivery, error);
	if (!err && o->given.state_dir)
		err = open_spools(o, error);
	close_state(o);
	return err;
}

int output_open(struct output **out, const struct output_options *options, struct error *error)
{
	size_t count = options->destination_count ? options->destination_count : 1;
	const struct encoder_ops *format = NULL;
	int err = options->format ? encoder_find(&format, options->format, error) : 0;

	if (err)
		return err;
	struct output *o = calloc(1, sizeof(*o) + count * sizeof(o->destinations[0]));
	if (!o)
		return error_no_memory(error);
	o->given = *options;
	o->state = -EBADF;
	o->live = options->live;
	o->redact = !options->no_redact;
	o->counters = options->counters;
	progress_init(&o->progress, !o->live, timestamp_monotonic());
	err = open_stages(o, options->key_file, error);
	for (size_t i = 0; !err && i < count; i++)
		err = add_destination(o,
		                      options->destination_count ? options->destinations[i] : "-",
		                      format, options, error);
	/* Opened now, because the daemon may have dropped root by the time of output_start(). */
	if (!err && options->state_dir &&
	    (o->state = open(options->state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		o->state = -errno;
	if (!err && !options->start_later)
		err = output_start(o, error);
	if (err) {
		output_close(o);
		return err;
	}
	*out = o;
	return 0;
}

void output_close(struct output *o)
{
	if (!o)
		return;
	for (struct destination *d = o->destinations; d < o->destinations + o->count; d++) {
		delivery_close(d->delivery);
		if (d->encoder)
			d->encoder->ops->close(d->encoder);
	}
	close_state(o);
	progress_end(&o->progress);
	summary_free(&o->summary);
	buffer_free(&o->encoded);
	buffer_free(&o->relayed_host);
	record_ids_close(o->ids);
	redact_close(o->redactor);
	free(o);
}

/*
 * A relayed event keeps the name of the host that saw it, so every worker writes the same record.
 */
static const char *host_of(struct output *o, const struct event *e)
{
	if (!e->relayed)
		return o->live ? o->host : NULL;
	buffer_clear(&o->relayed_host);
	buffer_add(&o->relayed_host, encoder_relayed_host(e));
	return o->relayed_host.len ? buffer_text(&o->relayed_host) : NULL;
}

/* Gives the record its id, and puts redacted copies in it. False when memory runs out. */
static bool prepare(struct output *o, struct output_record *record)
{
	record->host = host_of(o, record->event);
	record->id = record_id(o->ids, record);
	if (o->redact && record->alert) {
		record->alert = redact_alert(o->redactor, record->alert);
		record->event = record->alert ? record->alert->event : NULL;
	} else if (o->redact) {
		record->event = redact_event(o->redactor, record->event);
	}
	return record->event && record->id.len;
}

static unsigned rank_of(const struct event *event, const struct alert *alert)
{
	if (alert)
		return RANK_OF_LEVEL(alert->rule->level);
	/*
	 * Only this sensor's loss reports outrank alerts: a log can hold any number of another's.
	 */
	return event_has(event, FIELD_LOSSES) && !event->origin.path ? RANK_LOSSES : RANK_EVENT;
}

static void emit(struct output *o, struct event *event, const struct alert *alert)
{
	struct output_record record = { .event = event, .alert = alert };
	unsigned rank = rank_of(event, alert);

	o->emitted++;
	event_add_community_id(event);
	bool ready = prepare(o, &record);

	for (struct destination *d = o->destinations; d < o->destinations + o->count; d++) {
		if (ready && d->encoder) {
			buffer_clear(&o->encoded);
			d->encoder->ops->encode(d->encoder, &record, &o->encoded);
		}
		delivery_add(d->delivery,
		             ready && !o->encoded.failed ? buffer_bytes(&o->encoded)
		                                         : bytes_make(NULL, 0),
		             rank);
	}
}

void output_alert(struct output *o, const struct alert *alert)
{
	summary_count(&o->summary, alert->rule);
	emit(o, alert->event, alert);
}

void output_event(struct output *o, struct event *event)
{
	emit(o, event, NULL);
}

void output_flush(struct output *o)
{
	for (size_t i = 0; i < o->count; i++)
		delivery_flush(o->destinations[i].delivery);
}

/* A destination whose reader has left counts only when no other is left. */
static bool status_of(struct output *o, size_t at, struct delivery_status *status)
{
	*status = delivery_status(o->destinations[at].delivery);
	return !status->reader_left || output_stopped(o);
}

size_t output_backlog(struct output *o)
{
	struct delivery_status status;
	size_t most = 0;

	for (size_t i = 0; i < o->count; i++)
		if (status_of(o, i, &status) && status.unsafe_bytes > most)
			most = status.unsafe_bytes;
	return most;
}

uint64_t output_mark(const struct output *o)
{
	return o->emitted;
}

bool output_is_safe(struct output *o, uint64_t mark)
{
	struct delivery_status status;

	for (size_t i = 0; i < o->count; i++)
		if (status_of(o, i, &status) && status.safe_count < mark)
			return false;
	return true;
}

bool output_crowded(struct output *o)
{
	bool any_crowded = false, any_works = false;
	struct delivery_status status;

	for (size_t i = 0; i < o->count; i++) {
		if (!status_of(o, i, &status))
			continue;
		if (status.crowded && !status.stalled)
			return true;
		any_crowded |= status.crowded;
		any_works |= !status.stalled;
	}
	return any_crowded && !any_works;
}

void output_reopen(struct output *o)
{
	for (size_t i = 0; i < o->count; i++)
		delivery_reopen(o->destinations[i].delivery);
}

bool output_stopped(const struct output *o)
{
	for (size_t i = 0; i < o->count; i++)
		if (!delivery_ended(o->destinations[i].delivery))
			return false;
	return true;
}

int output_finish(struct output *o, struct error *error)
{
	struct buffer failures = { 0 };
	int err = 0;

	progress_end(&o->progress);
	for (size_t i = 0; i < o->count; i++)
		delivery_drain(o->destinations[i].delivery);
	for (size_t i = 0; i < o->count; i++) {
		if (delivery_finish(o->destinations[i].delivery, error)) {
			buffer_printf(&failures, "%s%s", err ? "; " : "", error->text);
			err = -EIO;
		}
	}
	if (err && !failures.failed)
		error_format(error, "%s", buffer_text(&failures));
	buffer_free(&failures);
	return err;
}

void output_summary(struct output *o)
{
	if (!o->text_on_stdout && !isatty(STDERR_FILENO)) {
		summary_log_losses(o->counters);
		return;
	}
	buffer_clear(&o->encoded);
	summary_write(&o->summary, o->counters, timestamp_monotonic() - o->progress.started,
	              terminal_style_of(STDERR_FILENO), &o->encoded);
	if (o->encoded.failed)
		summary_log_losses(o->counters);
	else
		file_write_all(STDERR_FILENO, buffer_bytes(&o->encoded));
}

void output_progress(struct output *o, uint64_t done_bytes, uint64_t total_bytes)
{
	if (o->progress.enabled)
		progress_update(&o->progress, done_bytes, total_bytes, timestamp_monotonic());
}
