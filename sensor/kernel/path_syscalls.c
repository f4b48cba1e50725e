#include "kernel/path_syscalls.h"

#include <stddef.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* The kernel's struct pt_regs starts as the registers that ptrace shows. */
#if defined(__x86_64__)
#define FIRST_ARGUMENT offsetof(struct user_regs_struct, rdi)
#define SECOND_ARGUMENT offsetof(struct user_regs_struct, rsi)
#define THIRD_ARGUMENT offsetof(struct user_regs_struct, rdx)
#elif defined(__aarch64__)
#define SECOND_ARGUMENT offsetof(struct user_regs_struct, regs[1])
#define THIRD_ARGUMENT offsetof(struct user_regs_struct, regs[2])
#endif

const struct path_syscall *path_syscalls(void)
{
#ifdef SECOND_ARGUMENT
	static const struct path_syscall calls[PATH_SYSCALLS] = {
		{ SYS_openat, SECOND_ARGUMENT, 0, 0 },
		{ SYS_newfstatat, SECOND_ARGUMENT, 1, 0 },
		{ SYS_statx, SECOND_ARGUMENT, 1, THIRD_ARGUMENT },
#ifdef FIRST_ARGUMENT /* musl, and glibc before 2.33, use the older calls where there are any. */
		{ SYS_open, FIRST_ARGUMENT, 0, 0 },
		{ SYS_stat, FIRST_ARGUMENT, 1, 0 },
#else
		{ .number = -1 },
		{ .number = -1 },
#endif
	};

	return calls;
#else
	return NULL;
#endif
}
