/* The state that doctor's checks share, and how they print what they find. */
#ifndef STRAYFLOW_CMD_DOCTOR_FINDINGS_H
#define STRAYFLOW_CMD_DOCTOR_FINDINGS_H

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
	bool ebpf; /* the eBPF hooks work, and the configuration allows them */
	size_t verdicts[VERDICT_COUNT];
};

void doctor_section(const char *title);
/* Prints one finding, and counts it under its verdict. */
void doctor_say(struct doctor *d, enum verdict verdict, const char *format, ...) PRINTF_LIKE(3, 4);
/* Prints advice under the last finding. */
void doctor_fix(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints a failure with advice: -EAGAIN means unreachable, any other error means refused. */
void doctor_server_failed(struct doctor *d, const char *name, int err, const struct error *error);

#endif
