#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define ZLIB_CONST
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/buffer.h"
#include "support/input_fixture.h"

typedef void encode_fn(struct buffer *out, struct bytes data);

static void add_plain(struct buffer *out, struct bytes data)
{
	buffer_add(out, data);
}

static void add_gzip(struct buffer *out, struct bytes data)
{
	z_stream z = { .next_in = data.p, .avail_in = (uInt)data.len };

	assert_int_equal(deflateInit2(&z, 1, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY), Z_OK);
	z.avail_out = (uInt)deflateBound(&z, data.len);
	if (!buffer_grow(out, z.avail_out))
		abort();
	z.next_out = out->p + out->len;
	assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
	out->len += z.total_out;
	deflateEnd(&z);
}

static void add_zstd(struct buffer *out, struct bytes data)
{
	size_t room = ZSTD_compressBound(data.len);

	if (!buffer_grow(out, room))
		abort();
	out->len += ZSTD_compress(out->p + out->len, room, data.p, data.len, 1);
}

static encode_fn *const encoders[] = { add_plain, add_gzip, add_zstd };

static struct buffer sample(size_t size)
{
	struct buffer b = { 0 };

	for (uint32_t i = 1; b.len < size; i++)
		buffer_add_number(&b, (uint32_t)(i * 2654435761U));
	return b;
}

/* Checks that what can be read is the start of `expected`, and returns how the reading ended. */
static int read_all(struct bytes stored, struct bytes expected, size_t step, size_t *length)
{
	struct input *in = input_fixture(stored);
	struct error error;
	struct bytes got;
	int err;

	do {
		err = input_peek(in, step, &got, &error);
		got = bytes_first(got, step);
		assert_true(bytes_starts(bytes_after(expected, input_offset(in)), got));
		input_consume(in, got.len);
	} while (got.len == step);
	assert_int_equal(input_peek(in, 1, &got, &error), err);
	assert_int_equal(input_progress(in).size, stored.len);
	assert_true(err || input_progress(in).done == stored.len);
	*length = input_offset(in);
	input_close(in);
	return err;
}

static void joined_members_are_read_in_steps_of_any_size(void **state)
{
	static const size_t steps[] = { 7, 4096, 500000, INPUT_MAX_PEEK };
	struct buffer plain = sample(700000);
	size_t length;

	(void)state;
	for (size_t e = 0; e < COUNT_OF(encoders); e++) {
		struct buffer stored = { 0 };

		encoders[e](&stored, bytes_first(buffer_bytes(&plain), 262144));
		encoders[e](&stored, BYTES(""));
		encoders[e](&stored, bytes_after(buffer_bytes(&plain), 262144));
		for (size_t s = 0; s < COUNT_OF(steps); s++) {
			assert_int_equal(read_all(buffer_bytes(&stored), buffer_bytes(&plain),
			                          steps[s], &length),
			                 0);
			assert_int_equal(length, plain.len);
		}
		buffer_free(&stored);
	}
	buffer_free(&plain);
}

static void compression_cut_at_every_length_is_cut_short(void **state)
{
	struct buffer plain = sample(600);
	size_t length;

	(void)state;
	for (size_t e = 1; e < COUNT_OF(encoders); e++) {
		struct buffer stored = { 0 };

		encoders[e](&stored, buffer_bytes(&plain));
		for (size_t cut = 4; cut < stored.len; cut++)
			assert_int_equal(read_all(bytes_make(stored.p, cut), buffer_bytes(&plain),
			                          10, &length),
			                 INPUT_CUT_SHORT);
		buffer_free(&stored);
	}
	buffer_free(&plain);
}

static void all_that_precedes_corruption_is_read(void **state)
{
	size_t length;

	(void)state;
	for (size_t e = 1; e < COUNT_OF(encoders); e++) {
		struct buffer stored = { 0 };

		encoders[e](&stored, BYTES("whole"));
		buffer_add_text(&stored, "and then something else");
		assert_int_equal(read_all(buffer_bytes(&stored), BYTES("whole"), 1, &length),
		                 INPUT_CORRUPT);
		assert_int_equal(length, 5);
		buffer_free(&stored);
	}
}

static void padding_and_skippable_frames_are_ignored(void **state)
{
	struct buffer padded = { 0 }, framed = { 0 };
	struct buffer *stored[] = { &padded, &framed };
	size_t length;

	(void)state;
	add_gzip(&padded, BYTES("text"));
	for (int i = 0; i < 5; i++)
		buffer_add_byte(&padded, 0);
	buffer_add(&framed, BYTES("\x50\x2a\x4d\x18\2\0\0\0xy"));
	add_zstd(&framed, BYTES("text"));
	for (size_t i = 0; i < COUNT_OF(stored); i++) {
		assert_int_equal(read_all(buffer_bytes(stored[i]), BYTES("text"), 3, &length), 0);
		assert_int_equal(length, 4);
		buffer_free(stored[i]);
	}
}

static void memory_is_capped(void **state)
{
	struct input *in = input_fixture(BYTES("text"));
	struct error error;
	struct bytes got;
	size_t length;

	(void)state;
	assert_int_equal(input_peek(in, INPUT_MAX_PEEK + 1, &got, &error), -E2BIG);
	input_close(in);
	/* An empty zstd frame that asks for a window of 256 MiB. */
	assert_int_equal(read_all(BYTES("\x28\xb5\x2f\xfd\0\x90\1\0\0"), BYTES(""), 1, &length),
	                 INPUT_CORRUPT);
	assert_int_equal(read_all(BYTES("\x28\xb5\x2f\xfd\0\x50\1\0\0"), BYTES(""), 1, &length), 0);
}

static void a_pipe_is_not_waited_for_beyond_need(void **state)
{
	struct input *in = NULL;
	struct error error;
	struct bytes got;
	uint64_t skipped;
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
	assert_int_equal(write(ends[1], "first", 5), 5);
	assert_int_equal(input_open(&in, "-", &error), 0);
	assert_int_equal(input_peek(in, 5, &got, &error), 0);
	assert_true(bytes_equal(got, BYTES("first")));
	assert_int_equal(write(ends[1], "more", 4), 4);
	close(ends[0]);
	close(ends[1]);
	assert_int_equal(input_skip(in, 100, &skipped, &error), 0);
	assert_int_equal(skipped, 9);
	assert_int_equal(input_progress(in).size, 0);
	assert_string_equal(input_name(in), "standard input");
	input_close(in);
}

static void what_cannot_be_opened_is_named(void **state)
{
	struct input *in;
	struct error error;

	(void)state;
	assert_int_equal(input_open(&in, "/no/such", &error), -ENOENT);
	assert_string_equal(error.text, "/no/such: cannot open it: No such file or directory");
	assert_int_equal(input_open(&in, "/", &error), -EISDIR);
	assert_non_null(strstr(error.text, "folder"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(joined_members_are_read_in_steps_of_any_size),
		cmocka_unit_test(compression_cut_at_every_length_is_cut_short),
		cmocka_unit_test(all_that_precedes_corruption_is_read),
		cmocka_unit_test(padding_and_skippable_frames_are_ignored),
		cmocka_unit_test(memory_is_capped),
		cmocka_unit_test(a_pipe_is_not_waited_for_beyond_need),
		cmocka_unit_test(what_cannot_be_opened_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
