/*
 * pcapng files. libpcap hides their comments, and refuses mixed link types and byte orders.
 *
 * A fault in the framing of blocks ends the reading. A fault within a packet's block costs that
 * packet or its options only, and is counted.
 */
#include "source/capture/pcapng_read.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/timestamp.h"
#include "source/capture/comments.h"
#include "source/capture/pcapng.h"

#define BLOCK_HEAD_SIZE 8 /* type and length */
#define BLOCK_TAIL_SIZE 4 /* the length again */
#define MIN_BLOCK_SIZE (BLOCK_HEAD_SIZE + BLOCK_TAIL_SIZE)

enum {
	UNUSABLE_PACKETS,
	BAD_OPTIONS
};

static const struct counter_def counter_defs[] = {
	[UNUSABLE_PACKETS] = { "capture_unusable_packets", COUNTER_LOSS,
	                       "pcapng packets with a wrong length or an unknown interface" },
	[BAD_OPTIONS] = { "capture_bad_options", COUNTER_LOSS,
	                  "pcapng blocks with malformed options" },
};

struct interface {
	uint64_t ticks_per_second;
	int64_t offset_seconds;
	uint32_t snap_length; /* 0 for none */
	uint16_t link;
};

struct pcapng_state {
	struct buffer interfaces; /* of this section: an array of struct interface */
	struct comments *comments;
	struct counter *counters;
	int64_t last_time;
};

struct block {
	uint32_t type;
	struct cursor body; /* empty for a type that is skipped */
};

static bool is_needed(uint32_t type)
{
	return type == PCAPNG_ENHANCED_PACKET || type == PCAPNG_SIMPLE_PACKET ||
	       type == PCAPNG_OBSOLETE_PACKET || type == PCAPNG_INTERFACE || type == PCAPNG_SECTION;
}

/* A section's own length can be read only once its byte order is known. */
static int learn_byte_order(struct reader *r, struct cursor after_type, struct error *error)
{
	cursor_skip(&after_type, 4);
	uint32_t magic = cursor_be32(&after_type);
	r->big_endian = magic == PCAPNG_BYTE_ORDER_MAGIC;
	if (!r->big_endian && __builtin_bswap32(magic) != PCAPNG_BYTE_ORDER_MAGIC)
		return reader_corrupt(r, error, "a section does not state its byte order");
	return 0;
}

static int take_body(struct reader *r, uint32_t length, struct block *block, struct cursor *tail,
                     struct error *error)
{
	if (length > INPUT_MAX_PEEK)
		return reader_corrupt(r, error, "a block claims to have %" PRIu32 " bytes", length);
	int err = reader_take(r, length, tail, error);
	cursor_skip(tail, BLOCK_HEAD_SIZE);
	block->body = cursor_sub(tail, length - MIN_BLOCK_SIZE);
	return err;
}

/* Blocks of names or secrets may have any size, so they are never held whole. */
static int skip_body(struct reader *r, uint32_t length, struct cursor *tail, struct error *error)
{
	uint64_t skipped;
	int err = input_skip(r->input, length - BLOCK_TAIL_SIZE, &skipped, error);

	if (err)
		return reader_incomplete(r, err, 0, error);
	return reader_take(r, BLOCK_TAIL_SIZE, tail, error);
}

/* 1 with a block, 0 at the end. */
static int read_block(struct reader *r, struct block *block, struct error *error)
{
	struct cursor c;
	int got = reader_begin(r, MIN_BLOCK_SIZE, &c, error);

	*block = (struct block){ .type = reader_u32(r, &c) };
	if (got <= 0)
		return got;
	int err = block->type == PCAPNG_SECTION ? learn_byte_order(r, c, error) : 0;
	if (err)
		return err;
	uint32_t length = reader_u32(r, &c);
	if (length < MIN_BLOCK_SIZE || length % 4)
		return reader_corrupt(r, error, "no block can have %" PRIu32 " bytes", length);
	err = is_needed(block->type) ? take_body(r, length, block, &c, error)
	                             : skip_body(r, length, &c, error);
	if (err)
		return err;
	if (reader_u32(r, &c) != length)
		return reader_corrupt(r, error, "the two lengths of a block differ");
	return 1;
}

/* Values are padded to 32 bits. */
static struct bytes take_padded(struct cursor *c, uint32_t size)
{
	struct bytes value = cursor_take(c, size);

	cursor_skip(c, -size & 3);
	return value;
}

