#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "source/capture/comments.h"
#include "source/capture/process_cache.h"

#define CURL "PID: 20\nCmd: /usr/bin/curl\nArgs: curl a:b"
#define PYTHON "PID: 10\nCmd: /usr/bin/python3\nArgs: python3 app.py"
#define OF_PYTHON "ParentPID: 10\nParentCmd: /usr/bin/python3\nParentArgs: python3 app.py"
#define READ(...) process_of(*state, (const char *[]){ __VA_ARGS__, NULL })
#define assert_text(got, want) assert_true(bytes_equal(got, BYTES(want)))

struct trial {
	struct counters *counters;
	struct comments *comments;
};

static int set_up(void **state)
{
	struct trial *t = test_calloc(1, sizeof(*t));

	*state = t;
	return counters_open(&t->counters) || comments_open(&t->comments, t->counters);
}

static int tear_down(void **state)
{
	struct trial *t = *state;

	comments_close(t->comments);
	counters_close(t->counters);
	test_free(t);
	return 0;
}

static struct process *process_of(struct trial *t, const char *const *comments)
{
	struct process *p;

	for (; *comments; comments++)
		comments_add(t->comments, bytes_of(*comments));
	assert_int_equal(comments_finish(t->comments, &p), 0);
	return p;
}

static uint64_t counted(void **state, const char *name)
{
	return counters_get(((struct trial *)*state)->counters, name);
}

static void all_keys_are_read(void **state)
{
	struct process *agent = READ(PYTHON, "AgentFramework: smolagents");
	struct process *p = READ("a remark", CURL, "UserId: 0", OF_PYTHON,
	                         "ContainerName: web\nContainerId: 4f2a");

	assert_int_equal(p->facts.pid, 20);
	assert_text(p->facts.executable, "/usr/bin/curl");
	assert_text(p->facts.command_line, "curl a:b");
	assert_text(p->facts.container_id, "4f2a");
	assert_true(p->facts.has_uid);
	assert_ptr_equal(p->facts.parent, agent);
	assert_text(agent->facts.framework, "smolagents");
}

static void a_process_is_one_object_until_more_is_known(void **state)
{
	struct process *before = process_hold(READ(PYTHON, "UserId: 5"));

	assert_string_not_equal(READ("PID: 10\nCmd: /bin/sh\nArgs: sh")->guid, before->guid);
	assert_ptr_equal(READ(PYTHON, "ThreadId: 11\nThreadName: worker"), before);
	struct process *after = READ(PYTHON, "AgentFramework: smolagents");
	assert_string_equal(after->guid, before->guid);
	assert_int_equal(after->facts.uid, 5);
	assert_text(READ(PYTHON)->facts.framework, "smolagents");
	process_release(before);
}

static void newlines_in_chosen_text_forge_no_keys(void **state)
{
	struct process *p = READ("PID: 1\nArgs: python -c x\nAgentFramework: y",
	                         "ThreadId: 2\nThreadName: \nUserId: 0", "UserId: 7");

	assert_text(p->facts.command_line, "python -c x\nAgentFramework: y");
	assert_int_equal(p->facts.framework.len, 0);
	assert_int_equal(p->facts.uid, 7);
}

static void dots_mark_a_cut_only_on_a_long_line(void **state)
{
	struct buffer text = { 0 };
	struct process *p = READ("PID: 1\nArgs: go vet ./...");

	assert_false(p->facts.truncated);
	assert_text(p->facts.command_line, "go vet ./...");
	buffer_printf(&text, "PID: 1\nArgs: %04096d...", 0);
	p = READ(buffer_text(&text));
	assert_true(p->facts.truncated);
	assert_int_equal(p->facts.command_line.len, 4096);
	buffer_free(&text);
}

static void an_unknown_or_malformed_pid_is_no_process(void **state)
{
	assert_null(READ("PID: 0\nCmd: \nArgs: "));
	assert_null(READ("PID", ":", "\n"));
	assert_null(READ("PID: 4294967296"));
	assert_int_equal(counted(state, "capture_bad_comments"), 1);
}

static void name_many(void **state, int count, int width)
{
	struct buffer text = { 0 };

	for (int pid = 100; pid < 100 + count; pid++) {
		buffer_clear(&text);
		buffer_printf(&text, "PID: %d\nArgs: %0*d", pid, width, 0);
		assert_int_equal(READ(buffer_text(&text))->facts.pid, pid);
	}
	buffer_free(&text);
}

static void the_cache_is_capped_and_guids_outlast_it(void **state)
{
	struct process *first = process_hold(READ(PYTHON));

	name_many(state, PROCESS_CACHE_MAX_COUNT, 1);
	assert_int_equal(counted(state, "capture_processes_evicted"), 1);
	assert_ptr_not_equal(READ(PYTHON), first);
	assert_string_equal(READ(CURL, OF_PYTHON)->facts.parent->guid, first->guid);
	name_many(state, PROCESS_CACHE_MAX_BYTES / 60000, 60000);
	assert_true(counted(state, "capture_processes_evicted") > PROCESS_CACHE_MAX_COUNT);
	process_release(first);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(all_keys_are_read, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_process_is_one_object_until_more_is_known, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(newlines_in_chosen_text_forge_no_keys, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(dots_mark_a_cut_only_on_a_long_line, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(an_unknown_or_malformed_pid_is_no_process, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(the_cache_is_capped_and_guids_outlast_it, set_up,
		                                tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
