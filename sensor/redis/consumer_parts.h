/* A feed consumer's state, and the helpers that its ways of reading share. */
#ifndef STRAYFLOW_REDIS_CONSUMER_PARTS_H
#define STRAYFLOW_REDIS_CONSUMER_PARTS_H

#include "base/buffer.h"
#include "redis/client.h"
#include "redis/consumer_options.h"

enum {
	CONSUMER_RECOVERED,
	CONSUMER_TRIMMED,
	CONSUMER_GAPS,
	CONSUMER_COUNTERS
};

struct redis_consumer {
	struct redis_consumer_options options;
	struct redis_url url;
	struct counter *counters;
	struct arena names;
	struct bytes processing_key, dead_key;

	struct redis_client *client; /* NULL while not connected */
	bool prepared;               /* this connection has checked its group, or subscribed */
	bool started;                /* peeking has found its first position */
	size_t page;                 /* entries to ask for: fewer while they are huge */
	struct buffer position;      /* the last id of a stream, or the last entry of a list */

	/* Consuming a stream */
	bool recovering, group_has_read;
	struct buffer claim_cursor;
	int64_t next_claim, next_gap_warning;

	/* Peeking at a list */
	bool anchored; /* `position` holds an entry */
	int64_t index; /* that entry's at most, since a list is only popped at its head */
	struct redis_client *monitor;
	struct buffer mark; /* how the command that read the list's end shows in the monitor */
	bool monitoring, past_mark;
	bool ping_due; /* the server pushes entries, and the answer to a PING is among them */

	/* The batch */
	struct arena arena;
	struct buffer documents, ids; /* arrays of struct bytes */
	size_t count;
	bool at_end;
};

/* Closes both connections. The next call opens them again. */
void consumer_disconnect(struct redis_consumer *c);
/* One command and its reply. Connects if it must. */
int consumer_call(struct redis_consumer *c, const struct bytes *words, size_t count,
                  struct redis_value *reply, struct error *error);
#define CONSUMER_CALL(c, reply, error, ...)                                                        \
	consumer_call(c, (const struct bytes[]){ __VA_ARGS__ },                                    \
	              COUNT_OF(((const struct bytes[]){ __VA_ARGS__ })), reply, error)
#define WORD_OF(number) bytes_from_number((int64_t)(number), (char[NUMBER_TEXT_SIZE]){ 0 })

/* A part of a reply; nil if there is none. */
static inline const struct redis_value *consumer_item(const struct redis_value *v, size_t at)
{
	static const struct redis_value none = { .nil = true };

	return at < v->count ? &v->items[at] : &none;
}

static inline void consumer_keep(struct buffer *b, struct bytes text)
{
	buffer_clear(b);
	buffer_add(b, text);
}

/* Copies an entry into the batch. With a NULL `p`, the id is the document. */
void consumer_add(struct redis_consumer *c, struct bytes id, struct bytes document);
/* The document of a stream's [id, [field, value...]]. */
struct bytes consumer_stream_document(const struct redis_value *entry);

/* Each fills the batch and sets `at_end`. Only those of streams wait by themselves. */
int consumer_take_list(struct redis_consumer *c, struct error *error);
int consumer_take_stream(struct redis_consumer *c, int64_t wait, struct error *error);
int consumer_peek_list(struct redis_consumer *c, struct error *error);
int consumer_peek_stream(struct redis_consumer *c, int64_t wait, struct error *error);
int consumer_peek_channel(struct redis_consumer *c, struct error *error);

/* Remove consumed entries from Redis. The second keeps the document on the dead-letter list. */
int consumer_acknowledge(struct redis_consumer *c, const struct bytes *ids, size_t count,
                         struct error *error);
int consumer_set_aside(struct redis_consumer *c, struct bytes id, struct bytes document,
                       struct error *error);

/* Leaves `monitor` NULL, and warns, if the server does not allow it. */
int consumer_monitor_open(struct redis_consumer *c, struct error *error);
int consumer_monitor_read(struct redis_consumer *c, struct error *error);

#endif
