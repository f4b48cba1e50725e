/* What attribution reads from text: cgroup paths, passwd, /proc and the kernel's descriptions. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "kernel/cgroup.h"
#include "source/process/process_tracker.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define POD "pod0a1b2c3d_0000_4000_8000_0123456789ab"

static void expect_text(struct bytes got, const char *want)
{
	if (!bytes_equal(got, bytes_of(want)))
		fail_msg("got \"%.*s\", not \"%s\"", BYTES_ARG(got), want);
}

static void container_ids(void **state)
{
	static const char *const inside[] = {
		"/docker/" ID,
		"/system.slice/docker-" ID ".scope",
		"/system.slice/docker-" ID ".scope/init.scope",
		"/default/" ID,
		"/kubepods/burstable/" POD "/" ID,
		"/kubepods.slice/kubepods-" POD ".slice/cri-containerd-" ID ".scope",
		"/kubepods.slice/kubepods-" POD ".slice/crio-" ID ".scope/container",
		"/system.slice/containerd.service/kubepods-" POD ".slice:cri-containerd:" ID,
		"/machine.slice/libpod-" ID ".scope/container",
		"/libpod_parent/libpod-" ID,
		"/docker/" OUTER "/kubepods/" POD "/" ID,
	};
	static const char *const outside[] = {
		"",
		"/",
		"/system.slice/docker.service",
		"/machine.slice/libpod-conmon-" ID ".scope",
		"/docker/a" ID,
		"/system.slice/var-lib-docker-" ID ".mount",
		"/kubepods/" POD,
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(inside); i++)
		expect_text(cgroup_container_id(bytes_of(inside[i])), ID);
	for (size_t i = 0; i < COUNT_OF(outside); i++)
		expect_text(cgroup_container_id(bytes_of(outside[i])), "");
	expect_text(procfs_parse_cgroup(BYTES("4:memory:/a\n0::/b:c\n")), "/b:c");
	expect_text(procfs_parse_cgroup(BYTES("4:memory:/docker/" ID "\n0::/\n")), "/docker/" ID);
}

static void stat_with_a_misleading_name_cut_at_every_length(void **state)
{
	const struct bytes line =
		BYTES("9 (a) S 1 (b) S 42 9 9 0 -1 4 1 0 0 0 0 0 0 0 20 0 1 0 777 5");
	struct procfs_stat stat;

	(void)state;
	for (size_t n = 0; n < line.len; n++)
		assert_false(procfs_parse_stat(bytes_first(line, n), &stat));
	assert_true(procfs_parse_stat(line, &stat));
	assert_int_equal(stat.parent, 42);
	assert_int_equal(stat.start, 777 * procfs_tick());
}

static void user_names_follow_the_file(void **state)
{
	char path[] = "/tmp/strayflow-passwd-XXXXXX";
	int fd = mkstemp(path);
	struct users users = { .path = path };

	(void)state;
	file_write_all(fd, BYTES("b:x:7:7::/:/bin/sh\nroot:x:0:0\ntoor:x:0:0\n+nis\n#c:x:8:8\n"));
	expect_text(users_name(&users, 0, 1), "root");
	expect_text(users_name(&users, 7, 1), "b");
	file_write_all(fd, BYTES("late:x:8:8\n"));
	expect_text(users_name(&users, 8, 2), "");
	expect_text(users_name(&users, 8, 1 + USERS_RECHECK), "late");
	users_free(&users);
	close(fd);
	unlink(path);
}

static void description_cut_at_every_length(void **state)
{
	static const char text[] = "sh\0bin\0deep\0sh\0\0-c";
	const struct process_record head = {
		.task.key = { 1, 2 },
		.path_size = { [PATH_EXECUTABLE] = 7, [PATH_DIRECTORY] = 5 },
		.path_state = { PATH_WHOLE, PATH_CUT, PATH_WHOLE },
		.arguments_size = 7,
	};
	struct counter stats[PROC_STAT_COUNT] = { 0 };
	struct processes processes;
	struct process_tracker process_tracker = { .processes = &processes };
	struct buffer record = { 0 };

	(void)state;
	assert_int_equal(processes_init(&processes, stats), 0);
	buffer_add(&record, bytes_make(&head, sizeof(head)));
	buffer_add(&record, bytes_make(text, sizeof(text)));
	for (size_t n = 0; n < record.len; n++)
		assert_null(process_tracker_describe(&process_tracker, bytes_make(record.p, n)));
	assert_int_equal(counter_get(&stats[PROC_STAT_FAILURES]), record.len);

	const struct process *p =
		process_tracker_describe(&process_tracker, buffer_bytes(&record))->process;
	expect_text(p->facts.executable, "/bin/sh");
	expect_text(p->facts.directory, ".../deep");
	expect_text(p->facts.cgroup, "/");
	expect_text(p->facts.command_line, "sh  -c");
	buffer_free(&record);
	procfs_reader_free(&process_tracker.reader);
	processes_free(&processes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(container_ids),
		cmocka_unit_test(stat_with_a_misleading_name_cut_at_every_length),
		cmocka_unit_test(user_names_follow_the_file),
		cmocka_unit_test(description_cut_at_every_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
