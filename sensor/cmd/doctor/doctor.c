#include "cmd/doctor/doctor.h"

#include <stdio.h>

#include "base/log.h"
#include "cmd/doctor/doctor_files.h"
#include "cmd/doctor/doctor_host.h"
#include "cmd/doctor/doctor_rules.h"
#include "cmd/doctor/self_test.h"

enum exit_status doctor_run(const struct config *config)
{
	struct doctor d = { .config = config };

	if (counters_open(&d.counters)) {
		log_error("out of memory");
		return EXIT_FAILED;
	}
	if (config->self_test) {
		self_test_run(&d);
	} else {
		doctor_check_host(&d);
		doctor_check_logs(&d);
		doctor_check_rules(&d);
		doctor_check_outputs(&d);
	}
	counters_close(d.counters);
	size_t warnings = d.verdicts[VERDICT_WARN], failures = d.verdicts[VERDICT_FAIL];
	printf("\n%zu ok, %zu warning%s, %zu failed\n", d.verdicts[VERDICT_OK], warnings,
	       warnings == 1 ? "" : "s", failures);
	return failures ? EXIT_FAILED : EXIT_DONE;
}
