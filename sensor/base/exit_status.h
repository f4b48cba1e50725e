/* How the program ends. Scripts rely on these numbers. */
#ifndef STRAYFLOW_BASE_EXIT_STATUS_H
#define STRAYFLOW_BASE_EXIT_STATUS_H

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_FAIL_ON = 3,
};

#endif
