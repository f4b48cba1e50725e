#include "redis/cluster.h"

#include "base/url.h"

/* CRC-16/XMODEM. */
static uint16_t crc16(struct bytes data)
{
	unsigned crc = 0;

	for (size_t i = 0; i < data.len; i++) {
		crc ^= (unsigned)data.p[i] << 8;
		for (int bit = 0; bit < 8; bit++)
			crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
	}
	return (uint16_t)crc;
}

uint16_t cluster_slot(struct bytes key)
{
	struct bytes tag = bytes_after(key, bytes_find(key, '{') + 1);
	size_t end = bytes_find(tag, '}');

	return crc16(end && end < tag.len ? bytes_first(tag, end) : key) % CLUSTER_SLOTS;
}

static size_t key_position(const struct bytes *words, size_t count)
{
	static const struct {
		const char *command;
		size_t position; /* 0: it has no key */
	} unusual[] = { { "XGROUP", 2 },    { "XINFO", 2 },   { "EVAL", 3 }, { "EVALSHA", 3 },
		        { "SUBSCRIBE", 0 }, { "PUBLISH", 0 }, { "PING", 0 } };

	for (size_t i = 0; i < COUNT_OF(unusual); i++)
		if (bytes_equal(words[0], bytes_of(unusual[i].command)))
			return unusual[i].position;
	if (!bytes_starts(words[0], BYTES("XREAD")))
		return 1;
	for (size_t i = 1; i < count; i++)
		if (bytes_equal(words[i], BYTES("STREAMS")))
			return i + 1;
	return 0;
}

int cluster_slot_of(const struct bytes *words, size_t count)
{
	size_t at = count ? key_position(words, count) : 0;

	return at && at < count ? cluster_slot(words[at]) : -1;
}

bool cluster_redirect_parse(struct cluster_redirect *out, struct bytes text, const char *from)
{
	struct bytes kind = bytes_split(&text, ' '), host, port;
	uint64_t slot;

	out->ask = bytes_equal(kind, BYTES("ASK"));
	if ((!out->ask && !bytes_equal(kind, BYTES("MOVED"))) ||
	    !bytes_to_number(bytes_split(&text, ' '), CLUSTER_SLOTS - 1, &slot))
		return false;
	out->slot = (uint16_t)slot;
	url_split_endpoint(text, &host, &port);
	return redis_address_set(&out->address, host.len ? host : bytes_of(from), port);
}
