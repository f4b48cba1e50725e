#include "cmd/feed/tail.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "cmd/feed/feed.h"
#include "cmd/feed/tail_filter.h"
#include "output/format/encoder_table.h"
#include "output/sink/sink.h"
#include "output/sink/sink_table.h"

#define DEFAULT_LAST 10
#define MAX_LAST 10000
#define MAX_HELD_BYTES ((size_t)128 << 20)
/* How far back a filter looks for the last matches. */
#define SEARCHED_ENTRIES 100000

/* One of the last matches, which wait until the feed's end shows which they are. */
struct held {
	int64_t time; /* 0 if the feed's own order holds */
	uint64_t sequence;
	struct buffer text;
};

struct tail {
	const struct feed_options *options;
	struct feed feed;
	struct sink *display;
	atomic_bool no_bar;
	struct encoder *encoder; /* NULL shows documents as they are stored */
	struct stored document;
	struct buffer text;
	char host[HOST_NAME_MAX + 1];
	int64_t started;
	uint64_t last, read, shown;

	struct held *held; /* room for twice `last`; NULL once they are shown */
	size_t held_count, held_bytes;
};

static int parse_last(struct tail *t, struct error *error)
{
	const char *text = t->options->last;

	t->last = t->options->since ? REDIS_CONSUMER_ALL : DEFAULT_LAST;
	if (text && strcmp(text, "all") == 0)
		t->last = REDIS_CONSUMER_ALL;
	else if (text && !bytes_to_number(bytes_of(text), MAX_LAST, &t->last))
		return error_set(error, -EINVAL,
		                 "--last: '%s' is neither a number up to %d nor all", text,
		                 MAX_LAST);
	if (t->last && t->last <= MAX_LAST && !(t->held = calloc(2 * t->last, sizeof(*t->held))))
		return error_no_memory(error);
	return 0;
}

static int open_display(struct tail *t, struct error *error)
{
	const struct sink_options options = { .destination = "-",
		                              .live = true,
		                              .cancel_fd = t->feed.stop_fd,
		                              .bar_shown = &t->no_bar,
		                              .counters = t->feed.counters };
	const char *name = t->options->tail_format;
	const struct encoder_ops *format = &text_encoder_ops;
	int err = name ? encoder_find(&format, name, error) : 0;

	if (err || (err = sink_open(&t->display, &options, error)) || format == &ecs_encoder_ops)
		return err;
	t->encoder = format->open(terminal_style_of(t->display->terminal_fd));
	return t->encoder ? 0 : error_no_memory(error);
}

static int open_tail(struct tail *t, const char *url, struct error *error)
{
	const struct feed_options *o = t->options;
	int err = feed_open(&t->feed, url, error);

	if (err && access(url, F_OK) == 0)
		return error_set(error, -EINVAL,
		                 "'tail' reads a Redis feed; for a file of alerts, use 'strayflow "
		                 "report FILE -o PAGE'");
	if (err || (err = tail_filter_check(t->options, error)) || (err = parse_last(t, error)) ||
	    (err = open_display(t, error)))
		return err;
	if (o->no_follow && t->feed.url.structure == REDIS_CHANNEL)
		return error_set(error, -EINVAL,
		                 "a channel keeps nothing, so it can only be followed");
	gethostname(t->host, sizeof(t->host) - 1);
	t->started = timestamp_now();
	bool search = t->held && tail_filter_is_set(t->options);

	return feed_start(
		&t->feed,
		(struct redis_consumer_options){ .last = search ? SEARCHED_ENTRIES : t->last,
	                                         .monitor = !o->no_follow && o->monitor },
		error);
}

/* Shows the document that was read last. What is not Strayflow's ECS is one escaped line. */
static int show(struct tail *t, struct error *error)
{
	struct output_record *record = &t->document.record;
	size_t sent;

	buffer_clear(&t->text);
	if (t->encoder && stored_unpack(&t->document)) {
		record->show_host = record->host && strcmp(record->host, t->host) != 0;
		t->encoder->ops->encode(t->encoder, record, &t->text);
	} else {
		stored_add_line(&t->document, &t->text);
	}
	if (t->text.failed)
		return error_no_memory(error);
	struct bytes text = buffer_bytes(&t->text);
	int err = t->display->ops->send(t->display, &text, 1, &sent, error);

	t->shown++;
	return err == -EPIPE ? -ECANCELED : err;
}

