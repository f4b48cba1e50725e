#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/timestamp.h"
#include "source/capture/file.h"
#include "source/capture/pcapng.h"
#include "support/input_fixture.h"

#define MAX_KEPT 8

/* A file in the making, and what reading it gave. */
struct trial {
	struct buffer file;
	bool big_endian;
	size_t block_start;
	struct counters *counters;
	struct packet packets[MAX_KEPT]; /* of their data, only the length holds */
	size_t count;
	struct error error;
};

static int set_up(void **state)
{
	struct trial *t = test_calloc(1, sizeof(*t));

	*state = t;
	return counters_open(&t->counters);
}

static int tear_down(void **state)
{
	struct trial *t = *state;

	buffer_free(&t->file);
	counters_close(t->counters);
	test_free(t);
	return 0;
}

static void put(struct trial *t, unsigned size, uint64_t value)
{
	for (unsigned i = 0; i < size; i++)
		buffer_add_byte(&t->file,
		                (uint8_t)(value >> 8 * (t->big_endian ? size - 1 - i : i)));
}

static void pad(struct trial *t)
{
	put(t, -t->file.len & 3, 0);
}

static void begin_block(struct trial *t, uint32_t type)
{
	t->block_start = t->file.len;
	put(t, 4, type);
	put(t, 4, 0);
}

static void end_block(struct trial *t)
{
	pad(t);
	put(t, 4, t->file.len + 4 - t->block_start);
	memcpy(t->file.p + t->block_start + 4, t->file.p + t->file.len - 4, 4);
}

static void option(struct trial *t, uint16_t code, unsigned size, uint64_t value)
{
	put(t, 2, code);
	put(t, 2, size);
	put(t, size, value);
	pad(t);
}

static void section(struct trial *t, bool big_endian)
{
	t->big_endian = big_endian;
	begin_block(t, PCAPNG_SECTION);
	put(t, 4, 0x1a2b3c4d);
	put(t, 2, 1);
	put(t, 2, 0);
	put(t, 8, UINT64_MAX);
	end_block(t);
}

static void interface(struct trial *t, uint16_t link, uint8_t resolution, int64_t offset)
{
	begin_block(t, PCAPNG_INTERFACE);
	put(t, 2, link);
	put(t, 2, 0);
	put(t, 4, 6); /* snap length */
	if (resolution != 6)
		option(t, PCAPNG_TIME_RESOLUTION, 1, resolution);
	if (offset)
		option(t, PCAPNG_TIME_OFFSET, 8, (uint64_t)offset);
	end_block(t);
}

/* It has 4 bytes, whatever `size` claims. */
static void packet_fields(struct trial *t, uint64_t ticks, uint32_t size)
{
	put(t, 4, ticks >> 32);
	put(t, 4, ticks);
	put(t, 4, size);
	put(t, 4, 60);
	buffer_add_text(&t->file, "data");
}

static void packet(struct trial *t, uint32_t interface_number, uint64_t ticks, uint32_t size)
{
	begin_block(t, PCAPNG_ENHANCED_PACKET);
	put(t, 4, interface_number);
	packet_fields(t, ticks, size);
	end_block(t);
}

static int read_first(struct trial *t, size_t length)
{
	struct input *in = input_fixture(bytes_first(buffer_bytes(&t->file), length));
	struct capture_file *f = NULL;
	struct packet p;
	int got = capture_file_open(&f, in, t->counters, &t->error);

	for (t->count = 0; got >= 0 && (got = capture_file_next(f, &p, &t->error)) > 0; t->count++)
		t->packets[t->count % MAX_KEPT] = p;
	capture_file_close(f);
	input_close(in);
	return got;
}

