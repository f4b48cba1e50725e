/* The lists of system calls that the daemon's two processes may make. */
#ifndef STRAYFLOW_PRIVSEP_SYSCALL_FILTER_H
#define STRAYFLOW_PRIVSEP_SYSCALL_FILTER_H

enum syscall_filter_role {
	SANDBOX_SENSOR,
	SANDBOX_PRIVILEGED,
	SANDBOX_PRIVILEGED_WITH_CHILDREN, /* it may also fork, and kill what it forked */
};

/*
 * Allows the role's calls and those named in `more`, with spaces between, in all threads and for
 * good. Any other call fails with ENOSYS, which libc takes as the sign to use an older one. 0 or a
 * negative errno.
 */
int syscall_filter_enter(enum syscall_filter_role role, const char *more);

#endif
