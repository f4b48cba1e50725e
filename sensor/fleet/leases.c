#include "fleet/leases.h"

#include <inttypes.h>

#include "base/timestamp.h"

#define STEP_WORDS 14

/*
 * Every owner reads as the consumer "owner", so what is pending belongs to the shard. Reading that
 * first also recovers a reply that was lost, or cut short to keep it below the client's cap.
 */
static const char step_script[] =
	"local stream, lease, journal = KEYS[1], KEYS[2], KEYS[3]\n"
	"local action, me, ttl, group, after, upto, count, forget = unpack(ARGV, 1, 8)\n"
	"local holder = redis.call('GET', lease)\n"
	"if holder ~= me and (holder or action ~= 'take') then return {} end\n"
	"if action == 'take' then\n"
	" local made = redis.pcall('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM')\n"
	" if made.err and not made.err:find('BUSYGROUP') then return made end\n"
	" local delivered\n"
	" for _, info in ipairs(redis.call('XINFO', 'GROUPS', stream)) do\n"
	"  local g = {}\n"
	"  for i = 1, #info, 2 do g[info[i]] = info[i + 1] end\n"
	"  if g.name == group then delivered = g['last-delivered-id'] end\n"
	" end\n"
	" redis.call('SET', lease, me, 'PX', ttl)\n"
	" return {delivered, redis.call('XPENDING', stream, group)[2] or '',\n"
	"  redis.call('ZRANGE', journal, -100000, -1)}\n"
	"end\n"
	"if redis.pcall('XPENDING', stream, group).err then\n"
	" redis.call('DEL', lease) return {}\n"
	"end\n"
	"if forget ~= '' then\n"
	" for i = 9, #ARGV do redis.call('ZADD', journal, ARGV[i]:match('^%d+'), ARGV[i]) end\n"
	" redis.call('ZREMRANGEBYSCORE', journal, '-inf', '(' .. forget)\n"
	" repeat\n"
	"  local ids = redis.call('XPENDING', stream, group, '-', upto, 1000)\n"
	"  for i, pending in ipairs(ids) do ids[i] = pending[1] end\n"
	"  if #ids > 0 then redis.call('XACK', stream, group, unpack(ids)) end\n"
	" until #ids < 1000\n"
	"end\n"
	"if action == 'release' then redis.call('DEL', lease) return {} end\n"
	"redis.call('PEXPIRE', lease, ttl)\n"
	"local function read(from)\n"
	" local got = redis.call('XREADGROUP', 'GROUP', group, 'owner', 'COUNT', count,\n"
	"  'STREAMS', stream, from)\n"
	" return got and got[1] and got[1][2] or {}\n"
	"end\n"
	"local entries, oldest = {}, ''\n"
	"if action == 'recall' then\n"
	" entries = redis.call('XRANGE', stream, after, upto, 'COUNT', count)\n"
	"elseif action == 'read' then\n"
	" entries = read(after)\n"
	" if #entries == 0 then\n"
	"  entries = read('>')\n"
	"  if #entries > 0 then oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1][1] "
	"end\n"
	" end\n"
	"end\n"
	"local out, size = {}, 0\n"
	"for _, entry in ipairs(entries) do\n"
	" local fields, text = entry[2] or {}, ''\n"
	" for i = 1, #fields, 2 do\n"
	"  if fields[i] == '" REDIS_STREAM_FIELD "' and #fields[i + 1] <= 4194304 then\n"
	"   text = fields[i + 1]\n"
	"  end\n"
	" end\n"
	" out[#out + 1] = entry[1] out[#out + 1] = text\n"
	" size = size + #text\n"
	" if size > 1048576 then break end\n"
	"end\n"
	"return {redis.call('TIME')[1], oldest, out}\n";

static const char heartbeat_script[] =
	"local roll, me, ttl = KEYS[1], ARGV[1], tonumber(ARGV[2])\n"
	"local time = redis.call('TIME')\n"
	"local now = time[1] * 1000 + math.floor(time[2] / 1000)\n"
	"if ttl == 0 then redis.call('ZREM', roll, me) return {0, 0} end\n"
	"redis.call('ZREMRANGEBYSCORE', roll, '-inf', now)\n"
	"redis.call('ZADD', roll, now + ttl, me)\n"
	"local all, rank = redis.call('ZRANGE', roll, 0, -1), 0\n"
	"for _, other in ipairs(all) do if other < me then rank = rank + 1 end end\n"
	"return {#all, rank}\n";

