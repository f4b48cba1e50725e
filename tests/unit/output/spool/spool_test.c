#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "output/sink/output.h"
#include "output/spool/spool.h"
#include "output/spool/spool_state.h"
#include "support/scratch.h"

#define FIRST_FILE "0-00000000000000000000.spool"
#define FRAME_BYTES (SPOOL_HEAD_BYTES + (size_t)5)

struct rig {
	char path[32];
	int folder;
	bool mounted;
	struct counters *counters;
	struct spool *spool;
	struct output *output;
	struct error error;
	struct buffer text;
};

static int set_up(void **state)
{
	struct rig *r = *state = calloc(1, sizeof(*r));

	strcpy(r->path, "/tmp/strayflow-spool-XXXXXX");
	assert_non_null(mkdtemp(r->path));
	r->folder = open(r->path, O_RDONLY | O_DIRECTORY);
	return counters_open(&r->counters);
}

static int tear_down(void **state)
{
	struct rig *r = *state;

	spool_close(r->spool);
	output_close(r->output);
	counters_close(r->counters);
	close(r->folder);
	if (r->mounted)
		umount2(r->path, MNT_DETACH);
	int err = scratch_remove(r->path);
	buffer_free(&r->text);
	free(r);
	return err;
}

static uint64_t counter(const struct rig *r, const char *name)
{
	return counters_get(r->counters, name);
}

static void stop(struct rig *r)
{
	spool_close(r->spool);
	output_close(r->output);
	counters_close(r->counters);
	r->spool = NULL;
	r->output = NULL;
	assert_int_equal(counters_open(&r->counters), 0);
}

static int start(struct rig *r)
{
	stop(r);
	const struct spool_options options = { open(r->path, O_RDONLY | O_DIRECTORY), r->path,
		                               SPOOL_MIN_BYTES, r->counters };
	return spool_open(&r->spool, &options, &r->error);
}

/* One record of five bytes for each letter: the small ones as events, the others as alerts. */
static void append(struct rig *r, uint64_t sequence, const char *letters)
{
	for (; *letters; letters++, sequence++) {
		const char text[5] = { *letters, 't', 'e', 'x', 't' };
		const struct queue_record record = { bytes_make(text, sizeof(text)), sequence,
			                             *letters >= 'a' ? RANK_EVENT : 3 };
		size_t stored;

		assert_int_equal(spool_append(r->spool, &record, 1, &stored), 0);
		assert_int_equal(stored, 1);
	}
}

static const char *peek(struct rig *r)
{
	struct queue_record records[QUEUE_MAX_BATCH];
	struct record_counts lost = { 0 };
	size_t count;

	buffer_clear(&r->text);
	assert_int_equal(spool_peek(r->spool, records, &count, &lost), 0);
	for (size_t i = 0; i < count; i++) {
		assert_true(bytes_equal(bytes_after(records[i].text, 1), BYTES("text")));
		buffer_add_byte(&r->text, records[i].text.p[0]);
	}
	for (uint64_t i = 0; i < lost.alerts + lost.events; i++)
		buffer_add_byte(&r->text, '!');
	return buffer_text(&r->text);
}

