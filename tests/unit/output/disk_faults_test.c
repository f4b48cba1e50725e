/* A disk that fails or stalls: this program's own pread() and fdatasync() stand before libc's. */
#undef _FORTIFY_SOURCE
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "output/sink/output.h"
#include "output/spool/spool.h"
#include "output/spool/spool_state.h"
#include "source/logs/checkpoint_writer.h"
#include "support/scratch.h"

#define BLOCK 4096
#define EVENTUALLY(condition)                                                                      \
	for (int tries = 0; !(condition); tries++, usleep(1000))                                   \
	assert_true(tries < 20000)

static atomic_bool second_block_is_bad, sync_fails, sync_stalls;
static atomic_int syncs;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
ssize_t pread(int fd, void *to, size_t len, off_t at)
{
	if (second_block_is_bad && at < (off_t)2 * BLOCK && at + (off_t)len > BLOCK) {
		errno = EIO;
		return -1;
	}
	return preadv(fd, &(struct iovec){ to, len }, 1, at);
}

int fdatasync(int fd)
{
	bool fails = sync_fails;

	syncs++;
	while (sync_stalls)
		usleep(1000);
	errno = EIO;
	return fails ? -1 : fsync(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

struct rig {
	char path[32];
	int folder;
	struct counters *counters;
	struct output *output;
	struct error error;
};

static int set_up(void **state)
{
	struct rig *r = *state = calloc(1, sizeof(*r));

	strcpy(r->path, "/tmp/strayflow-disk-XXXXXX");
	assert_non_null(mkdtemp(r->path));
	r->folder = open(r->path, O_RDONLY | O_DIRECTORY);
	return counters_open(&r->counters);
}

static int tear_down(void **state)
{
	struct rig *r = *state;

	second_block_is_bad = sync_fails = sync_stalls = false;
	output_close(r->output);
	counters_close(r->counters);
	close(r->folder);
	int err = scratch_remove(r->path);
	free(r);
	return err;
}

static struct spool *open_spool(struct rig *r)
{
	const struct spool_options options = { open(r->path, O_RDONLY | O_DIRECTORY), r->path,
		                               64 * SPOOL_MIN_BYTES, r->counters };
	struct spool *s = NULL;

	assert_int_equal(spool_open(&s, &options, &r->error), 0);
	return s;
}

static void a_bad_block_costs_only_the_records_in_it(void **state)
{
	static const char text[BLOCK / 4 - SPOOL_HEAD_BYTES] = "four of these fill a block";
	struct queue_record records[QUEUE_MAX_BATCH];
	struct rig *r = *state;
	struct spool *s = open_spool(r);
	size_t count;

	for (size_t i = 0; i < 16; i++)
		records[i] = (struct queue_record){ bytes_make(text, sizeof(text)), i, RANK_EVENT };
	assert_int_equal(spool_append(s, records, 16, &count), 0);
	spool_close(s);
	/* The file is not cut, so the records are back if the block is. */
	for (int bad = 1; bad >= 0; bad--) {
		second_block_is_bad = bad;
		s = open_spool(r);
		assert_int_equal(spool_peek(s, records, &count, &(struct record_counts){ 0 }), 0);
		assert_int_equal(count, bad ? 12 : 16);
		assert_int_equal(records[4].sequence, bad ? 8 : 4);
		assert_int_equal(counters_get(r->counters, "spool_damaged"), 1);
		spool_close(s);
	}
}

static void run_with_dead_output(struct rig *r)
{
	const struct output_options options = { .destinations = (const char *[]){ "/dev/full" },
		                                .destination_count = 1,
		                                .live = true,
		                                .state_dir = r->path,
		                                .spool_bytes = SPOOL_MIN_BYTES,
		                                .counters = r->counters };

	assert_int_equal(output_open(&r->output, &options, &r->error), 0);
}

static void raise_alert(struct rig *r, const char *title)
{
	const struct alert_rule rule = { .title = title };
	struct event e = { 0 };

	output_alert(r->output, &(struct alert){ .rule = &rule, .event = &e, .count = 1 });
	event_free(&e);
}

static void what_a_failed_sync_covered_is_never_called_safe(void **state)
{
	struct rig *r = *state;

	run_with_dead_output(r);
	sync_fails = true;
	raise_alert(r, "First");
	uint64_t mark = output_mark(r->output);
	EVENTUALLY(counters_get(r->counters, "spool_failures"));
	sync_fails = false;
	int before = syncs;
	raise_alert(r, "Second");
	EVENTUALLY(syncs > before);
	assert_int_equal(output_finish(r->output, &r->error), 0);
	assert_false(output_is_safe(r->output, mark));
	assert_true(output_backlog(r->output) > 0);
}

static void a_stalled_disk_blocks_no_caller(void **state)
{
	struct rig *r = *state;
	struct checkpoint_writer *writer;
	struct buffer text = { 0 };

	run_with_dead_output(r);
	assert_int_equal(checkpoint_writer_open(&writer,
	                                        (struct checkpoint_file){ r->folder, r->path },
	                                        BYTES("first"), &r->error),
	                 0);
	sync_stalls = true;
	int before = syncs;
	raise_alert(r, "First");
	checkpoint_writer_put(writer, BYTES("second"));
	EVENTUALLY(syncs == before + 2);
	raise_alert(r, "Second");
	checkpoint_writer_put(writer, BYTES("third"));
	checkpoint_writer_put(writer, BYTES("last"));
	assert_false(output_is_safe(r->output, output_mark(r->output)));
	sync_stalls = false;
	EVENTUALLY(output_is_safe(r->output, output_mark(r->output)));
	checkpoint_writer_close(writer);
	assert_int_equal(file_read_at(r->folder, "checkpoints", BLOCK, &text), 0);
	assert_string_equal(buffer_text(&text), "last");
	buffer_free(&text);
}

static void a_record_too_large_for_the_spool_keeps_no_other_from_it(void **state)
{
	static char title[SPOOL_MIN_BYTES / 2];
	struct rig *r = *state;

	memset(title, 'x', sizeof(title) - 1);
	run_with_dead_output(r);
	raise_alert(r, title);
	raise_alert(r, "Small");
	EVENTUALLY(!output_backlog(r->output));
	assert_int_equal(counters_get(r->counters, "alerts_dropped"), 1);
	assert_int_equal(counters_get(r->counters, "spool_records"), 1);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		TEST(a_bad_block_costs_only_the_records_in_it),
		TEST(what_a_failed_sync_covered_is_never_called_safe),
		TEST(a_stalled_disk_blocks_no_caller),
		TEST(a_record_too_large_for_the_spool_keeps_no_other_from_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
