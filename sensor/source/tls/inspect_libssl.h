/*
 * The privileged part of --read-tls, in the manner of source/process/inspect.h. It touches only
 * files that a process has mapped under libssl's name, and looks at none of their bytes.
 */
#ifndef STRAYFLOW_SOURCE_TLS_INSPECT_LIBSSL_H
#define STRAYFLOW_SOURCE_TLS_INSPECT_LIBSSL_H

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
privsep_serve_fn inspect_serve_libssl_list;
/* Gives a sealed copy, and the file's identity. -ESRCH if the file is no longer mapped. */
privsep_serve_fn inspect_serve_libssl_copy;
/*
 * After the pid, the numbers are the identity: offsets that were found in one file must not be
 * used in another. `more` is an array of sites. Gives a perf event for each.
 */
privsep_serve_fn inspect_serve_libssl_probe;

#endif
