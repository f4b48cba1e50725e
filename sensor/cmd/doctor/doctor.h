/* Says what this host lets `run` see with a configuration, and how to fix what it does not. */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_H

#include "base/counters.h"
#include "config/config.h"

enum verdict {
	VERDICT_OK,
	VERDICT_WARN, /* `run` works, and sees less than it could */
	VERDICT_FAIL, /* `run` would not start, or not do what it is asked to */
	VERDICT_COUNT
};

struct doctor {
	const struct config *config;
	struct counters *counters;
	bool ebpf; /* its hooks work, and are wanted */
	size_t verdicts[VERDICT_COUNT];
};

/* Prints its findings on standard output. Fails if one of them is VERDICT_FAIL. */
enum exit_status doctor_run(const struct config *config);

/* For the checks, which follow in their order. */
void doctor_section(const char *title);
void doctor_say(struct doctor *d, enum verdict verdict, const char *format, ...) PRINTF_LIKE(3, 4);
void doctor_fix(const char *format, ...) PRINTF_LIKE(1, 2);
/* -EAGAIN is a failure that may pass by itself. */
void doctor_blame_server(struct doctor *d, const char *name, int err, const struct error *error);

void doctor_check_host(struct doctor *d);
void doctor_check_logs(struct doctor *d);
void doctor_check_rules(struct doctor *d);
void doctor_check_outputs(struct doctor *d);

enum redis_role {
	REDIS_WRITER,
	REDIS_WORKER
};

/* For a URL that is known to be well formed. */
void doctor_check_redis(struct doctor *d, const char *text, enum redis_role role);

#endif