/* With a NULL `p` when memory runs out. */
PRINTF_LIKE(2, 3) static struct bytes word(struct arena *arena, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	struct bytes kept = text.failed ? bytes_of(NULL) : arena_copy(arena, buffer_bytes(&text));
	buffer_free(&text);
	return kept;
}

static struct bytes id_word(struct arena *arena, struct stream_id id)
{
	return word(arena, "%" PRIu64 "-%" PRIu64, id.ms, id.sequence);
}

static bool parse_id(struct bytes text, struct stream_id *out)
{
	return bytes_to_number(bytes_split(&text, '-'), UINT64_MAX, &out->ms) &&
	       bytes_to_number(text, UINT64_MAX, &out->sequence);
}

static struct stream_id next_id(struct stream_id id)
{
	return (struct stream_id){ id.ms + (id.sequence == UINT64_MAX), id.sequence + 1 };
}

static struct stream_id previous_id(struct stream_id id)
{
	return (struct stream_id){ id.ms - !id.sequence, id.sequence - 1 };
}

static int send_words(struct redis_client *client, const struct bytes *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!words[i].p)
			return -ENOMEM;
	redis_command(client, words, count);
	return 0;
}

static int send_step(struct redis_client *client, struct lease_round *r, size_t shard)
{
	static const char *const actions[] = { "", "take", "recall", "read", "hold", "release" };
	const struct lease_step *s = &r->steps[shard];
	const struct bytes stream = r->url->streams[shard], group = r->url->group;
	struct arena *a = &r->arena;
	uint64_t window = (uint64_t)(r->window / MILLISECOND), end = s->checkpoint.ms;
	size_t notes = s->commit ? s->note_count : 0;
	const struct bytes fixed[STEP_WORDS] = {
		BYTES("EVAL"),
		bytes_make(step_script, sizeof(step_script) - 1),
		BYTES("3"),
		stream,
		word(a, "%.*s:lease:%.*s", BYTES_ARG(stream), BYTES_ARG(group)),
		word(a, "%.*s:journal:1:%.*s", BYTES_ARG(stream), BYTES_ARG(group)),
		bytes_of(actions[s->action]),
		bytes_of(r->worker),
		word(a, "%" PRId64, r->lease / MILLISECOND),
		group,
		id_word(a, s->action == LEASE_RECALL ? next_id(s->cursor) : s->cursor),
		id_word(a, s->checkpoint),
		word(a, "%zu", r->batch),
		s->commit ? word(a, "%" PRIu64, end > window ? end - window : 0) : BYTES(""),
	};
	struct bytes *words = arena_array(a, STEP_WORDS + notes, sizeof(*words));

	if (!words)
		return -ENOMEM;
	memcpy(words, fixed, sizeof(fixed));
	for (size_t i = 0; i < notes; i++)
		words[STEP_WORDS + i] =
			word(a, "%" PRIu64 "-%" PRIu64 " %" PRIu64, s->notes[i].at.ms,
		             s->notes[i].at.sequence, s->notes[i].subject);
	return send_words(client, words, STEP_WORDS + notes);
}

static int read_taken(struct lease_step *s, const struct redis_value *parts, struct arena *arena)
{
	struct lease_note *notes = arena_array(arena, parts[2].count + 1, sizeof(*notes));
	struct stream_id pending;

	if (!notes)
		return -ENOMEM;
	if (!parse_id(parts[0].text, &s->checkpoint))
		return -EBADMSG;
	if (parse_id(parts[1].text, &pending))
		s->checkpoint = previous_id(pending);
	s->notes = notes;
	s->note_count = 0;
	for (size_t i = 0; i < parts[2].count; i++) {
		struct bytes text = parts[2].items[i].text;
		struct lease_note *note = &notes[s->note_count];

		s->note_count += parse_id(bytes_split(&text, ' '), &note->at) &&
		                 bytes_to_number(text, UINT64_MAX, &note->subject);
	}
	return 0;
}

