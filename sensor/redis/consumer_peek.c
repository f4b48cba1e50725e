/*
 * Peeking. A list's indexes shift as another client pops it, so the position in a list is the
 * last entry read. A page counts only if it holds that entry, or if the list no longer does.
 */
#include "redis/consumer_parts.h"

#include <sys/random.h>

#include "base/timestamp.h"

#define MAX_DUPLICATES 256 /* later entries equal to the last one read that are searched past */
#define BEYOND_ANY_LIST (INT64_C(1) << 60)

static int start_list(struct redis_consumer *c, struct error *error)
{
	struct redis_value reply = { .nil = true };
	int64_t back = c->options.last < BEYOND_ANY_LIST ? (int64_t)c->options.last + 1 : 0;
	int err =
		back ? CONSUMER_CALL(c, &reply, error, BYTES("LINDEX"), c->url.key, WORD_OF(-back))
		     : 0;

	if (err)
		return err;
	c->anchored = !reply.nil;
	consumer_keep(&c->position, reply.text);
	if ((err = CONSUMER_CALL(c, &reply, error, BYTES("LLEN"), c->url.key)))
		return err;
	c->index = reply.number > back ? reply.number - back : 0;
	c->started = true;
	return 0;
}

/* Lowers the index to where the last entry read is now. It may be gone. */
static int locate(struct redis_consumer *c, struct error *error)
{
	struct redis_value reply = { 0 };

	for (int rank = 1; !reply.nil; rank++) {
		int err = CONSUMER_CALL(c, &reply, error, BYTES("LPOS"), c->url.key,
		                        buffer_bytes(&c->position), BYTES("RANK"), WORD_OF(-rank));

		if (err)
			return err;
		if (reply.number <= c->index)
			break;
		reply.nil |= rank == MAX_DUPLICATES;
	}
	c->anchored = !reply.nil;
	c->index = reply.nil ? 0 : reply.number;
	return 0;
}

/* Where the new entries start in a page that begins at `from`; SIZE_MAX if it cannot tell. */
static size_t first_new(const struct redis_consumer *c, const struct redis_value *page,
                        int64_t from)
{
	uint64_t before = (uint64_t)(c->index - from) + 1;

	if (!c->anchored)
		return 0;
	for (size_t at = before < page->count ? before : page->count; at > 0; at--)
		if (bytes_equal(page->items[at - 1].text, buffer_bytes(&c->position)))
			return at;
	return from ? SIZE_MAX : 0;
}

/*
 * Picks a random end index for LRANGE, so that this very command can be found in MONITOR's output.
 * Entries that are pushed after it there are new.
 */
static int64_t mark_end(struct redis_consumer *c)
{
	uint32_t salt = 0;

	if (getrandom(&salt, sizeof(salt), 0) < 0)
		salt = (uint32_t)timestamp_now();
	consumer_keep(&c->mark, WORD_OF(BEYOND_ANY_LIST + salt));
	return BEYOND_ANY_LIST + salt;
}

/* Starts `slack` entries early, for those that are popped in the meantime. */
static int read_page(struct redis_consumer *c, int64_t slack, bool *found, struct error *error)
{
	int64_t from = c->anchored && c->index > slack ? c->index - slack : 0;
	int64_t to = c->monitor ? mark_end(c) : (c->anchored ? c->index : -1) + (int64_t)c->page;
	struct redis_value page;
	int err = CONSUMER_CALL(c, &page, error, BYTES("LRANGE"), c->url.key, WORD_OF(from),
	                        WORD_OF(to));

	if (err)
		return err;
	size_t at = first_new(c, &page, from);

	if (!(*found = at != SIZE_MAX))
		return 0;
	for (; at < page.count; at++)
		consumer_add(c, bytes_make(NULL, 0), page.items[at].text);
	c->anchored = page.count;
	c->index = page.count ? from + (int64_t)page.count - 1 : 0;
	consumer_keep(&c->position, consumer_item(&page, page.count - 1)->text);
	c->at_end = (int64_t)page.count <= to - from;
	return 0;
}

static int poll_list(struct redis_consumer *c, struct error *error)
{
	bool found = false;
	int err = c->index == INT64_MAX ? 0 : read_page(c, 0, &found, error);

	for (int64_t slack = (int64_t)c->page; !err && !found; slack *= slack < 4096 ? 2 : 1)
		if (!(err = locate(c, error)))
			err = read_page(c, slack, &found, error);
	return err;
}

int consumer_peek_list(struct redis_consumer *c, struct error *error)
{
	if (c->monitoring)
		return consumer_monitor_read(c, error);
	int err = c->started ? 0 : start_list(c, error);

	if (err || (err = poll_list(c, error)) || !c->at_end || !c->options.monitor)
		return err;
	/* Once MONITOR is open, one more page reads to the list's end. Later entries come from
	 * MONITOR. */
	c->monitoring = c->at_end = c->monitor;
	c->past_mark = false;
	return c->monitor ? 0 : consumer_monitor_open(c, error);
}

/* Walks back over the entries that are wanted, to the id before them. */
static int start_stream(struct redis_consumer *c, struct error *error)
{
	uint64_t left = c->options.last + 1; /* 0 for all */
	bool found = left;

	consumer_keep(&c->position, BYTES("+"));
	while (found && left) {
		size_t step = left < c->page ? left : c->page;
		struct redis_value reply;
		int err = CONSUMER_CALL(c, &reply, error, BYTES("XREVRANGE"), c->url.key,
		                        buffer_bytes(&c->position), BYTES("-"), BYTES("COUNT"),
		                        WORD_OF(step));

		if (err)
			return err;
		found = reply.count == step;
		left -= step;
		consumer_keep(&c->position, left ? BYTES("(") : BYTES(""));
		buffer_add(&c->position, consumer_item(consumer_item(&reply, step - 1), 0)->text);
	}
	if (!found)
		consumer_keep(&c->position, BYTES("0-0"));
	c->started = true;
	return 0;
}

int consumer_peek_stream(struct redis_consumer *c, int64_t wait, struct error *error)
{
	struct redis_value reply;
	int err = c->started ? 0 : start_stream(c, error);

	if (!err && wait >= MILLISECOND)
		err = CONSUMER_CALL(c, &reply, error, BYTES("XREAD"), BYTES("COUNT"),
		                    WORD_OF(c->page), BYTES("BLOCK"), WORD_OF(wait / MILLISECOND),
		                    BYTES("STREAMS"), c->url.key, buffer_bytes(&c->position));
	else if (!err)
		err = CONSUMER_CALL(c, &reply, error, BYTES("XREAD"), BYTES("COUNT"),
		                    WORD_OF(c->page), BYTES("STREAMS"), c->url.key,
		                    buffer_bytes(&c->position));
	if (err)
		return err;
	const struct redis_value *entries = consumer_item(consumer_item(&reply, 0), 1);

	for (size_t i = 0; i < entries->count; i++) {
		struct bytes id = consumer_item(&entries->items[i], 0)->text;

		consumer_add(c, id, consumer_stream_document(&entries->items[i]));
		consumer_keep(&c->position, id);
	}
	c->at_end = entries->count < c->page;
	return 0;
}
