#include "taint/decompress.h"

#include <malloc.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/oom.h"

#define PIECE 4096
#define ZSTD_WINDOW_LOG 23 /* the most that HTTP allows: RFC 9659 */
#define ZLIB_BYTES ((size_t)40 << 10)
#define WORK_PER_BYTE 128
#define FREE_WORK ((uint64_t)256 << 10)

struct decompress {
	struct decoding *all;
	size_t held;
	z_stream zlib; /* in use if neither of the others is */
	ZSTD_DStream *zstd;
	BrotliDecoderState *brotli;
};

void allowance_earn(struct allowance *a, size_t wire_bytes)
{
	/* What is saved up is capped, or a long upload would pay for one long stall. */
	a->earned += wire_bytes * WORK_PER_BYTE;
	if (a->earned > a->spent + DECODING_RESERVE)
		a->earned = a->spent + DECODING_RESERVE;
}

bool allowance_spend(struct allowance *a, struct decoding *all, size_t bytes)
{
	if (a->spent + bytes <= a->earned + FREE_WORK) {
		a->spent += bytes;
		return true;
	}
	if (a->borrowed + bytes > DECODING_RESERVE / 2 || all->borrowed + bytes > DECODING_RESERVE)
		return false;
	a->borrowed += bytes;
	all->borrowed += bytes;
	return true;
}

enum compression compression_named(struct bytes coding)
{
	static const struct {
		const char *name;
		enum compression format;
	} codings[] = { { "gzip", COMPRESSION_GZIP },
		        { "x-gzip", COMPRESSION_GZIP },
		        { "deflate", COMPRESSION_DEFLATE },
		        { "zstd", COMPRESSION_ZSTD },
		        { "br", COMPRESSION_BROTLI } };

	for (size_t i = 0; i < COUNT_OF(codings); i++)
		if (bytes_equal_nocase(coding, bytes_of(codings[i].name)))
			return codings[i].format;
	return COMPRESSION_UNKNOWN;
}

/* RFC 1952, RFC 8878 and RFC 1950. */
enum compression compression_at(struct bytes text)
{
	if (text.len < 2 || !compression_may_begin(text.p[0], text.p[1]))
		return COMPRESSION_UNKNOWN;
	if (text.p[0] == 0x1f)
		return bytes_starts(text, BYTES("\x1f\x8b\x08")) ? COMPRESSION_GZIP
		                                                 : COMPRESSION_UNKNOWN;
	if (text.p[1] == 0xb5)
		return bytes_starts(text, BYTES("\x28\xb5\x2f\xfd")) ? COMPRESSION_ZSTD
		                                                     : COMPRESSION_UNKNOWN;
	return COMPRESSION_ZLIB;
}

const char *compression_name(enum compression format)
{
	static const char *const names[] = { "gzip", "zlib", "deflate", "zstd", "brotli", "" };

	return names[format];
}

static void set_held(struct decompress *d, size_t bytes)
{
	d->all->held += bytes - d->held;
	d->held = bytes;
}

static void *brotli_alloc(void *context, size_t size)
{
	struct decompress *d = context;
	void *block = d->all->held + size <= DECODING_MAX_BYTES ? oom_check(malloc(size)) : NULL;

	set_held(d, d->held + malloc_usable_size(block));
	return block;
}

static void brotli_free(void *context, void *block)
{
	struct decompress *d = context;

	set_held(d, d->held - malloc_usable_size(block));
	free(block);
}

static void destroy(struct decompress *d)
{
	inflateEnd(&d->zlib);
	ZSTD_freeDStream(d->zstd);
	if (d->brotli)
		BrotliDecoderDestroyInstance(d->brotli);
	set_held(d, 0);
	free(d);
}

static bool start(struct decompress *d, enum compression format)
{
	int window = format == COMPRESSION_GZIP   ? MAX_WBITS + 16
	             : format == COMPRESSION_ZLIB ? MAX_WBITS
	                                          : -MAX_WBITS;

	if (format == COMPRESSION_BROTLI)
		return (d->brotli = BrotliDecoderCreateInstance(brotli_alloc, brotli_free, d));
	if (format == COMPRESSION_ZSTD)
		return (d->zstd = ZSTD_createDStream()) &&
		       !ZSTD_isError(ZSTD_DCtx_setParameter(d->zstd, ZSTD_d_windowLogMax,
		                                            ZSTD_WINDOW_LOG));
	set_held(d, ZLIB_BYTES);
	return (d->zlib.state ? inflateReset2(&d->zlib, window) : inflateInit2(&d->zlib, window)) ==
	       Z_OK;
}

