#include "taint/decompress.h"

#include <errno.h>
#include <stdlib.h>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define PIECE 16384
#define ZSTD_WINDOW_LOG 23 /* the most that HTTP allows: RFC 9659 */
#define GZIP_OR_ZLIB (32 + MAX_WBITS)

struct decompress {
	ZSTD_DStream *zstd;
	z_stream zlib;
	bool started;
};

int decompress_open(struct decompress **out, struct bytes content_encoding)
{
	struct bytes name = bytes_trim(content_encoding);
	bool zstd = bytes_equal_nocase(name, BYTES("zstd"));

	if (!name.len || bytes_equal_nocase(name, BYTES("identity"))) {
		*out = NULL;
		return 0;
	}
	if (!zstd && !bytes_equal_nocase(name, BYTES("gzip")) &&
	    !bytes_equal_nocase(name, BYTES("x-gzip")) &&
	    !bytes_equal_nocase(name, BYTES("deflate")))
		return -ENOTSUP;
	struct decompress *u = calloc(1, sizeof(*u));
	if (!u || (zstd && !(u->zstd = ZSTD_createDStream()))) {
		free(u);
		return -ENOMEM;
	}
	if (zstd)
		ZSTD_DCtx_setParameter(u->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
	*out = u;
	return 0;
}

static bool feed_zstd(struct decompress *u, struct bytes data, decompress_take_fn *take,
                      void *context)
{
	uint8_t piece[PIECE];
	ZSTD_inBuffer in = { data.p, data.len, 0 };
	ZSTD_outBuffer out = { piece, sizeof(piece), 0 };

	do {
		out.pos = 0;
		if (ZSTD_isError(ZSTD_decompressStream(u->zstd, &out, &in)) ||
		    !take(context, bytes_make(piece, out.pos)))
			return false;
	} while (in.pos < in.size || out.pos == out.size);
	return true;
}

/* Some servers send "deflate" without its zlib header, whose first byte names method 8. */
static bool feed_zlib(struct decompress *u, struct bytes data, decompress_take_fn *take,
                      void *context)
{
	uint8_t piece[PIECE];
	bool has_header = data.p[0] == 0x1f || (data.p[0] & 0x8f) == 0x08;

	if (!u->started && inflateInit2(&u->zlib, has_header ? GZIP_OR_ZLIB : -MAX_WBITS) != Z_OK)
		return false;
	u->started = true;
	u->zlib.next_in = data.p;
	u->zlib.avail_in = (uInt)data.len;
	do {
		u->zlib.next_out = piece;
		u->zlib.avail_out = sizeof(piece);
		int result = inflate(&u->zlib, Z_NO_FLUSH);
		if (!take(context, bytes_make(piece, sizeof(piece) - u->zlib.avail_out)))
			return false;
		if (result == Z_STREAM_END)
			result = inflateReset(&u->zlib); /* another member may follow */
		if (result != Z_OK)
			return result == Z_BUF_ERROR;
	} while (u->zlib.avail_in || !u->zlib.avail_out);
	return true;
}

bool decompress_feed(struct decompress *u, struct bytes data, decompress_take_fn *take,
                     void *context)
{
	if (!u || !data.len)
		return take(context, data);
	return (u->zstd ? feed_zstd : feed_zlib)(u, data, take, context);
}

void decompress_close(struct decompress *u)
{
	if (!u)
		return;
	if (u->started)
		inflateEnd(&u->zlib);
	ZSTD_freeDStream(u->zstd);
	free(u);
}
