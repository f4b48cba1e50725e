/* The system calls by which Python looks for a package, on the processor that this is built for. */
#ifndef STRAYFLOW_KERNEL_CALLS_H
#define STRAYFLOW_KERNEL_CALLS_H

#include "kernel/bpf/records.h"

/* PATH_CALLS of them, or NULL if this processor's registers are not known. */
const struct path_call *calls_with_paths(void);

#endif
