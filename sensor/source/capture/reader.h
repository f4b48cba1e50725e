/* What the readers of pcap and pcapng share. Private to this folder. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_READER_H
#define STRAYFLOW_SOURCE_CAPTURE_READER_H

#include "base/counters.h"
#include "base/cursor.h"
#include "base/input.h"
#include "event/packet.h"

struct reader {
	struct input *input;
	bool big_endian;
	bool past_header;
	uint64_t packets; /* read so far, those that were unusable too */
	uint64_t record;  /* the offset of the current record */
};

struct reader_format {
	bool (*recognise)(uint32_t magic); /* the first four bytes, read as big-endian */
	/* Reads the header. It may set *state although it fails. */
	int (*open)(void **state, struct reader *r, struct counters *counters, struct error *error);
	/* As capture_file_next(), but leaves the packet's origin to the caller. */
	int (*next)(void *state, struct reader *r, struct packet *packet, struct error *error);
	void (*close)(void *state);
};

/* Explains why the current record is not all there. `err` is the input's failure, or 0. */
int reader_incomplete(const struct reader *r, int err, size_t held, struct error *error);
void reader_describe_fault(const struct reader *r, struct error *error, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* Says what is wrong with the current record, and is INPUT_CORRUPT. */
#define reader_corrupt(r, error, ...) (reader_describe_fault(r, error, __VA_ARGS__), INPUT_CORRUPT)

/* Begins a record: 1 with its first `size` bytes, not consumed; 0 if the file ends before it. */
static inline int reader_begin(struct reader *r, size_t size, struct cursor *c, struct error *error)
{
	struct bytes held;
	int err = input_peek(r->input, size, &held, error);

	r->record = input_offset(r->input);
	*c = cursor_over(held);
	if (held.len >= size)
		return 1;
	return err || held.len ? reader_incomplete(r, err, held.len, error) : 0;
}

/* Consumes the next `size` bytes, which must be there. They are borrowed until the next read. */
static inline int reader_take(struct reader *r, size_t size, struct cursor *c, struct error *error)
{
	struct bytes held;
	int err = input_peek(r->input, size, &held, error);

	*c = cursor_over(bytes_first(held, size));
	if (held.len < size)
		return reader_incomplete(r, err, held.len, error);
	input_consume(r->input, size);
	return 0;
}

static inline uint16_t reader_u16(const struct reader *r, struct cursor *c)
{
	return r->big_endian ? cursor_be16(c) : cursor_le16(c);
}

static inline uint32_t reader_u32(const struct reader *r, struct cursor *c)
{
	return r->big_endian ? cursor_be32(c) : cursor_le32(c);
}

static inline uint64_t reader_u64(const struct reader *r, struct cursor *c)
{
	return r->big_endian ? cursor_be64(c) : cursor_le64(c);
}

/* Some programs write their system's DLT_RAW, 12 or OpenBSD's 14, for LINKTYPE_RAW. */
static inline uint16_t reader_link(uint16_t stated)
{
	return stated == 12 || stated == 14 ? LINK_RAW : stated;
}

#endif