/* False at the end of the options, which need not be marked. */
static bool next_option(struct pcapng_state *s, const struct reader *r, struct cursor *options,
                        uint16_t *code, struct cursor *value)
{
	if (!options->left)
		return false;
	*code = reader_u16(r, options);
	*value = cursor_over(take_padded(options, reader_u16(r, options)));
	if (options->bad)
		counter_add(&s->counters[BAD_OPTIONS], 1);
	return !options->bad && *code != PCAPNG_END_OF_OPTIONS;
}

static int begin_section(struct pcapng_state *s, const struct reader *r, struct cursor body,
                         struct error *error)
{
	cursor_skip(&body, 4); /* byte order */
	uint16_t major = reader_u16(r, &body);
	cursor_skip(&body, 10); /* minor version, section length */
	if (body.bad)
		return reader_corrupt(r, error, "a section's header is too short");
	if (major != PCAPNG_MAJOR_VERSION)
		return reader_corrupt(r, error, "there is no pcapng version %u", major);
	struct cursor value;
	for (uint16_t code; next_option(s, r, &body, &code, &value);)
		if (code == PCAPNG_COMMENT && comments_are_newer(cursor_rest(&value)))
			return error_set(error, -EINVAL,
			                 "%s: a later release of Strayflow recorded this, in a "
			                 "format that this one does not know",
			                 input_name(r->input));
	buffer_clear(&s->interfaces);
	return 0;
}

/* The top bit chooses between powers of 2 and of 10. 0 if the power exceeds 64 bits. */
static uint64_t ticks_per_second(uint8_t resolution)
{
	uint64_t base = resolution & 0x80 ? 2 : 10, ticks = 1;

	for (unsigned power = resolution & 0x7f; power; power--)
		if (__builtin_mul_overflow(ticks, base, &ticks))
			return 0;
	return ticks;
}

static size_t interface_count(const struct pcapng_state *s)
{
	return s->interfaces.len / sizeof(struct interface);
}

static const struct interface *interface_at(const struct pcapng_state *s, uint32_t number)
{
	const struct interface *all = (const void *)s->interfaces.p;

	return number < interface_count(s) ? &all[number] : NULL;
}

static int add_interface(struct pcapng_state *s, const struct reader *r, struct cursor body,
                         struct error *error)
{
	struct interface interface = { .ticks_per_second = SECOND / MICROSECOND };
	struct cursor value;
	uint16_t code;

	interface.link = reader_link(reader_u16(r, &body));
	cursor_skip(&body, 2);
	interface.snap_length = reader_u32(r, &body);
	if (body.bad)
		return reader_corrupt(r, error, "an interface's description is too short");
	while (next_option(s, r, &body, &code, &value)) {
		if (code == PCAPNG_TIME_RESOLUTION && value.left)
			interface.ticks_per_second = ticks_per_second(cursor_u8(&value));
		else if (code == PCAPNG_TIME_OFFSET)
			interface.offset_seconds = (int64_t)reader_u64(r, &value);
	}
	if (!interface.ticks_per_second)
		return reader_corrupt(r, error, "an interface has an impossible time resolution");
	if (interface_count(s) < PCAPNG_MAX_INTERFACES)
		buffer_add(&s->interfaces, bytes_make(&interface, sizeof(interface)));
	return s->interfaces.failed ? error_no_memory(error) : 0;
}

/* `ticks` is less than `per_second`, which is a power of 10 or of 2. */
static int64_t to_nanoseconds(uint64_t ticks, uint64_t per_second)
{
	if (per_second % SECOND == 0)
		return (int64_t)(ticks / (per_second / SECOND));
	for (; per_second > UINT32_MAX; per_second /= 2) /* so that the product fits */
		ticks /= 2;
	return (int64_t)(ticks * SECOND / per_second);
}

static int64_t packet_time(const struct interface *interface, uint64_t ticks)
{
	uint64_t per_second = interface->ticks_per_second;
	int64_t seconds;

	if (__builtin_add_overflow(ticks / per_second, interface->offset_seconds, &seconds) ||
	    seconds >= TIMESTAMP_MAX / SECOND)
		return TIMESTAMP_MAX;
	return seconds < 0 ? 0 : seconds * SECOND + to_nanoseconds(ticks % per_second, per_second);
}

static enum direction direction_of(uint32_t flags)
{
	switch (flags & PCAPNG_DIRECTION_MASK) {
	case PCAPNG_INBOUND:
		return DIRECTION_INBOUND;
	case PCAPNG_OUTBOUND:
		return DIRECTION_OUTBOUND;
	default:
		return DIRECTION_UNKNOWN;
	}
}

