/* Classic pcap files (draft-ietf-opsawg-pcap). libpcap's own reader costs twice as much. */
#include "source/capture/pcap_read.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/timestamp.h"

#define FILE_HEADER_SIZE 24
#define MAJOR_VERSION 2
/* Twice the largest offloaded segment of Linux. Writers do not all keep to their snap length. */
#define MAX_PACKET_SIZE (UINT32_C(1) << 20)

struct variant {
	uint32_t magic;
	uint32_t record_header_size;
	int64_t tick;
};

static const struct variant variants[] = {
	{ 0xa1b2c3d4, 16, MICROSECOND },
	{ 0xa1b23c4d, 16, 1 },
	{ 0xa1b2cd34, 24, MICROSECOND }, /* "modified pcap", which some routers still write */
};

struct pcap_state {
	const struct variant *variant;
	uint16_t link;
};

static const struct variant *variant_of(uint32_t magic)
{
	for (size_t i = 0; i < COUNT_OF(variants); i++)
		if (magic == variants[i].magic || __builtin_bswap32(magic) == variants[i].magic)
			return &variants[i];
	return NULL;
}

static bool recognise(uint32_t magic)
{
	return variant_of(magic) != NULL;
}

static int read_header(void **state, struct reader *r, struct counters *counters,
                       struct error *error)
{
	struct cursor c;
	int err = reader_take(r, FILE_HEADER_SIZE, &c, error);

	(void)counters;
	if (err)
		return err;
	uint32_t magic = cursor_be32(&c);
	const struct variant *variant = variant_of(magic);
	r->big_endian = variant && variant->magic == magic;
	uint16_t major = reader_u16(r, &c);
	if (major != MAJOR_VERSION)
		return reader_corrupt(r, error, "there is no pcap version %u", major);
	cursor_skip(&c, 14); /* minor version, two unused words, snap length */
	struct pcap_state *s = malloc(sizeof(*s));
	if (!s)
		return error_no_memory(error);
	/* The upper half of the word tells of frame check sequences. */
	*s = (struct pcap_state){ variant, reader_link((uint16_t)reader_u32(r, &c)) };
	*state = s;
	return 0;
}

static int read_packet(void *state, struct reader *r, struct packet *packet, struct error *error)
{
	const struct pcap_state *s = state;
	size_t header_size = s->variant->record_header_size;
	struct cursor c;
	int got = reader_begin(r, header_size, &c, error);

	if (got <= 0)
		return got;
	/* 32 bits of seconds end in 2106, well before TIMESTAMP_MAX. */
	int64_t time = reader_u32(r, &c) * SECOND;
	time += reader_u32(r, &c) * s->variant->tick;
	uint32_t size = reader_u32(r, &c);
	uint32_t wire_length = reader_u32(r, &c);
	if (size > MAX_PACKET_SIZE)
		return reader_corrupt(r, error, "a packet claims to have %" PRIu32 " bytes", size);
	int err = reader_take(r, header_size + size, &c, error);
	if (err)
		return err;
	*packet = (struct packet){
		.time = time,
		.data = bytes_after(cursor_rest(&c), header_size),
		.wire_length = wire_length,
		.link = s->link,
	};
	return 1;
}

const struct reader_format pcap_format = { recognise, read_header, read_packet, free };