static void put(struct rig *r, const char *name, struct bytes content)
{
	int fd = openat(r->folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(file_write_all(fd, content), 0);
	close(fd);
}

static struct buffer three_frames(void)
{
	struct buffer file = { 0 };

	spool_frame_write(&file, (struct spool_frame){ 0, BYTES("atext") });
	spool_frame_write(&file, (struct spool_frame){ 1, BYTES("btext") });
	spool_frame_write(&file, (struct spool_frame){ 2, BYTES("ctext") });
	return file;
}

static void order_and_cursor_outlive_a_restart(void **state)
{
	struct rig *r = *state;

	assert_int_equal(start(r), 0);
	append(r, 0, "aBCdE");
	assert_string_equal(peek(r), "aBCdE");
	assert_int_equal(spool_acknowledge(r->spool, 2).alerts, 1);
	assert_string_equal(peek(r), "CdE");
	assert_int_equal(start(r), 0);
	assert_int_equal(counter(r, "spool_recovered"), 3);
	append(r, spool_first_free_sequence(r->spool), "f");
	assert_int_equal(spool_sync(r->spool), 0);
	assert_string_equal(peek(r), "CdEf");
	spool_acknowledge(r->spool, 4);
	assert_int_equal(start(r), 0);
	assert_int_equal(counter(r, "spool_bytes"), 0);
	assert_int_equal(spool_first_free_sequence(r->spool), 6);
}

static void a_tail_torn_at_any_length_is_cut_off_once(void **state)
{
	struct buffer file = three_frames();
	struct rig *r = *state;

	for (size_t len = 0; len <= file.len; len++) {
		stop(r);
		put(r, FIRST_FILE, bytes_first(buffer_bytes(&file), len));
		assert_int_equal(start(r), 0);
		assert_int_equal(strlen(peek(r)), len / FRAME_BYTES);
		assert_int_equal(counter(r, "spool_torn"), len % FRAME_BYTES != 0);
		assert_int_equal(start(r), 0);
		assert_int_equal(counter(r, "spool_torn") + counter(r, "spool_damaged"), 0);
	}
	buffer_add(&file, bytes_make((char[100]){ 0 }, 100));
	put(r, FIRST_FILE, buffer_bytes(&file));
	assert_int_equal(start(r), 0);
	assert_string_equal(peek(r), "abc");
	assert_int_equal(counter(r, "spool_torn"), 1);
	buffer_free(&file);
}

static void a_wrong_byte_costs_only_its_record(void **state)
{
	struct buffer file = three_frames();
	struct rig *r = *state;

	for (size_t at = FRAME_BYTES; at < 2 * FRAME_BYTES; at++) {
		file.p[at] ^= 0x10;
		put(r, FIRST_FILE, buffer_bytes(&file));
		file.p[at] ^= 0x10;
		assert_int_equal(start(r), 0);
		assert_string_equal(peek(r), "ac");
		assert_int_equal(counter(r, "spool_damaged"), 1);
	}
	buffer_free(&file);
}

static void a_file_that_vanishes_is_counted_and_a_bad_cursor_repeats(void **state)
{
	struct rig *r = *state;

	assert_int_equal(start(r), 0);
	append(r, 0, "aBcD");
	assert_int_equal(unlinkat(r->folder, FIRST_FILE, 0), 0);
	assert_string_equal(peek(r), "BD!!");
	spool_acknowledge(r->spool, 1);
	append(r, 4, "e");
	put(r, SPOOL_CURSOR_FILE, BYTES("not a cursor, but as long as one"));
	assert_int_equal(start(r), 0);
	assert_string_equal(peek(r), "BDe");
}

static void another_version_and_links_are_refused_and_kept(void **state)
{
	struct buffer file = three_frames();
	struct rig *r = *state;

	put(r, "other", buffer_bytes(&file));
	assert_int_equal(symlinkat("other", r->folder, FIRST_FILE), 0);
	assert_int_equal(start(r), -ELOOP);
	assert_int_equal(unlinkat(r->folder, FIRST_FILE, 0), 0);
	assert_int_equal(linkat(r->folder, "other", r->folder, FIRST_FILE, 0), 0);
	assert_int_equal(start(r), -EMLINK);
	assert_int_equal(unlinkat(r->folder, "other", 0), 0);

	file.p[3]++;
	uint32_t sum = htole32((uint32_t)crc32(0, file.p, 20));
	memcpy(file.p + 20, &sum, sizeof(sum));
	put(r, FIRST_FILE, buffer_bytes(&file));
	assert_int_equal(start(r), -EPROTO);
	assert_non_null(strstr(r->error.text, FIRST_FILE ": cannot use it: another version"));
	assert_int_equal(faccessat(r->folder, FIRST_FILE, F_OK, 0), 0);
	buffer_free(&file);
}

#define EVENTUALLY(condition)                                                                      \
	for (int tries = 0; !(condition); tries++, usleep(1000))                                   \
	assert_true(tries < 20000)

static void run(struct rig *r, const char *destination, uint64_t spool_bytes)
{
	stop(r);
	const struct output_options options = { .destinations = &destination,
		                                .destination_count = 1,
		                                .live = true,
		                                .state_dir = r->path,
		                                .spool_bytes = spool_bytes,
		                                .counters = r->counters };
	assert_int_equal(output_open(&r->output, &options, &r->error), 0);
}

static void raise_alerts(struct rig *r, enum level level, int count)
{
	const struct alert_rule rule = { .title = "Title", .level = level };
	struct event e = { 0 };

	while (count--)
		output_alert(r->output, &(struct alert){ .rule = &rule, .event = &e, .count = 1 });
	event_free(&e);
}

static void assert_balance(const struct rig *r)
{
	static const char *const ends[] = { "alerts_delivered",   "events_delivered",
		                            "alerts_dropped",     "events_dropped",
		                            "alerts_undelivered", "events_undelivered",
		                            "output_queued",      "spool_records" };
	uint64_t sum = 0;

	for (size_t i = 0; i < COUNT_OF(ends); i++)
		sum += counter(r, ends[i]);
	assert_int_equal(sum, counter(r, "output_records") + counter(r, "spool_recovered"));
}

/* Hands the spool over to a file that works, and keeps what that got. */
static void deliver_the_rest(struct rig *r)
{
	char path[32];
	int fd = memfd_create("out", 0);

	assert_balance(r);
	uint64_t spooled = counter(r, "spool_records");
	snprintf(path, sizeof(path), "/dev/fd/%d", fd);
	run(r, path, SPOOL_MIN_BYTES);
	EVENTUALLY(counter(r, "alerts_delivered") + counter(r, "events_delivered") == spooled);
	assert_int_equal(file_read(path, 1 << 24, &r->text, &r->error), 0);
	close(fd);
}

static size_t occurrences(struct rig *r, const char *part)
{
	struct bytes rest = buffer_bytes(&r->text);
	size_t count = 0;

	while (rest.len) {
		struct bytes line = bytes_split(&rest, '\n');

		count += memmem(line.p, line.len, part, strlen(part)) != NULL;
	}
	return count;
}

static void a_full_spool_gives_up_the_lowest_and_keeps_the_news(void **state)
{
	struct rig *r = *state;
	struct event news = { .action = ACTION_HEALTH };

	run(r, "/dev/full", SPOOL_MIN_BYTES);
	raise_alerts(r, LEVEL_CRITICAL, 100);
	raise_alerts(r, LEVEL_LOW, 5000);
	EVENTUALLY(!output_backlog(r->output));
	assert_true(output_crowded(r->output) && counter(r, "alerts_dropped") > 0);
	raise_alerts(r, LEVEL_MEDIUM, 5000);
	raise_alerts(r, LEVEL_HIGH, 200);
	event_parse_field(&news, FIELD_LOSSES, BYTES("alerts_dropped=1"));
	output_event(r->output, &news);
	event_free(&news);
	EVENTUALLY(output_is_safe(r->output, output_mark(r->output)));
	assert_int_equal(output_finish(r->output, &r->error), 0);
	assert_in_range(counter(r, "spool_bytes"), SPOOL_MIN_BYTES * 9 / 10, SPOOL_MIN_BYTES);

	deliver_the_rest(r);
	assert_int_equal(occurrences(r, "\"critical\""), 100);
	assert_int_equal(occurrences(r, "\"high\""), 200);
	assert_in_range(occurrences(r, "\"medium\""), 1, 4999);
	assert_int_equal(occurrences(r, "\"low\""), 0);
	assert_int_equal(occurrences(r, "alerts_dropped=1"), 1);
}

static void mount_small_disk(struct rig *r)
{
	if (unshare(CLONE_NEWNS) || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("tmpfs", r->path, "tmpfs", 0, "size=512k"))
		skip();
	r->mounted = true;
	close(r->folder);
	r->folder = open(r->path, O_RDONLY | O_DIRECTORY);
}

static void a_full_disk_gives_up_the_lowest_and_is_not_called_safe(void **state)
{
	struct rig *r = *state;

	mount_small_disk(r);
	run(r, "/dev/full", 64 * SPOOL_MIN_BYTES);
	uint64_t nothing = output_mark(r->output);
	for (int i = 0; i < 50; i++) {
		raise_alerts(r, LEVEL_LOW, 100);
		EVENTUALLY(!counter(r, "output_queued") || counter(r, "spool_failures"));
	}
	assert_true(output_is_safe(r->output, nothing) && output_crowded(r->output));
	assert_false(output_is_safe(r->output, output_mark(r->output)));
	assert_int_equal(counter(r, "alerts_dropped"), 0);
	raise_alerts(r, LEVEL_HIGH, 200);
	EVENTUALLY(!output_backlog(r->output));
	assert_int_equal(output_finish(r->output, &r->error), 0);
	assert_true(counter(r, "alerts_dropped") > 0);

	deliver_the_rest(r);
	assert_int_equal(occurrences(r, "\"high\""), 200);
}

static void a_full_disk_keeps_nothing_from_an_output_that_works(void **state)
{
	struct rig *r = *state;

	mount_small_disk(r);
	for (int round = 0; round < 2; round++) {
		/* The second start finds the disk full. */
		run(r, round ? "/dev/zero" : "/dev/null", SPOOL_MIN_BYTES);
		int fd = openat(r->folder, "filler", O_WRONLY | O_CREAT | O_APPEND, 0600);
		while (write(fd, (char[4096]){ 0 }, 4096) > 0)
			continue;
		close(fd);
		raise_alerts(r, LEVEL_LOW, 3000);
		EVENTUALLY(counter(r, "alerts_delivered") == 3000);
		assert_int_equal(output_finish(r->output, &r->error), 0);
		assert_int_equal(counter(r, "spool_written"), 0);
		assert_balance(r);
	}
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(order_and_cursor_outlive_a_restart),
		TEST(a_tail_torn_at_any_length_is_cut_off_once),
		TEST(a_wrong_byte_costs_only_its_record),
		TEST(a_file_that_vanishes_is_counted_and_a_bad_cursor_repeats),
		TEST(another_version_and_links_are_refused_and_kept),
		TEST(a_full_spool_gives_up_the_lowest_and_keeps_the_news),
		TEST(a_full_disk_gives_up_the_lowest_and_is_not_called_safe),
		TEST(a_full_disk_keeps_nothing_from_an_output_that_works),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