/* Most streams that are tried turn out to be none, so one zlib state is kept for the next try. */
struct decompress *decompress_open(struct decoding *all, enum compression format)
{
	struct decompress *d = format <= COMPRESSION_DEFLATE ? all->spare : NULL;

	if (d)
		all->spare = NULL;
	else if (all->held >= DECODING_MAX_BYTES || !(d = oom_check(calloc(1, sizeof(*d)))))
		return NULL;
	d->all = all;
	if (start(d, format))
		return d;
	destroy(d);
	return NULL;
}

void decompress_close(struct decompress *d)
{
	if (d && d->zlib.state && !d->all->spare)
		d->all->spare = d;
	else if (d)
		destroy(d);
}

void decoding_free(struct decoding *all)
{
	if (all->spare)
		destroy(all->spare);
	all->spare = NULL;
}

/* Each step fills `out`, which has PIECE bytes, as far as it can. */
static enum decompress_result step_zlib(struct decompress *d, struct bytes *data, uint8_t *out,
                                        size_t *len)
{
	d->zlib.next_in = data->p;
	d->zlib.avail_in = (uInt)data->len;
	d->zlib.next_out = out;
	d->zlib.avail_out = PIECE;
	int result = inflate(&d->zlib, Z_NO_FLUSH);
	*data = bytes_after(*data, data->len - d->zlib.avail_in);
	*len = PIECE - d->zlib.avail_out;
	return result == Z_STREAM_END                    ? DECOMPRESS_ENDED
	       : result == Z_OK || result == Z_BUF_ERROR ? DECOMPRESS_MORE
	       : result == Z_MEM_ERROR                   ? DECOMPRESS_TOO_LARGE
	                                                 : DECOMPRESS_CORRUPT;
}

static enum decompress_result step_zstd(struct decompress *d, struct bytes *data, void *out,
                                        size_t *len)
{
	ZSTD_inBuffer from = { data->p, data->len, 0 };
	ZSTD_outBuffer to = { out, PIECE, 0 };
	size_t result = ZSTD_decompressStream(d->zstd, &to, &from);

	*data = bytes_after(*data, from.pos);
	*len = to.pos;
	set_held(d, ZSTD_sizeof_DStream(d->zstd));
	if (!result)
		return DECOMPRESS_ENDED;
	if (d->all->held > DECODING_MAX_BYTES ||
	    ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
		return DECOMPRESS_TOO_LARGE;
	return ZSTD_isError(result) ? DECOMPRESS_CORRUPT : DECOMPRESS_MORE;
}

static enum decompress_result step_brotli(struct decompress *d, struct bytes *data, uint8_t *out,
                                          size_t *len)
{
	size_t room = PIECE;
	BrotliDecoderResult result =
		BrotliDecoderDecompressStream(d->brotli, &data->len, &data->p, &room, &out, NULL);

	*len = PIECE - room;
	return result == BROTLI_DECODER_RESULT_SUCCESS ? DECOMPRESS_ENDED
	       : result == BROTLI_DECODER_RESULT_ERROR ? DECOMPRESS_CORRUPT
	                                               : DECOMPRESS_MORE;
}

enum decompress_result decompress_feed(struct decompress *d, struct bytes *data,
                                       decompress_take_fn *take, void *context)
{
	enum decompress_result result;
	uint8_t piece[PIECE];
	size_t len;

	do {
		result = d->zstd     ? step_zstd(d, data, piece, &len)
		         : d->brotli ? step_brotli(d, data, piece, &len)
		                     : step_zlib(d, data, piece, &len);
		if (len && !take(context, bytes_make(piece, len)))
			return DECOMPRESS_STOPPED;
	} while (result == DECOMPRESS_MORE && (data->len || len == PIECE));
	return result;
}