static int by_age(const void *left, const void *right)
{
	const struct held *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

/* Keeps the newest, oldest first. */
static void trim_held(struct tail *t, size_t most)
{
	size_t gone = 0;

	qsort(t->held, t->held_count, sizeof(*t->held), by_age);
	for (; t->held_count - gone > most; gone++) {
		t->held_bytes -= t->held[gone].text.len;
		buffer_free(&t->held[gone].text);
	}
	t->held_count -= gone;
	memmove(t->held, t->held + gone, t->held_count * sizeof(*t->held));
}

static int release_held(struct tail *t, bool wanted, struct error *error)
{
	int err = 0;

	if (!t->held)
		return 0;
	trim_held(t, t->last);
	for (size_t i = 0; wanted && !err && i < t->held_count; i++) {
		stored_read(&t->document, buffer_bytes(&t->held[i].text));
		err = show(t, error);
	}
	trim_held(t, 0);
	free(t->held);
	t->held = NULL;
	return err;
}

static int hold(struct tail *t, struct error *error)
{
	if (t->held_count == 2 * t->last)
		trim_held(t, t->last);
	struct held *h = &t->held[t->held_count++];

	*h = (struct held){ .time = t->feed.count > 1 ? stored_time(&t->document) : 0,
		            .sequence = t->read };
	buffer_add(&h->text, t->document.text);
	t->held_bytes += h->text.len;
	if (h->text.failed)
		return error_no_memory(error);
	/* Out of room: show what is held now, even if that is more than was asked for. */
	return t->held_bytes > MAX_HELD_BYTES ? release_held(t, true, error) : 0;
}

static int take(struct tail *t, const struct redis_batch *batch, struct error *error)
{
	int err = 0;

	for (size_t i = 0; !err && i < batch->count; i++, t->read++) {
		stored_read(&t->document, batch->documents[i]);
		if (tail_filter_passes(t->options, &t->document, t->started))
			err = t->held ? hold(t, error) : show(t, error);
	}
	return err;
}

/* Whether the reader has closed the pipe. On a quiet feed no write would reveal that. */
static bool reader_left(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO };

	return poll(&out, 1, 0) > 0;
}

static int show_feed(struct tail *t, bool until_end, struct error *error)
{
	struct redis_batch batch = { 0 };
	int err = 0;

	while (!err && !(until_end && batch.at_end)) {
		if (feed_stopping(&t->feed) || reader_left())
			return -ECANCELED;
		if (!(err = feed_read(&t->feed, !until_end, &batch, error)))
			err = take(t, &batch, error);
	}
	return err;
}

static int run(struct tail *t, struct error *error)
{
	int err = show_feed(t, true, error);

	if (err || (err = release_held(t, true, error)))
		return err;
	if (t->read && !t->shown && t->last)
		log_info("no match in the last %ju entr%s", (uintmax_t)t->read,
		         t->read == 1 ? "y" : "ies");
	if (!t->read && t->options->no_follow && t->last)
		log_info("%s is empty", t->feed.url.name);
	if (t->options->no_follow)
		return 0;
	/* If another client empties the list, silence would look like "no alerts". */
	if (t->feed.url.structure == REDIS_LIST && !t->options->monitor)
		log_info("polling misses what another client pops at once; --monitor shows that "
		         "too, "
		         "but slows Redis");
	log_info("following %s", t->feed.url.name);
	t->feed.patience = INT64_MAX;
	t->feed.outlasts_all = true;
	return show_feed(t, false, error);
}

enum exit_status tail_run(const struct feed_options *options, const char *url)
{
	struct tail t = { .options = options };
	struct error error;
	int err = open_tail(&t, url, &error);
	enum exit_status status = feed_exit_status(err ? err : run(&t, &error), &error);

	release_held(&t, false, &error);
	if (t.encoder)
		t.encoder->ops->close(t.encoder);
	if (t.display)
		t.display->ops->close(t.display);
	stored_free(&t.document);
	buffer_free(&t.text);
	feed_close(&t.feed);
	return status;
}