static void classic(struct trial *t, uint32_t magic, unsigned extra)
{
	buffer_clear(&t->file);
	put(t, 4, magic);
	put(t, 2, 2);
	put(t, 2, 4);
	put(t, 8, 0);
	put(t, 4, 65535);
	put(t, 4, 0x24000000 | 12); /* a frame check sequence, and DLT_RAW */
	for (int i = 0; i < 2; i++) {
		put(t, 4, UINT32_MAX);
		put(t, 4, 5);
		put(t, 4, 3);
		put(t, 4, 0);
		put(t, extra, 0);
		buffer_add_text(&t->file, "abc");
	}
}

static void pcap_in_each_variant_and_byte_order(void **state)
{
	static const uint32_t magics[] = { 0xa1b2c3d4, 0xa1b23c4d, 0xa1b2cd34 };
	struct trial *t = *state;

	for (size_t i = 0; i < 2 * COUNT_OF(magics); i++) {
		t->big_endian = i % 2;
		classic(t, magics[i / 2], i / 2 == 2 ? 8 : 0);
		assert_true(capture_file_recognise(buffer_bytes(&t->file)));
		assert_int_equal(read_first(t, SIZE_MAX), 0);
		assert_int_equal(t->count, 2);
		assert_int_equal(t->packets[1].time, UINT32_MAX * SECOND + (i / 2 == 1 ? 5 : 5000));
		assert_int_equal(t->packets[1].link, LINK_RAW);
		assert_int_equal(t->packets[1].wire_length, 3);
		assert_int_equal(t->packets[1].origin.record, 2);
	}
}

static void pcap_cut_at_every_length(void **state)
{
	struct trial *t = *state;

	classic(t, 0xa1b2c3d4, 0);
	for (size_t cut = 0; cut < t->file.len; cut++) {
		bool between = cut == 24 || cut == 43;

		assert_int_equal(read_first(t, cut), cut < 4   ? -EINVAL
		                                     : between ? 0
		                                               : INPUT_CUT_SHORT);
		assert_int_equal(t->count, cut >= 43);
	}
	assert_non_null(strstr(t->error.text, "cut short at byte 61, after packet 1"));
	t->file.p[43 + 10] = 0x10; /* 1 MiB and 3 bytes */
	assert_int_equal(read_first(t, SIZE_MAX), INPUT_CORRUPT);
	assert_non_null(strstr(t->error.text, "corrupt at byte 43, after packet 1"));
}

static void every_kind_of_block(struct trial *t)
{
	section(t, false);
	interface(t, LINK_ETHERNET, 6, 0);
	interface(t, LINK_SLL2, 9, 0);
	packet(t, 1, 7, 3);
	begin_block(t, 0xbad);
	put(t, 8, 0);
	end_block(t);
	section(t, true);
	interface(t, LINK_NULL, 6, 0);
	begin_block(t, PCAPNG_OBSOLETE_PACKET);
	put(t, 2, 0);
	put(t, 2, 9); /* drops */
	packet_fields(t, 7, 4);
	option(t, PCAPNG_PACKET_FLAGS, 4, 0x100 | PCAPNG_OUTBOUND);
	option(t, PCAPNG_COMMENT, 5, 0x5049443a37); /* "PID:7" */
	end_block(t);
	begin_block(t, PCAPNG_SIMPLE_PACKET);
	put(t, 4, 60);
	buffer_add_text(&t->file, "sample");
	end_block(t);
}

static void pcapng_sections_interfaces_and_packet_blocks(void **state)
{
	struct trial *t = *state;

	every_kind_of_block(t);
	assert_int_equal(read_first(t, SIZE_MAX), 0);
	assert_int_equal(t->count, 3);
	assert_int_equal(t->packets[0].link, LINK_SLL2);
	assert_int_equal(t->packets[0].time, 7);
	assert_int_equal(t->packets[0].data.len, 3);
	assert_int_equal(t->packets[1].link, LINK_NULL);
	assert_int_equal(t->packets[1].direction, DIRECTION_OUTBOUND);
	assert_non_null(t->packets[1].process);
	assert_null(t->packets[2].process);
	assert_int_equal(t->packets[2].time, 7000);
	assert_int_equal(t->packets[2].data.len, 6);
	assert_int_equal(t->packets[2].wire_length, 60);
}

