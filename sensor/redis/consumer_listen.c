/*
 * What the server pushes: a channel's messages, and a monitor's commands. Each round sends a PING
 * and reads up to its answer, which also tells a quiet server from a dead one.
 */
#include "redis/consumer_parts.h"

#include "base/log.h"

#define MAX_ROUND 4096 /* replies of one read, so that a busy server cannot hold the caller */

typedef void take_fn(struct redis_consumer *c, const struct redis_value *reply);

static int listen_to(struct redis_consumer *c, struct redis_client *client, take_fn *take,
                     struct error *error)
{
	if (!c->ping_due)
		redis_command(client, &BYTES("PING"), 1);
	c->ping_due = true;
	for (size_t i = 0; c->ping_due && c->count < c->page && i < MAX_ROUND; i++) {
		struct redis_value reply;
		int err = redis_reply_value(client, &reply, error);

		if (err)
			return err;
		if (bytes_equal_nocase(reply.count ? reply.items[0].text : reply.text,
		                       BYTES("pong")))
			c->ping_due = false;
		else
			take(c, &reply);
	}
	c->at_end = !c->ping_due;
	return 0;
}

static void take_message(struct redis_consumer *c, const struct redis_value *reply)
{
	if (bytes_equal(consumer_item(reply, 0)->text, BYTES("message")))
		consumer_add(c, bytes_make(NULL, 0), consumer_item(reply, 2)->text);
}

int consumer_peek_channel(struct redis_consumer *c, struct error *error)
{
	struct redis_value reply;
	int err = c->prepared ? 0 : CONSUMER_CALL(c, &reply, error, BYTES("SUBSCRIBE"), c->url.key);

	c->prepared = !err;
	return err ? err : listen_to(c, c->client, take_message, error);
}

/* The next of the words that a monitor quotes as C does. False if there is none. */
static bool next_word(struct bytes *line, struct buffer *word)
{
	static const char letters[] = "nrtab", controls[] = "\n\r\t\a\b";
	size_t at = bytes_find(*line, '"') + 1;

	buffer_clear(word);
	for (; at < line->len && line->p[at] != '"'; at++) {
		uint8_t byte = line->p[at];

		if (byte == '\\' && at + 1 < line->len) {
			const char *letter = memchr(letters, line->p[++at], sizeof(letters) - 1);

			byte = letter ? (uint8_t)controls[letter - letters] : line->p[at];
			if (byte == 'x' && at + 2 < line->len) {
				byte = (uint8_t)(ascii_hex_value(line->p[at + 1]) * 16 +
				                 ascii_hex_value(line->p[at + 2]));
				at += 2;
			}
		}
		buffer_add_byte(word, byte);
	}
	bool whole = at < line->len;

	*line = bytes_after(*line, at + 1);
	return whole;
}

static bool next_is(struct bytes *line, struct buffer *word, struct bytes wanted)
{
	return next_word(line, word) && bytes_equal(buffer_bytes(word), wanted);
}

/* TIME [DATABASE CLIENT] "COMMAND" "KEY" "ARGUMENT"... */
static void take_command(struct redis_consumer *c, const struct redis_value *reply)
{
	struct bytes line = bytes_after(reply->text, bytes_find(reply->text, '[') + 1);
	struct buffer word = { 0 };
	uint64_t database;

	if (!bytes_to_number(bytes_split(&line, ' '), UINT32_MAX, &database) ||
	    database != c->url.database)
		return;
	next_word(&line, &word);
	bool wanted = bytes_equal_nocase(buffer_bytes(&word),
	                                 c->past_mark ? BYTES("RPUSH") : BYTES("LRANGE")) &&
	              next_is(&line, &word, c->url.key);

	while (wanted && c->past_mark && next_word(&line, &word)) {
		consumer_add(c, bytes_make(NULL, 0), buffer_bytes(&word));
		consumer_keep(&c->position, buffer_bytes(&word));
		c->anchored = true;
		c->index = INT64_MAX;
	}
	if (wanted && !c->past_mark)
		c->past_mark =
			next_word(&line, &word) && next_is(&line, &word, buffer_bytes(&c->mark));
	c->documents.failed |= word.failed;
	buffer_free(&word);
}

static int fall_back(struct redis_consumer *c, const char *why)
{
	log_warning("%s: polling, which misses what another client pops at once. MONITOR fails: %s",
	            c->url.name, why);
	redis_close(c->monitor);
	c->monitor = NULL;
	c->options.monitor = c->monitoring = false;
	return 0;
}

int consumer_monitor_open(struct redis_consumer *c, struct error *error)
{
	struct redis_value reply;
	int err = redis_connect(&c->monitor, &c->url, c->options.limits, error);

	if (err)
		return err;
	redis_command(c->monitor, &BYTES("MONITOR"), 1);
	if ((err = redis_reply_value(c->monitor, &reply, error)) != -EPERM)
		return err;
	return fall_back(c, error->text);
}

int consumer_monitor_read(struct redis_consumer *c, struct error *error)
{
	int err = listen_to(c, c->monitor, take_command, error);

	/* The LRANGE that `mark` names was sent before the first PING. */
	if (!err && c->at_end && !c->past_mark)
		return fall_back(c, "the list is on another node of the cluster; name that one");
	return err;
}
