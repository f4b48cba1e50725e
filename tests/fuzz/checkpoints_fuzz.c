/* What is read must come out the same when it is written and read again. */
#include "fuzz.h"
#include "source/logs/checkpoint.h"

static void add(void *context, const struct checkpoint *c, int64_t written)
{
	(void)written;
	checkpoints_add(context, c);
}

static size_t checkpoints(struct bytes input)
{
	struct buffer once = { 0 }, twice = { 0 };

	checkpoints_begin(&once);
	checkpoints_begin(&twice);
	size_t empty = once.len;
	checkpoints_parse(input, 0, add, &once);
	FUZZ_CHECK(!checkpoints_parse(buffer_bytes(&once), 0, add, &twice));
	FUZZ_CHECK(bytes_equal(buffer_bytes(&once), buffer_bytes(&twice)));
	size_t accepted = once.len - empty;
	buffer_free(&once);
	buffer_free(&twice);
	return accepted;
}
FUZZ_TARGET("checkpoints", checkpoints, "sensor/source/logs/checkpoint.c")