static void pcapng_cut_or_spoilt_at_every_byte(void **state)
{
	struct trial *t = *state;
	size_t clean_ends = 0, corrupt = 0;

	every_kind_of_block(t);
	for (size_t at = 4; at < t->file.len; at++) {
		int got = read_first(t, at);

		assert_true(got == 0 || got == INPUT_CUT_SHORT);
		clean_ends += got == 0;
		t->file.p[at] ^= 0xff;
		got = read_first(t, SIZE_MAX);
		assert_true(got == 0 || got == INPUT_CUT_SHORT || got == INPUT_CORRUPT);
		corrupt += got == INPUT_CORRUPT;
		t->file.p[at] ^= 0xff;
	}
	assert_int_equal(clean_ends, 8);       /* between the nine blocks */
	assert_true(corrupt >= (size_t)9 * 4); /* each closing length, at least */
}

static void pcapng_times(void **state)
{
	static const struct {
		uint8_t resolution;
		int64_t offset;
		uint64_t ticks;
		int64_t time;
	} cases[] = {
		{ 0, 0, 3, 3 * SECOND },
		{ 3, 10, 1500, 11500 * MILLISECOND },
		{ 12, 0, UINT64_C(2000000003999), 2 * SECOND + 3 },
		{ 0x80 | 10, -1, 2560, 1500 * MILLISECOND },
		{ 0x80 | 63, 0, UINT64_C(3) << 62, 1500 * MILLISECOND },
		{ 6, INT64_MIN, 5, 0 },
		{ 9, 0, UINT64_MAX, TIMESTAMP_MAX },
		{ 0, INT64_MAX, UINT64_MAX, TIMESTAMP_MAX },
	};
	struct trial *t = *state;

	section(t, false);
	for (uint32_t i = 0; i < COUNT_OF(cases); i++) {
		interface(t, LINK_RAW, cases[i].resolution, cases[i].offset);
		packet(t, i, cases[i].ticks, 4);
	}
	interface(t, LINK_RAW, 20, 0);
	assert_int_equal(read_first(t, SIZE_MAX), INPUT_CORRUPT);
	assert_int_equal(t->count, COUNT_OF(cases));
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_int_equal(t->packets[i].time, cases[i].time);
}

static void pcapng_counts_what_it_cannot_use(void **state)
{
	struct trial *t = *state;

	section(t, false);
	for (int i = 0; i <= PCAPNG_MAX_INTERFACES; i++)
		interface(t, LINK_RAW, 6, 0);
	packet(t, PCAPNG_MAX_INTERFACES, 1, 4);
	packet(t, 0, 1, UINT32_MAX);
	begin_block(t, PCAPNG_ENHANCED_PACKET);
	put(t, 4, PCAPNG_MAX_INTERFACES - 1);
	packet_fields(t, 1, 4);
	put(t, 2, PCAPNG_COMMENT);
	put(t, 2, 500);
	end_block(t);
	assert_int_equal(read_first(t, SIZE_MAX), 0);
	assert_int_equal(t->count, 1);
	assert_int_equal(t->packets[0].origin.record, 3);
	assert_int_equal(counters_get(t->counters, "capture_unusable_packets"), 2);
	assert_int_equal(counters_get(t->counters, "capture_bad_options"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(pcap_in_each_variant_and_byte_order, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(pcap_cut_at_every_length, set_up, tear_down),
		cmocka_unit_test_setup_teardown(pcapng_sections_interfaces_and_packet_blocks,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(pcapng_cut_or_spoilt_at_every_byte, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(pcapng_times, set_up, tear_down),
		cmocka_unit_test_setup_teardown(pcapng_counts_what_it_cannot_use, set_up,
		                                tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
