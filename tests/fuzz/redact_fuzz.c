/* One value, under each kind of privacy. */
#include "fuzz.h"
#include "output/redact/redact.h"

static size_t redact(struct bytes input)
{
	struct buffer out = { 0 };
	struct redactor *redactor;
	size_t changed = 0;
	uint32_t seen = 0;

	FUZZ_CHECK(!redact_open(&redactor, (struct hash_key){ 1, 2 }));
	for (enum field f = 0; f < FIELD_COUNT; f++) {
		enum field_privacy privacy = field_def(f)->privacy;

		if (seen >> privacy & 1)
			continue;
		seen |= 1u << privacy;
		buffer_clear(&out);
		redact_value(redactor, input, privacy, input.len % 2 ? LEAK_ANYWHERE : 0, &out);
		FUZZ_CHECK(!out.failed);
		changed += !bytes_equal(buffer_bytes(&out), input);
	}
	redact_privacy(input, field_def(FIELD_URL_ORIGINAL)->privacy);
	buffer_free(&out);
	redact_close(redactor);
	return changed;
}
FUZZ_TARGET("redact", redact, "sensor/output/scan*.c")
