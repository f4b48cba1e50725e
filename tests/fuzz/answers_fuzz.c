/* Any bytes as the start of a service's answer. The last look must always decide. */
#include <stdlib.h>

#include "enrich/answer_shape.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const encodings[] = { "", "gzip", "zstd" };
	struct bytes items[] = { BYTES("choices.message !messages"), BYTES("models=[] !*"),
		                 BYTES("event:endpoint"), BYTES("hex:0a00") };
	const struct globs shapes = { items, COUNT_OF(items) };
	uint8_t room[ANSWER_SHAPE_BYTES];

	for (size_t i = 0; i < 4 * COUNT_OF(encodings); i++) {
		const struct body_start body = { answer_shape_decode(bytes_of(encodings[i / 4]),
			                                             bytes_make(data, size), room),
			                         i & 1, i & 2 };

		if (answer_shape_fit(&shapes, &body) == ANSWER_TOO_SHORT && body.last)
			abort();
	}
	return 0;
}