static int read_entries(struct lease_step *s, const struct redis_value *parts, struct arena *arena)
{
	size_t count = parts[2].count / 2;
	struct lease_entry *entries = arena_array(arena, count + 1, sizeof(*entries));
	struct stream_id oldest;
	uint64_t seconds;

	if (!entries)
		return -ENOMEM;
	if (!bytes_to_number(parts[0].text, TIMESTAMP_MAX / SECOND, &seconds))
		return -EBADMSG;
	for (size_t i = 0; i < count; i++) {
		if (!parse_id(parts[2].items[2 * i].text, &entries[i].id))
			return -EBADMSG;
		entries[i].document = arena_copy(arena, parts[2].items[2 * i + 1].text);
		if (!entries[i].document.p)
			return -ENOMEM;
	}
	s->now = (int64_t)seconds * SECOND;
	s->gap = s->cursor.ms && parse_id(parts[1].text, &oldest) &&
	         stream_id_before(s->cursor, oldest);
	s->entries = entries;
	s->entry_count = count;
	return 0;
}

static int unusable(int err, struct error *error)
{
	return err == -ENOMEM ? error_set(error, -EAGAIN, "out of memory")
	                      : error_set(error, -EPERM, "the server's reply is not Redis's");
}

static int receive_step(struct redis_client *client, struct lease_step *s, struct arena *arena,
                        struct error *error)
{
	struct redis_value reply = { 0 };
	int err = redis_reply_value(client, &reply, error);

	if (err)
		return err;
	s->held = reply.count == 3;
	if (s->held)
		err = (s->action == LEASE_TAKE ? read_taken : read_entries)(s, reply.items, arena);
	s->done = !err;
	return err ? unusable(err, error) : 0;
}

static int send_heartbeat(struct redis_client *client, struct lease_round *r)
{
	const struct redis_url *url = r->url;
	const struct bytes heartbeat[] = {
		BYTES("EVAL"),
		bytes_make(heartbeat_script, sizeof(heartbeat_script) - 1),
		BYTES("1"),
		word(&r->arena, "%.*s:workers:%.*s", BYTES_ARG(url->key), BYTES_ARG(url->group)),
		bytes_of(r->worker),
		word(&r->arena, "%" PRId64,
		     r->heartbeat == HEARTBEAT_LEAVE ? 0 : r->lease / MILLISECOND),
	};
	const struct bytes beyond[] = { BYTES("EXISTS"), word(&r->arena, "%.*s:{%u}",
		                                              BYTES_ARG(url->key), url->shards) };
	int err = send_words(client, heartbeat, COUNT_OF(heartbeat));

	return err ? err : send_words(client, beyond, COUNT_OF(beyond));
}

static int receive_heartbeat(struct redis_client *client, struct lease_round *r,
                             struct error *error)
{
	struct redis_value reply = { 0 };
	int64_t exists = 0;
	int err = redis_reply_value(client, &reply, error);

	if (err)
		return err;
	if (reply.count != 2)
		return unusable(-EBADMSG, error);
	r->workers = (size_t)reply.items[0].number;
	r->rank = (size_t)reply.items[1].number;
	err = redis_reply(client, &exists, error);
	r->more_shards = exists;
	return err;
}

int leases_exchange(struct redis_client *client, struct lease_round *r, struct error *error)
{
	arena_reset(&r->arena);
	int err = r->heartbeat == HEARTBEAT_SKIP ? 0 : send_heartbeat(client, r);

	for (size_t i = 0; !err && i < r->step_count; i++)
		if (r->steps[i].action != LEASE_SKIP)
			err = send_step(client, r, i);
	if (err)
		return unusable(err, error);
	if (r->heartbeat != HEARTBEAT_SKIP)
		err = receive_heartbeat(client, r, error);
	for (size_t i = 0; !err && i < r->step_count; i++)
		if (r->steps[i].action != LEASE_SKIP)
			err = receive_step(client, &r->steps[i], &r->arena, error);
	return err;
}
