/*
 * Consuming. A Redis that is full refuses LMOVE and RPUSH, just when a consumer is needed most.
 * It lets a script that has begun to write go on, so these start with an LTRIM that keeps all.
 * They add before they remove: a script that fails halfway is not undone.
 */
#include "redis/consumer_parts.h"

#include "base/log.h"
#include "base/timestamp.h"

#define MAX_TAKEN_BYTES (4 << 20)
#define GAP_WARNING_INTERVAL (60 * SECOND)
#define MAX_CLAIM_INTERVAL (5 * SECOND)

/* KEYS: the list, the processing list. ARGV: most entries, most bytes. Gives {again, entries}. */
#define TAKE_SCRIPT                                                                                \
	"local most, room = tonumber(ARGV[1]), tonumber(ARGV[2])\n"                                \
	"local taken = redis.call('LRANGE', KEYS[2], 0, most - 1)\n"                               \
	"if #taken > 0 then return {1, taken} end\n"                                               \
	"for _, entry in ipairs(redis.call('LRANGE', KEYS[1], 0, most - 1)) do\n"                  \
	"  room = room - #entry\n"                                                                 \
	"  if room < 0 and #taken > 0 then break end\n"                                            \
	"  taken[#taken + 1] = entry\n"                                                            \
	"end\n"                                                                                    \
	"if #taken == 0 then return {0, taken} end\n"                                              \
	"redis.call('LTRIM', KEYS[2], 0, -1)\n"                                                    \
	"redis.call('RPUSH', KEYS[2], unpack(taken))\n"                                            \
	"redis.call('LTRIM', KEYS[1], #taken, -1)\n"                                               \
	"return {0, taken}"

/*
 * Removes entries by value, so that neither a repeated call nor a second consumer with the same
 * name removes what was not delivered.
 */
#define ACKNOWLEDGE_SCRIPT                                                                         \
	"for _, entry in ipairs(ARGV) do redis.call('LREM', KEYS[1], 1, entry) end\n"              \
	"return 0"

/* KEYS: where the entry is, the dead letters. ARGV: the cap, id, document, and a stream's group. */
#define SET_ASIDE_SCRIPT                                                                           \
	"if redis.call('LLEN', KEYS[2]) >= tonumber(ARGV[1]) then return -1 end\n"                 \
	"redis.call('LTRIM', KEYS[2], 0, -1)\n"                                                    \
	"redis.call('RPUSH', KEYS[2], ARGV[3])\n"                                                  \
	"if ARGV[4] ~= '' then return redis.call('XACK', KEYS[1], ARGV[4], ARGV[2]) end\n"         \
	"return redis.call('LREM', KEYS[1], 1, ARGV[3])"

int consumer_take_list(struct redis_consumer *c, struct error *error)
{
	struct redis_value reply;
	int err = CONSUMER_CALL(c, &reply, error, BYTES("EVAL"), BYTES(TAKE_SCRIPT), BYTES("2"),
	                        c->url.key, c->processing_key, WORD_OF(c->page),
	                        WORD_OF(MAX_TAKEN_BYTES));

	if (err)
		return err;
	const struct redis_value *entries = consumer_item(&reply, 1);

	for (size_t i = 0; i < entries->count; i++)
		consumer_add(c, bytes_make(NULL, 0), entries->items[i].text);
	if (consumer_item(&reply, 0)->number)
		counter_add(&c->counters[CONSUMER_RECOVERED], c->count);
	c->at_end = !c->count;
	return 0;
}

/* The value of a name in [name, value, name, value...]. */
static const struct redis_value *named(const struct redis_value *pairs, struct bytes name)
{
	size_t at = 0;

	while (at < pairs->count && !bytes_equal(pairs->items[at].text, name))
		at += 2;
	return consumer_item(pairs, at + 1);
}

