#include "cmd/feed/forward_target.h"

#include "base/log.h"
#include "output/format/encoder_table.h"
#include "output/sink/siem_url.h"
#include "output/sink/sink_table.h"
#include "output/spool/queue.h"

_Static_assert(REDIS_CONSUMER_BATCH <= QUEUE_MAX_BATCH, "a sink takes a whole batch");

static int open_sink(struct forward_target *t, const char *destination, const struct feed *feed,
                     struct error *error)
{
	/*
	 * Network waits are not cancelled: they time out, and a cancelled batch would be sent
	 * twice.
	 */
	const struct sink_options options = { .destination = destination,
		                              .live = true,
		                              .cancel_fd = strstr(destination, "://")
		                                                   ? -1
		                                                   : feed->stop_fd,
		                              .bar_shown = &t->no_bar,
		                              .counters = feed->counters };
	int err = sink_open(&t->sink, &options, error);

	if (err == -EINVAL && bytes_starts_nocase(bytes_of(destination), BYTES("http")))
		return error_set(error, err,
		                 "name the API: splunk://HOST, elasticsearch://HOST or "
		                 "opensearch://HOST");
	if (err)
		return err;
	t->name = t->sink->name;
	if (strcmp(t->name, feed->url.name) == 0)
		return error_set(error, -EINVAL, "the output is the feed itself");
	if (!t->format && t->sink->terminal_fd >= 0)
		t->format = &text_encoder_ops;
	return 0;
}

int forward_target_open(struct forward_target *t, const struct feed_options *o,
                        const struct feed *feed, struct error *error)
{
	if (!o->outputs.count)
		return error_set(error, -EINVAL,
		                 "'forward' needs one -o DEST, such as splunk://HOST, "
		                 "elasticsearch://HOST, syslog+tcp://HOST or a file");
	if (o->outputs.count > 1)
		return error_set(
			error, -EINVAL,
			"'forward' needs one -o DEST, and has %zu; for several, run one on "
			"each consumer group of a stream",
			o->outputs.count);
	const char *destination = o->outputs.items[0];
	int err = o->forward_format ? encoder_find(&t->format, o->forward_format, error) : 0;

	if (!err)
		err = siem_knows(destination)
		              ? siem_open(&t->siem, destination, feed->stop_fd, error)
		              : open_sink(t, destination, feed, error);
	if (err)
		return err;
	if (t->siem)
		t->name = siem_name(t->siem);
	if (!t->format || t->format == &ecs_encoder_ops)
		return 0;
	if (t->siem && siem_needs_json(t->siem) && t->format != &ocsf_encoder_ops)
		return error_set(error, -EINVAL, "%s takes only JSON: use -f ecs or -f ocsf",
		                 t->name);
	if (t->siem && siem_needs_ecs(t->siem))
		return error_set(error, -EINVAL,
		                 "%s: the default data stream takes only ECS; add index=NAME",
		                 t->name);
	t->encoder = t->format->open(terminal_style_of(t->sink ? t->sink->terminal_fd : -1));
	return t->encoder ? 0 : error_no_memory(error);
}

void forward_target_close(struct forward_target *t)
{
	siem_close(t->siem);
	if (t->sink)
		t->sink->ops->close(t->sink);
	if (t->encoder)
		t->encoder->ops->close(t->encoder);
	stored_free(&t->document);
	buffer_free(&t->line);
	arena_free(&t->arena);
}

/* Why the document cannot be sent, or NULL. */
static const char *render(struct forward_target *t, struct siem_record *r)
{
	struct stored *d = &t->document;

	if (!d->text.len)
		return "it is empty";
	if (t->encoder && stored_unpack(d)) {
		d->record.show_host = true;
		t->encoder->ops->encode(t->encoder, &d->record, &t->line);
		r->is_json = t->format == &ocsf_encoder_ops;
		return NULL;
	}
	/*
	 * A document already in the wanted format passes unchanged, and text can show any document.
	 */
	if (t->format && t->format != &text_encoder_ops &&
	    !(t->format == &ecs_encoder_ops && stored_node(d->root, BYTES("ecs.version"))) &&
	    !(t->format == &ocsf_encoder_ops && stored_node(d->root, BYTES("class_uid"))) &&
	    !(t->format == &cef_encoder_ops && bytes_starts(d->text, BYTES("CEF:"))))
		return "-f converts only Strayflow's ECS documents";
	stored_add_line(d, &t->line);
	r->is_json = d->root;
	return NULL;
}

int forward_target_prepare(struct forward_target *t, const struct redis_batch *batch,
                           struct siem_record *records, struct error *error)
{
	struct stored *d = &t->document;

	arena_reset(&t->arena);
	for (size_t i = 0; i < batch->count; i++) {
		struct siem_record *r = &records[i];

		stored_read(d, batch->documents[i]);
		*r = (struct siem_record){ .id = arena_copy(&t->arena, stored_id(d)),
			                   .host = arena_copy(&t->arena, stored_host(d)),
			                   .time = stored_time(d) };
		buffer_clear(&t->line);
		const char *problem = render(t, r);

		r->line = arena_copy(&t->arena, buffer_bytes(&t->line));
		if (d->failed || t->line.failed || !r->line.p || !r->id.p || !r->host.p)
			return error_no_memory(error);
		if (problem)
			siem_refuse(r, problem);
	}
	return 0;
}

int forward_target_send(struct forward_target *t, struct siem_record *records, size_t count,
                        int64_t *retry_after, struct error *error)
{
	struct bytes lines[QUEUE_MAX_BATCH];
	size_t waiting = 0, sent = 0;

	if (t->siem)
		return siem_send(t->siem, records, count, retry_after, error);
	for (size_t i = 0; i < count; i++)
		if (records[i].outcome == SIEM_WAITING)
			lines[waiting++] = records[i].line;
	int err = waiting ? t->sink->ops->send(t->sink, lines, waiting, &sent, error) : 0;

	*retry_after = 0;
	for (struct siem_record *r = records; sent; r++) {
		if (r->outcome == SIEM_WAITING) {
			r->outcome = SIEM_ACCEPTED;
			sent--;
		}
	}
	return err;
}

void forward_target_reopen(struct forward_target *t)
{
	struct error error;

	if (t->sink && t->sink->ops->reopen && t->sink->ops->reopen(t->sink, &error))
		log_warning("%s: %s", t->name, error.text);
}
