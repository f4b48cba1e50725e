/* The table of credential files, and what the privileged process refuses about agents. */
#include "source/process/secret_files.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/process/agent_requests.h"

static void assert_path(struct bytes found, const char *wanted)
{
	assert_true(bytes_equal(found, bytes_of(wanted)));
}

static void names_are_made_absolute(void **state)
{
	struct arena a = { 0 };

	(void)state;
	assert_path(secret_files_absolute(&a, BYTES("/a/b"), BYTES(".././/c")), "/a/c");
	assert_path(secret_files_absolute(&a, BYTES("/a"), BYTES("/../../x/.")), "/x");
	arena_free(&a);
}

static void a_flood_of_renames_does_not_hide_a_renamed_secret(void **state)
{
	const struct bytes path = BYTES("~/.ssh/*"), exception = BYTES("*.pub");
	struct secret_files t = { 0 };
	struct counter evictions = { 0 };
	struct arena a = { 0 };
	char name[32];

	(void)state;
	assert_int_equal(secret_files_init(&t, &evictions), 0);
	assert_int_equal(
		secret_files_set(&t, &(struct secret_file_row){ &path, &exception, 1, 1 }, 1), 0);
	assert_path(secret_files_match(&t, &a, BYTES("/h/.ssh/id.pub")), "");
	secret_files_note_alias(&t, &a, BYTES("/h/.ssh/id"), BYTES("/tmp/a"));
	secret_files_note_alias(&t, &a, BYTES("/tmp/a"), BYTES("/tmp/b"));
	for (int i = 0; i <= SECRET_FILE_ALIASES_MAX; i++) {
		snprintf(name, sizeof(name), "/tmp/%d", i);
		secret_files_note_alias(&t, &a, BYTES("/tmp/other"), bytes_of(name));
	}
	assert_int_equal(t.other_aliases.table.count, SECRET_FILE_ALIASES_MAX);
	assert_path(secret_files_match(&t, &a, BYTES("/tmp/b")), "/h/.ssh/id");
	assert_path(secret_files_match(&t, &a, BYTES("/tmp/7")), "");
	secret_files_free(&t);
	arena_free(&a);
}

static void requests_without_the_kernels_word_are_refused(void **state)
{
	const struct process_key self = { 1, (uint64_t)getpid() };
	struct buffer content = { 0 };
	struct stat info;

	(void)state;
	assert_int_equal(stat("/proc/self/exe", &info), 0);
	const struct opened_file file = { .key = { self, info.st_dev, info.st_ino },
		                          .pid = (uint32_t)self.pid,
		                          .path = BYTES("/proc/self/exe") };
	assert_int_equal(agent_request_file(&file, &content), -EPERM);
	assert_int_equal(content.len, 0);
	assert_int_equal(agent_request_mark((uint32_t)self.pid, &self, &self), -EPERM);
	buffer_free(&content);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_made_absolute),
		cmocka_unit_test(a_flood_of_renames_does_not_hide_a_renamed_secret),
		cmocka_unit_test(requests_without_the_kernels_word_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