/* Looks first: a full Redis refuses XGROUP CREATE, even for a group that is there. */
static int join_group(struct redis_consumer *c, struct error *error)
{
	struct bytes group = bytes_of(c->options.group);
	struct redis_value reply;
	int err = CONSUMER_CALL(c, &reply, error, BYTES("EXISTS"), c->url.key);

	if (!err && reply.number)
		err = CONSUMER_CALL(c, &reply, error, BYTES("XINFO"), BYTES("GROUPS"), c->url.key);
	if (err)
		return err;
	for (size_t i = 0; i < reply.count; i++) {
		const struct redis_value *row = &reply.items[i];

		if (bytes_equal(named(row, BYTES("name"))->text, group)) {
			c->group_has_read = !bytes_equal(
				named(row, BYTES("last-delivered-id"))->text, BYTES("0-0"));
			return 0;
		}
	}
	c->group_has_read = false;
	return CONSUMER_CALL(c, &reply, error, BYTES("XGROUP"), BYTES("CREATE"), c->url.key, group,
	                     BYTES("0"), BYTES("MKSTREAM"));
}

/*
 * Redis keeps no trace of trimmed entries, and its count of a group's reads goes wrong after the
 * first gap. What can be told is that a batch of new entries has nothing left before it. To ask
 * after the read misses no gap, whenever it opened.
 */
static int check_for_gap(struct redis_consumer *c, struct error *error)
{
	struct bytes first = *(const struct bytes *)(const void *)c->ids.p;
	struct bytes before = arena_join(&c->arena, (const struct bytes[]){ BYTES("("), first }, 2);
	struct redis_value reply;

	if (!before.p)
		return error_no_memory(error);
	int err = CONSUMER_CALL(c, &reply, error, BYTES("XRANGE"), c->url.key, BYTES("-"), before,
	                        BYTES("COUNT"), BYTES("1"));
	if (err || reply.count)
		return err;
	int64_t now = timestamp_monotonic();

	counter_add(&c->counters[CONSUMER_GAPS], 1);
	if (now < c->next_gap_warning)
		return 0;
	c->next_gap_warning = now + GAP_WARNING_INTERVAL;
	log_warning("%.*s was trimmed past the last entry read, up to %.*s; raise its maxlen",
	            BYTES_ARG(c->url.key), BYTES_ARG(first));
	return 0;
}

/* A pending entry that was deleted comes without its fields. It is acknowledged here. */
static int add_entries(struct redis_consumer *c, const struct redis_value *entries,
                       struct error *error)
{
	struct bytes gone[REDIS_CONSUMER_BATCH];
	size_t gone_count = 0;

	for (size_t i = 0; i < entries->count; i++) {
		const struct redis_value *e = &entries->items[i];
		struct bytes id = consumer_item(e, 0)->text;

		if (id.p && consumer_item(e, 1)->count)
			consumer_add(c, id, consumer_stream_document(e));
		else if (id.p && gone_count < COUNT_OF(gone))
			gone[gone_count++] = arena_copy(&c->arena, id);
	}
	int err = consumer_acknowledge(c, gone, gone_count, error);

	counter_add(&c->counters[CONSUMER_TRIMMED], err ? 0 : gone_count);
	return err;
}

static int read_group(struct redis_consumer *c, int64_t wait, struct error *error)
{
	const struct bytes end[] = { BYTES("STREAMS"), c->url.key,
		                     c->recovering ? buffer_bytes(&c->position) : BYTES(">") };
	struct bytes words[] = { BYTES("XREADGROUP"),
		                 BYTES("GROUP"),
		                 bytes_of(c->options.group),
		                 bytes_of(c->options.name),
		                 BYTES("COUNT"),
		                 WORD_OF(c->page),
		                 BYTES("BLOCK"),
		                 WORD_OF(wait / MILLISECOND),
		                 end[0],
		                 end[1],
		                 end[2] };
	size_t count = COUNT_OF(words) - (wait < MILLISECOND ? 2 : 0); /* BLOCK 0 is for ever */
	struct redis_value reply;

	memcpy(words + count - COUNT_OF(end), end, sizeof(end));
	int err = consumer_call(c, words, count, &reply, error);
	if (err)
		return err;
	const struct redis_value *entries = consumer_item(consumer_item(&reply, 0), 1);

	c->at_end = !c->recovering && entries->count < c->page;
	c->recovering &= entries->count > 0;
	if (c->recovering)
		consumer_keep(&c->position,
		              consumer_item(&entries->items[entries->count - 1], 0)->text);
	return add_entries(c, entries, error);
}

