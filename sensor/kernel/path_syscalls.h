/* The system calls by which Python looks for a package, on the processor that this is built for. */
#ifndef STRAYFLOW_KERNEL_PATH_SYSCALLS_H
#define STRAYFLOW_KERNEL_PATH_SYSCALLS_H

#include "kernel/bpf/records.h"

/* PATH_SYSCALLS of them, or NULL if this processor's registers are not known. */
const struct path_syscall *path_syscalls(void);

#endif
