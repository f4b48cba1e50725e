#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "source/logs/follow_names.h"

static void names_are_capped_and_go_when_their_files_do(void **state)
{
	struct follow_names names = { 0 };

	(void)state;
	assert_int_equal(follow_names_init(&names, 2, 1), 0);
	struct follow_name *refused = follow_names_get(&names, "refused", false);
	assert_non_null(follow_names_get(&names, "gone", false));
	assert_null(follow_names_get(&names, "third", false));
	follow_names_get(&names, "open", true)->files = 1;
	const char *kept = follow_names_keep(&names, "gone");
	follow_names_sweep(&names);
	assert_ptr_equal(follow_names_get(&names, "refused", false), refused);
	follow_names_sweep(&names);
	assert_int_equal(names.current.count, 2);
	follow_names_sweep(&names);
	assert_int_equal(names.current.count, 1);
	assert_non_null(follow_names_get(&names, "third", false));

	assert_string_equal(kept, "gone");
	assert_ptr_equal(follow_names_keep(&names, "gone"), kept);
	assert_null(follow_names_keep(&names, "other"));
	follow_names_free(&names);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_capped_and_go_when_their_files_do),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
