/*
 * The bytes of the spool's files: a run of frames, with numbers in little-endian order.
 *
 *   0  FF 'S' 'P'     4  length of the text     16  CRC-32 of the text
 *   3  version        8  sequence number        20  CRC-32 of bytes 0 to 19     24  text
 *
 * Every version keeps the mark, the version and the last checksum where they are. No encoder
 * writes the byte FF, so no text can pass for a frame when the reader looks for the next one.
 */
#ifndef STRAYFLOW_OUTPUT_SPOOL_SPOOL_FORMAT_H
#define STRAYFLOW_OUTPUT_SPOOL_SPOOL_FORMAT_H

#include "base/buffer.h"
#include "base/cursor.h"

#define SPOOL_VERSION 1
#define SPOOL_HEAD_BYTES 24
#define SPOOL_MAX_TEXT ((size_t)16 << 20)
#define SPOOL_MAX_SEQUENCE ((uint64_t)INT64_MAX)

struct spool_frame {
	uint64_t sequence;
	struct bytes text; /* borrowed from the input */
};

enum spool_reading {
	SPOOL_FRAME,
	SPOOL_END,
	SPOOL_TORN,    /* the input ends within a frame, or in zeroes */
	SPOOL_DAMAGED, /* passed over, up to the next frame */
	SPOOL_OTHER_VERSION,
};

void spool_frame_write(struct buffer *out, struct spool_frame frame);
/* Takes any input. Every result but SPOOL_END consumes some of it. */
enum spool_reading spool_frame_read(struct cursor *c, struct spool_frame *out);

#endif
