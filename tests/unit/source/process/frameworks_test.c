/* The table of frameworks, and the search for their modules in a real Python process. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kernel/bpf/records.h"
#include "source/process/heap_search.h"
#include "source/process/memory_scan.h"

struct fixture {
	struct frameworks table;
	pid_t python;
};

static int start_python(void **state)
{
	const struct bytes absent = BYTES("wave.absent"), json = BYTES("json.decoder"),
			   email = BYTES("email.mime");
	const struct proc_framework rows[] = { { BYTES("absent"), &absent, 1, &absent, 1 },
		                               { BYTES("email"), &email, 1, &email, 1 },
		                               { BYTES("json"), &json, 1, &json, 1 } };
	struct fixture *f = calloc(1, sizeof(*f));
	struct error error;
	int ready[2];
	char line;

	assert_non_null(f);
	assert_int_equal(frameworks_init(&f->table, rows, COUNT_OF(rows), &error), 0);
	assert_int_equal(pipe(ready), 0);
	f->python = fork();
	assert_true(f->python >= 0);
	if (!f->python) {
		dup2(ready[1], STDOUT_FILENO);
		execlp("python3", "python3", "-c",
		       "import json, email.mime, time; name = 'wave.absent'; print(flush=True); "
		       "time.sleep(60)",
		       (char *)NULL);
		_exit(1);
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &line, 1), 1);
	close(ready[0]);
	*state = f;
	return 0;
}

static int stop_python(void **state)
{
	struct fixture *f = *state;

	kill(f->python, SIGKILL);
	waitpid(f->python, NULL, 0);
	frameworks_free(&f->table);
	free(f);
	return 0;
}

static struct heap_search_result find(const struct fixture *f, pid_t pid, size_t bytes,
                                      int64_t deadline)
{
	return heap_search_find((uint32_t)pid, &f->table.memory_modules,
	                        (struct heap_search_limits){ bytes, deadline });
}

static void the_first_imported_module_is_found(void **state)
{
	const struct fixture *f = *state;
	struct heap_search_result result = find(f, f->python, SIZE_MAX, INT64_MAX);

	assert_int_equal(result.outcome, HEAP_SEARCH_WHOLE);
	assert_int_equal(result.index, 1);
}

static void a_scan_ends_at_either_limit(void **state)
{
	const struct fixture *f = *state;

	assert_int_equal(find(f, f->python, 1, INT64_MAX).outcome, HEAP_SEARCH_CUT);
	assert_int_equal(find(f, f->python, SIZE_MAX, 0).outcome, HEAP_SEARCH_CUT);
	assert_int_equal(find(f, f->python, SIZE_MAX, 0).index, f->table.memory_modules.count);
}

static void only_python_is_read(void **state)
{
	assert_int_equal(find(*state, getpid(), SIZE_MAX, INT64_MAX).outcome,
	                 HEAP_SEARCH_NOT_PYTHON);
	assert_int_equal(find(*state, INT32_MAX, SIZE_MAX, INT64_MAX).outcome,
	                 HEAP_SEARCH_NOT_PYTHON);
}

static void scans_beyond_their_share_are_counted(void **state)
{
	const struct fixture *f = *state;
	struct counter stats[PROC_STAT_COUNT] = { 0 };
	const struct framework_indicator *indicator;
	struct memory_scan memory_scan;

	memory_scan_init(&memory_scan, &f->table.memory_modules, stats);
	memory_scan.startup_time = 1;
	memory_scan.duty_cycle.busy_until = INT64_MAX;
	assert_true(memory_scan_process(&memory_scan, (uint32_t)f->python, &indicator));
	assert_false(memory_scan_process(&memory_scan, (uint32_t)f->python, &indicator));
	assert_null(indicator);
	assert_int_equal(stats[PROC_STAT_MEMORY_SCANS].value, 1);
	assert_int_equal(stats[PROC_STAT_MEMORY_SCANS_SKIPPED].value, 1);
}

static void only_an_earlier_framework_replaces_another(void **state)
{
	const struct frameworks *t = &((const struct fixture *)*state)->table;
	const struct framework_indicator *email = &t->imports.items[1];

	assert_ptr_equal(frameworks_after_import(t, email->hash, BYTES("")), email);
	assert_ptr_equal(frameworks_after_import(t, email->hash, BYTES("json")), email);
	assert_null(frameworks_after_import(t, email->hash, BYTES("email")));
	assert_null(frameworks_after_import(t, email->hash, BYTES("absent")));
	assert_null(frameworks_after_import(t, email->hash + 1, BYTES("")));
}

static int try_row(const struct bytes *names, size_t imports, size_t memory_modules)
{
	const struct proc_framework row = { BYTES("a"), names, imports, names, memory_modules };
	struct frameworks t = { 0 };
	struct error error;
	int err = frameworks_init(&t, &row, 1, &error);

	frameworks_free(&t);
	return err;
}

static void a_table_beyond_the_limits_is_refused(void **state)
{
	const uint8_t text[MODULE_NAME_MAX + 1] = { 0 };
	struct bytes names[PACKAGES_MAX + 1];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(names); i++)
		names[i] = bytes_make(text, MODULE_NAME_MAX);
	assert_int_equal(try_row(names, PACKAGES_MAX, MEMORY_MODULES_MAX), 0);
	assert_int_equal(try_row(names, PACKAGES_MAX + 1, 0), -E2BIG);
	assert_int_equal(try_row(names, 0, MEMORY_MODULES_MAX + 1), -E2BIG);
	names[0].len++;
	assert_int_equal(try_row(names, 0, 1), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_imported_module_is_found),
		cmocka_unit_test(a_scan_ends_at_either_limit),
		cmocka_unit_test(only_python_is_read),
		cmocka_unit_test(scans_beyond_their_share_are_counted),
		cmocka_unit_test(only_an_earlier_framework_replaces_another),
		cmocka_unit_test(a_table_beyond_the_limits_is_refused),
	};

	return cmocka_run_group_tests(tests, start_python, stop_python);
}