static int claim(struct redis_consumer *c, struct error *error)
{
	int64_t idle = c->options.claim_after;
	struct redis_value reply;
	int err = CONSUMER_CALL(c, &reply, error, BYTES("XAUTOCLAIM"), c->url.key,
	                        bytes_of(c->options.group), bytes_of(c->options.name),
	                        WORD_OF(idle / MILLISECOND), buffer_bytes(&c->claim_cursor),
	                        BYTES("COUNT"), WORD_OF(c->page));

	if (err)
		return err;
	consumer_keep(&c->claim_cursor, consumer_item(&reply, 0)->text);
	if (bytes_equal(buffer_bytes(&c->claim_cursor), BYTES("0-0")))
		c->next_claim = timestamp_monotonic() +
		                (idle < MAX_CLAIM_INTERVAL ? idle : MAX_CLAIM_INTERVAL);
	counter_add(&c->counters[CONSUMER_TRIMMED], consumer_item(&reply, 2)->count);
	return add_entries(c, consumer_item(&reply, 1), error);
}

int consumer_take_stream(struct redis_consumer *c, int64_t wait, struct error *error)
{
	int err = c->prepared ? 0 : join_group(c, error);

	if (!err && !c->prepared) {
		c->prepared = c->recovering = true;
		c->next_claim = 0;
		consumer_keep(&c->position, BYTES("0-0"));
		consumer_keep(&c->claim_cursor, BYTES("0-0"));
	}
	while (!err && !c->count && c->recovering)
		err = read_group(c, 0, error);
	while (!err && !c->count && c->options.claim_after &&
	       timestamp_monotonic() >= c->next_claim)
		err = claim(c, error);
	counter_add(&c->counters[CONSUMER_RECOVERED], c->count);
	if (!err && !c->count) {
		err = read_group(c, wait, error);
		if (!err && c->count && c->group_has_read && !c->ids.failed)
			err = check_for_gap(c, error);
	}
	c->group_has_read |= c->count > 0;
	return err;
}

int consumer_acknowledge(struct redis_consumer *c, const struct bytes *ids, size_t count,
                         struct error *error)
{
	const struct bytes list[] = { BYTES("EVAL"), BYTES(ACKNOWLEDGE_SCRIPT), BYTES("1"),
		                      c->processing_key };
	const struct bytes stream[] = { BYTES("XACK"), c->url.key, bytes_of(c->options.group) };
	bool is_list = c->url.structure == REDIS_LIST;
	size_t fixed = is_list ? COUNT_OF(list) : COUNT_OF(stream);
	struct bytes words[COUNT_OF(list) + REDIS_CONSUMER_BATCH];
	struct redis_value reply;
	int err = 0;

	memcpy(words, is_list ? list : stream, fixed * sizeof(*words));
	for (size_t done = 0, n; !err && done < count; done += n) {
		n = count - done < REDIS_CONSUMER_BATCH ? count - done : REDIS_CONSUMER_BATCH;
		memcpy(words + fixed, ids + done, n * sizeof(*ids));
		err = consumer_call(c, words, fixed + n, &reply, error);
	}
	return err;
}

int consumer_set_aside(struct redis_consumer *c, struct bytes id, struct bytes document,
                       struct error *error)
{
	bool is_list = c->url.structure == REDIS_LIST;
	struct redis_value reply;
	int err = CONSUMER_CALL(c, &reply, error, BYTES("EVAL"), BYTES(SET_ASIDE_SCRIPT),
	                        BYTES("2"), is_list ? c->processing_key : c->url.key, c->dead_key,
	                        WORD_OF(REDIS_CONSUMER_MAX_DEAD), is_list ? BYTES("") : id,
	                        document, bytes_of(is_list ? "" : c->options.group));

	if (err || reply.number >= 0)
		return err;
	return error_set(error, -ENOSPC,
	                 "the dead-letter list %.*s is full (%d documents); forward or delete it",
	                 BYTES_ARG(c->dead_key), REDIS_CONSUMER_MAX_DEAD);
}
