/*
 * Turns the bytes of a file into UTF-8, through iconv. A byte-order mark says what they are; with
 * none, the character set that the user named does; with neither, they are UTF-8 already.
 */
#ifndef STRAYFLOW_BASE_ENCODING_H
#define STRAYFLOW_BASE_ENCODING_H

#include <iconv.h>

#include "base/buffer.h"
#include "base/error.h"

/* The first bytes of a file that encoding_open() needs, unless the file is shorter. */
#define ENCODING_START_SIZE 4

/* Converts one file. All zeroes is UTF-8, which is not passed to encoding_convert(). */
struct encoding {
	iconv_t converter; /* NULL for UTF-8 */
	size_t unit;       /* the bytes of its shortest character */
	size_t mark;       /* the length of the byte-order mark, which the caller skips */
	bool damaged;      /* it has met bytes that are no character */
};

/* -EINVAL unless iconv knows this character set. */
int encoding_check(const char *name, struct error *error);
/*
 * iconv loads a shared object for each character set, which a confined process may be unable to
 * do. This loads, until the process ends, those of the byte-order marks and that of `name`, which
 * may be NULL. Call it from the main thread, before privileges are dropped.
 */
void encoding_preload(const char *name);

/* For the file `path` that starts so. `name` is the user's character set, or NULL. */
int encoding_open(struct encoding *e, struct bytes start, const char *name, const char *path,
                  struct error *error);
void encoding_close(struct encoding *e);
/*
 * Adds the bytes as UTF-8, and returns how many it used: half a character is left, unless these
 * are the `last`. A byte that is no character stays as it is; in UTF-16 and UTF-32 such a unit
 * becomes U+FFFD.
 */
size_t encoding_convert(struct encoding *e, struct buffer *out, struct bytes raw, bool last);

/*
 * Replaces the whole content of the file `path` with UTF-8 that has no byte-order mark. It is for
 * files that must be exact, such as rules, so damaged UTF-16 or UTF-32 is -EINVAL.
 */
int encoding_convert_file(struct buffer *content, const char *path, struct error *error);

#endif
