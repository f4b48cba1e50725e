#include "kernel/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"

#define UPROBES "/sys/bus/event_source/devices/uprobe/"

/* From <linux/bpf.h> of 6.6, which is newer than the headers that we build with. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)
#define MULTI_RETURN 1

struct multi_link {
	uint32_t program, target, attach_type, link_flags;
	uint64_t path, offsets, reference_counters, cookies;
	uint32_t count, flags, pid, unused;
};

static int create_multi_link(struct multi_link link)
{
	link.attach_type = ATTACH_UPROBE_MULTI;
	long fd = syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof(link));

	return fd < 0 ? -errno : (int)fd;
}

/*
 * A kernel that has such links says that a folder is a bad file. Early ones probed only one
 * thread of a process; the change that mended this also began to refuse a negative pid.
 */
static bool has_multi_links(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
		                            { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual BSD/GPL", nothing,
	                            COUNT_OF(nothing), &options);
	const uint64_t offset = 0;

	if (program < 0)
		return false;
	struct multi_link link = { .program = (uint32_t)program,
		                   .path = (uintptr_t) "/",
		                   .offsets = (uintptr_t)&offset,
		                   .count = 1 };
	bool exist = create_multi_link(link) == -EBADF;

	link.pid = UINT32_MAX;
	exist = exist && create_multi_link(link) == -EINVAL;
	close(program);
	return exist;
}

bool uprobes_exist(void)
{
	return !access(UPROBES "type", F_OK);
}

/*
 * From 6.11, a probed function returns through a system call. Until 6.12.14 and 6.13.3, a seccomp
 * filter such as Docker's could refuse that call, and so crash the process.
 */
bool uprobes_return_safely(const char *release)
{
	char *rest;
	unsigned long major = strtoul(release, &rest, 10);
	unsigned long minor = *rest == '.' ? strtoul(rest + 1, &rest, 10) : 0;
	unsigned long patch = *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0;

	return major != 6 ||
	       !(minor == 11 || (minor == 12 && patch < 14) || (minor == 13 && patch < 3));
}

void uprobes_choose(struct uprobe_program *out)
{
	struct utsname system;

	out->multi = has_multi_links();
	out->may_probe_returns = !uname(&system) && (strcmp(system.machine, "x86_64") != 0 ||
	                                             uprobes_return_safely(system.release));
}

void uprobes_prepare(const struct uprobe_program *chosen, struct bpf_program *program)
{
	if (chosen->multi)
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
}

/* From a file such as "9\n" or "config:0\n". */
static bool read_number(const char *path, uint64_t max, uint64_t *number)
{
	struct buffer file = { 0 };
	bool found = file_read_at(AT_FDCWD, path, 64, &file) == 0;
	struct bytes text = bytes_trim(buffer_bytes(&file));

	if (bytes_starts(text, BYTES("config:")))
		bytes_split(&text, ':');
	found = found && bytes_to_number(text, max, number);
	buffer_free(&file);
	return found;
}

/* The event covers all threads. It is not inherited: the kernel would then fail each fork. */
static int create_perf_link(int program, uint32_t pid, const char *path, struct uprobe_site site)
{
	uint64_t type, return_bit;

	if (!read_number(UPROBES "type", UINT32_MAX, &type) ||
	    !read_number(UPROBES "format/retprobe", 63, &return_bit))
		return -EOPNOTSUPP;
	struct perf_event_attr event = { .type = (uint32_t)type,
		                         .size = sizeof(event),
		                         .config = (uint64_t)site.at_return << return_bit,
		                         .uprobe_path = (uintptr_t)path,
		                         .probe_offset = site.offset };
	int fd = (int)syscall(SYS_perf_event_open, &event, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return -errno;
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = site.cookie);
	int link = bpf_link_create(program, fd, BPF_PERF_EVENT, &options);
	close(fd);
	return link;
}

int uprobes_attach(const struct uprobe_program *program, uint32_t pid, int file,
                   const struct uprobe_site *sites, size_t count, int *links)
{
	uint64_t offsets[UPROBE_SITES_MAX], cookies[UPROBE_SITES_MAX];
	char path[sizeof("/proc/self/fd/") + NUMBER_TEXT_SIZE];
	int made = 0, last = 0;

	if (!pid || count > UPROBE_SITES_MAX) /* a pid of 0 would mean every process */
		return -EINVAL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	for (int returns = 1; returns >= 0 && last >= 0; returns--) {
		struct multi_link all = { .program = (uint32_t)program->fd,
			                  .path = (uintptr_t)path,
			                  .offsets = (uintptr_t)offsets,
			                  .cookies = (uintptr_t)cookies,
			                  .flags = returns ? MULTI_RETURN : 0,
			                  .pid = pid };

		for (size_t i = 0; i < count && last >= 0; i++) {
			if (sites[i].at_return != (uint32_t)returns)
				continue;
			offsets[all.count] = sites[i].offset;
			cookies[all.count++] = sites[i].cookie;
			if (!program->multi &&
			    (last = create_perf_link(program->fd, pid, path, sites[i])) >= 0)
				links[made++] = last;
		}
		if (program->multi && all.count && (last = create_multi_link(all)) >= 0)
			links[made++] = last;
	}
	while (last < 0 && made)
		close(links[--made]);
	return last < 0 ? last : made;
}