static int read_packet_options(struct pcapng_state *s, const struct reader *r,
                               struct cursor options, struct packet *packet)
{
	struct cursor value;
	uint16_t code;

	while (next_option(s, r, &options, &code, &value)) {
		if (code == PCAPNG_COMMENT)
			comments_add(s->comments, cursor_rest(&value));
		else if (code == PCAPNG_PACKET_FLAGS)
			packet->direction = direction_of(reader_u32(r, &value));
	}
	comments_read_packet(s->comments, packet);
	return comments_finish(s->comments, &packet->process);
}

static int skip_unusable(struct pcapng_state *s, struct reader *r)
{
	counter_add(&s->counters[UNUSABLE_PACKETS], 1);
	r->packets++; /* later packets keep the numbers that other programs give them */
	return 0;
}

/* The obsolete packet block differs only in having a 16-bit interface and a count of drops. */
static int read_timed_packet(struct pcapng_state *s, struct reader *r, struct block *block,
                             struct packet *packet, struct error *error)
{
	struct cursor *body = &block->body, first = cursor_sub(body, 4);
	bool obsolete = block->type == PCAPNG_OBSOLETE_PACKET;
	const struct interface *interface =
		interface_at(s, obsolete ? reader_u16(r, &first) : reader_u32(r, &first));
	uint64_t ticks = (uint64_t)reader_u32(r, body) << 32;

	ticks |= reader_u32(r, body);
	uint32_t size = reader_u32(r, body);
	uint32_t wire_length = reader_u32(r, body);
	struct bytes data = take_padded(body, size);
	if (body->bad || !interface)
		return skip_unusable(s, r);
	s->last_time = packet_time(interface, ticks);
	*packet = (struct packet){
		.time = s->last_time,
		.data = data,
		.wire_length = wire_length,
		.link = interface->link,
	};
	return body->left && read_packet_options(s, r, *body, packet) ? error_no_memory(error) : 1;
}

/* A simple packet is on the first interface. It has no time, so it takes the last packet's. */
static int read_simple_packet(struct pcapng_state *s, struct reader *r, struct cursor body,
                              struct packet *packet)
{
	const struct interface *interface = interface_at(s, 0);
	uint32_t wire_length = reader_u32(r, &body);

	if (body.bad || !interface)
		return skip_unusable(s, r);
	struct bytes data = bytes_first(cursor_rest(&body), wire_length);
	*packet = (struct packet){
		.time = s->last_time,
		.data = interface->snap_length ? bytes_first(data, interface->snap_length) : data,
		.wire_length = wire_length,
		.link = interface->link,
	};
	return 1;
}

/* 1 if the block gave a packet. */
static int use_block(struct pcapng_state *s, struct reader *r, struct block *block,
                     struct packet *packet, struct error *error)
{
	switch (block->type) {
	case PCAPNG_ENHANCED_PACKET:
	case PCAPNG_OBSOLETE_PACKET:
		return read_timed_packet(s, r, block, packet, error);
	case PCAPNG_SIMPLE_PACKET:
		return read_simple_packet(s, r, block->body, packet);
	case PCAPNG_INTERFACE:
		return add_interface(s, r, block->body, error);
	case PCAPNG_SECTION:
		return begin_section(s, r, block->body, error);
	default:
		return 0;
	}
}

static int read_packet(void *state, struct reader *r, struct packet *packet, struct error *error)
{
	for (;;) {
		struct block block;
		int got = read_block(r, &block, error);

		if (got <= 0)
			return got;
		got = use_block(state, r, &block, packet, error);
		if (got)
			return got;
	}
}

static bool recognise(uint32_t magic)
{
	return magic == PCAPNG_SECTION;
}

static int read_header(void **state, struct reader *r, struct counters *counters,
                       struct error *error)
{
	struct pcapng_state *s = calloc(1, sizeof(*s));
	struct block block;

	if (!s)
		return error_no_memory(error);
	*state = s;
	s->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	if (!s->counters || comments_open(&s->comments, counters))
		return error_no_memory(error);
	int got = read_block(r, &block, error);
	return got < 0 ? got : begin_section(s, r, block.body, error);
}

static void release(void *state)
{
	struct pcapng_state *s = state;

	comments_close(s->comments);
	buffer_free(&s->interfaces);
	free(s);
}

const struct reader_format pcapng_format = { recognise, read_header, read_packet, release };
