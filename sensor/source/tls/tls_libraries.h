/* Finds the copies of libssl that a process has loaded, and probes each file once. */
#ifndef STRAYFLOW_SOURCE_TLS_TLS_LIBRARIES_H
#define STRAYFLOW_SOURCE_TLS_TLS_LIBRARIES_H

#include "base/counters.h"
#include "kernel/tls_hooks.h"
#include "privsep/privsep.h"
#include "source/process/duty_cycle.h"

#define TLS_MAX_REFUSED 64

/* Its device and inode, as /proc/PID/maps spells them. */
struct tls_file {
	char id[48];
};

/* Set `hooks` and the two counters, and zero the rest. */
struct tls_libraries {
	struct tls_hooks *hooks;
	struct counter *probed_count, *refused_count;
	struct tls_file probed[TLS_MAX_LIBRARIES];
	struct tls_file refused[TLS_MAX_REFUSED]; /* the latest, which are not tried again */
	size_t probes, refusals;
	struct duty_cycle failures; /* the time that is spent on files that give no probes */
	struct privsep_reply list;
};

/*
 * Warns of each library that it cannot probe. -ESRCH if the process has ended, and -EAGAIN if
 * it should be tried again later.
 */
int tls_libraries_search(struct tls_libraries *l, uint32_t pid);
void tls_libraries_free(struct tls_libraries *l);

#endif
