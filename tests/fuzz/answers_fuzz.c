/* Any bytes as the start of a service's answer. The last look must always decide. */
#include "enrich/answer_shape.h"
#include "fuzz.h"

static size_t service_answer(struct bytes input)
{
	static const char *const encodings[] = { "", "gzip", "zstd" };
	struct bytes items[] = { BYTES("choices.message !messages"), BYTES("models=[] !*"),
		                 BYTES("event:endpoint"), BYTES("hex:0a00") };
	const struct globs shapes = { items, COUNT_OF(items) };
	uint8_t room[ANSWER_SHAPE_BYTES];
	size_t fits = 0;

	for (size_t i = 0; i < 4 * COUNT_OF(encodings); i++) {
		const struct body_start body = {
			answer_shape_decode(bytes_of(encodings[i / 4]), input, room), i & 1, i & 2
		};
		enum answer_fit fit = answer_shape_fit(&shapes, &body);

		FUZZ_CHECK(fit != ANSWER_TOO_SHORT || !body.last);
		fits += fit == ANSWER_FITS;
	}
	return fits;
}
FUZZ_TARGET("service-answer", service_answer, "sensor/enrich/answer_shape.c")
