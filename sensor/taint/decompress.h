/* Decompresses one stream, piece by piece, and bounds what all decoding may cost together. */
#ifndef STRAYFLOW_TAINT_DECOMPRESS_H
#define STRAYFLOW_TAINT_DECOMPRESS_H

#include "base/bytes.h"

#define DECODING_MAX_BYTES ((size_t)64 << 20) /* of state, for all streams under way */
#define DECODING_RESERVE ((uint64_t)64 << 20)

enum compression {
	COMPRESSION_GZIP,
	COMPRESSION_ZLIB,
	COMPRESSION_DEFLATE, /* with no header */
	COMPRESSION_ZSTD,
	COMPRESSION_BROTLI,
	COMPRESSION_UNKNOWN,
};

enum decompress_result {
	DECOMPRESS_MORE,
	DECOMPRESS_ENDED,
	DECOMPRESS_CORRUPT,
	DECOMPRESS_TOO_LARGE, /* it needs more memory than is left */
	DECOMPRESS_STOPPED,   /* by `take` */
};

struct decompress;

/* What all streams share. Start with all zeroes. */
struct decoding {
	size_t held;
	uint64_t borrowed; /* bytes of work out of DECODING_RESERVE; the owner pays them back */
	struct decompress *spare;
};

/* The work that one stream may still cause. Start with all zeroes. */
struct allowance {
	uint64_t earned, spent, borrowed;
};

/* Each byte on the wire earns a fixed amount of work, so a bomb costs little more than its size. */
void allowance_earn(struct allowance *a, size_t wire_bytes);
/* False if neither the stream's own allowance nor the reserve covers so many decoded bytes. */
bool allowance_spend(struct allowance *a, struct decoding *all, size_t bytes);
void decoding_free(struct decoding *all);

/* The format that an HTTP content coding names. "deflate" may also come without its header. */
enum compression compression_named(struct bytes coding);
/* The format whose header starts the text. It reads up to four bytes. */
enum compression compression_at(struct bytes text);
/* Whether a header may start with these two bytes: gzip's, zstd's, or zlib's with no dictionary. */
static inline bool compression_may_begin(uint8_t first, uint8_t second)
{
	return (first == 0x1f && second == 0x8b) || (first == 0x28 && second == 0xb5) ||
	       ((first & 0x8f) == 0x08 && !(second & 0x20) && (first << 8 | second) % 31 == 0);
}

const char *compression_name(enum compression format);

/* Return false to stop. */
typedef bool decompress_take_fn(void *context, struct bytes plain);

/* NULL if there is no room. */
struct decompress *decompress_open(struct decoding *all, enum compression format);
/* Takes what it has read off *data. After any result but DECOMPRESS_MORE, close it. */
enum decompress_result decompress_feed(struct decompress *d, struct bytes *data,
                                       decompress_take_fn *take, void *context);
void decompress_close(struct decompress *d); /* accepts NULL */

#endif
