/* A raw log has only a call's number, and rules ask for its name. */
#include "source/logs/formats/audit.h"

#define NONE (-1)

/* AUDIT_ARCH_* of linux/audit.h, and the column of each: x86-64, i386, arm64, riscv64. */
static const struct {
	const char *arch;
	size_t column;
} arches[] = { { "c000003e", 0 }, { "40000003", 1 }, { "c00000b7", 2 }, { "c00000f3", 2 } };

/* The calls that audit rules usually name, by unistd_64.h, unistd_32.h and asm-generic. */
static const struct {
	const char *name;
	int16_t numbers[3];
} calls[] = {
	{ "connect", { 42, 362, 203 } },
	{ "execve", { 59, 11, 221 } },
	{ "execveat", { 322, 358, 281 } },
	{ "socketcall", { NONE, 102, NONE } },
	{ "socket", { 41, 359, 198 } },
	{ "bind", { 49, 361, 200 } },
	{ "listen", { 50, 363, 201 } },
	{ "accept", { 43, NONE, 202 } },
	{ "accept4", { 288, 364, 242 } },
	{ "sendto", { 44, 369, 206 } },
	{ "sendmsg", { 46, 370, 211 } },
	{ "exit_group", { 231, 252, 94 } },
	{ "clone", { 56, 120, 220 } },
	{ "clone3", { 435, 435, 435 } },
	{ "fork", { 57, 2, NONE } },
	{ "vfork", { 58, 190, NONE } },
	{ "kill", { 62, 37, 129 } },
	{ "ptrace", { 101, 26, 117 } },
	{ "open", { 2, 5, NONE } },
	{ "openat", { 257, 295, 56 } },
	{ "openat2", { 437, 437, 437 } },
	{ "creat", { 85, 8, NONE } },
	{ "truncate", { 76, 92, 45 } },
	{ "ftruncate", { 77, 93, 46 } },
	{ "unlink", { 87, 10, NONE } },
	{ "unlinkat", { 263, 301, 35 } },
	{ "rename", { 82, 38, NONE } },
	{ "renameat", { 264, 302, 38 } },
	{ "renameat2", { 316, 353, 276 } },
	{ "mkdir", { 83, 39, NONE } },
	{ "mkdirat", { 258, 296, 34 } },
	{ "rmdir", { 84, 40, NONE } },
	{ "link", { 86, 9, NONE } },
	{ "linkat", { 265, 303, 37 } },
	{ "symlink", { 88, 83, NONE } },
	{ "symlinkat", { 266, 304, 36 } },
	{ "mknod", { 133, 14, NONE } },
	{ "mknodat", { 259, 297, 33 } },
	{ "chmod", { 90, 15, NONE } },
	{ "fchmod", { 91, 94, 52 } },
	{ "fchmodat", { 268, 306, 53 } },
	{ "chown", { 92, 182, NONE } },
	{ "fchown", { 93, 95, 55 } },
	{ "lchown", { 94, 16, NONE } },
	{ "fchownat", { 260, 298, 54 } },
	{ "setxattr", { 188, 226, 5 } },
	{ "removexattr", { 197, 235, 14 } },
	{ "mount", { 165, 21, 40 } },
	{ "umount2", { 166, 52, 39 } },
	{ "chroot", { 161, 61, 51 } },
	{ "pivot_root", { 155, 217, 41 } },
	{ "setns", { 308, 346, 268 } },
	{ "unshare", { 272, 310, 97 } },
	{ "setuid", { 105, 23, 146 } },
	{ "setgid", { 106, 46, 144 } },
	{ "setreuid", { 113, 70, 145 } },
	{ "setresuid", { 117, 164, 147 } },
	{ "capset", { 126, 185, 91 } },
	{ "prctl", { 157, 172, 167 } },
	{ "personality", { 135, 136, 92 } },
	{ "init_module", { 175, 128, 105 } },
	{ "finit_module", { 313, 350, 273 } },
	{ "delete_module", { 176, 129, 106 } },
	{ "kexec_load", { 246, 283, 104 } },
	{ "bpf", { 321, 357, 280 } },
	{ "memfd_create", { 319, 356, 279 } },
	{ "process_vm_writev", { 311, 348, 271 } },
	{ "io_uring_setup", { 425, 425, 425 } },
	{ "splice", { 275, 313, 76 } },
	{ "sysinfo", { 99, 116, 179 } },
	{ "syslog", { 103, 103, 116 } },
	{ "reboot", { 169, 88, 142 } },
	{ "sethostname", { 170, 74, 161 } },
	{ "settimeofday", { 164, 79, 170 } },
	{ "clock_settime", { 227, 264, 112 } },
	{ "adjtimex", { 159, 124, 171 } },
};

static size_t find_arch(struct bytes arch)
{
	size_t at = 0;

	while (at < COUNT_OF(arches) && !bytes_equal_nocase(arch, bytes_of(arches[at].arch)))
		at++;
	return at;
}

bool audit_arch_known(struct bytes arch)
{
	return find_arch(arch) < COUNT_OF(arches);
}

struct bytes audit_syscall_name(struct bytes arch, struct bytes number)
{
	size_t at = find_arch(arch);
	uint64_t wanted;

	if (at < COUNT_OF(arches) && bytes_to_number(number, INT16_MAX, &wanted))
		for (size_t i = 0; i < COUNT_OF(calls); i++)
			if (calls[i].numbers[arches[at].column] == (int16_t)wanted)
				return bytes_of(calls[i].name);
	return bytes_make(NULL, 0);
}
