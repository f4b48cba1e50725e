/*
 * The requests that reading TLS makes of the privileged process. The first number of each is a pid.
 * They touch only files that the process has mapped under libssl's name, and parse none of their
 * bytes.
 */
#ifndef STRAYFLOW_SOURCE_TLS_LIBSSL_HANDLERS_H
#define STRAYFLOW_SOURCE_TLS_LIBSSL_HANDLERS_H

#include "privsep/privsep.h"

#define LIBSSL_MAX_SIZE ((size_t)64 << 20)

/* As fstat() has it. On an overlay, /proc/PID/maps has other numbers. */
struct libssl_identity {
	uint64_t device, inode;
};

struct libssl_site {
	uint64_t offset, at_return;
};

/* Two lines for each file: its id, which the other requests take as their text, and its path. */
extern const struct privsep_handler libssl_list_handler;
/* Gives a sealed copy, and the file's identity. -ESRCH if the file is no longer mapped. */
extern const struct privsep_handler libssl_copy_handler;
/*
 * After the pid, the numbers are the identity: offsets that were found in one file must not be
 * used in another. `more` is an array of sites. Gives a perf event for each.
 */
extern const struct privsep_handler libssl_probe_handler;

#endif
