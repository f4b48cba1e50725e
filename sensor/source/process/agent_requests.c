#include "source/process/agent_requests.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timestamp.h"
#include "kernel/agent_maps.h"
#include "source/process/inspect.h"
#include "source/process/procfs.h"

#define PART_SIZE (PRIVSEP_MAX_DATA / 2)
#define KERNEL_MINOR_BITS 20
#define FIRST_PID_NAMESPACE 0xeffffffc /* its inode, which is fixed */

/* The privileged process's handlers have no context, so this belongs to the whole process. */
static agent_judge_fn *judge;

/* The two pids of a process can differ only if the sensor has a pid namespace of its own. */
static bool may_be_pid_of(uint64_t pid, const struct process_key *process)
{
	struct stat ours;

	return pid == process->pid ||
	       (!stat("/proc/self/ns/pid", &ours) && ours.st_ino != FIRST_PID_NAMESPACE);
}

/* False if the process has ended. */
static bool read_stat(uint64_t pid, struct procfs_stat *stat)
{
	struct buffer text = { 0 };
	int fd = inspect_open(pid, "stat", O_RDONLY);

	if (fd < 0)
		return false;
	file_read_fd(fd, PIPE_BUF, &text);
	close(fd);
	struct bytes all = buffer_bytes(&text);
	bool running = procfs_parse_stat(all, stat) &&
	               !bytes_starts(bytes_after(all, bytes_find_last(all, ')')), BYTES(") Z"));
	buffer_free(&text);
	return running;
}

static bool is_running(uint64_t pid, const struct process_key *process)
{
	struct procfs_stat stat;

	return may_be_pid_of(pid, process) && read_stat(pid, &stat) &&
	       stat.start / procfs_tick() == process->start / procfs_tick();
}

void agent_requests_set_judge(agent_judge_fn *has_agent)
{
	judge = has_agent;
}

/* Whether the process or an ancestor is the marked `agent`, or is an agent to the judge. */
static bool belongs_to_agent(uint32_t pid, const struct process_key *agent)
{
	uint32_t line[PROCESS_MAX_DEPTH + 1];
	bool is_marked = agent_maps_is_marked(agent);
	struct procfs_stat stat;
	size_t count = 0;

	for (; count < COUNT_OF(line) && pid && read_stat(pid, &stat); pid = stat.parent) {
		if (is_marked && is_running(pid, agent))
			return true;
		line[count++] = pid;
	}
	return judge && judge(line, count);
}

int agent_requests_check_mark(uint64_t pid, const struct process_key *process)
{
	if (!agent_maps_is_marked(process))
		return -EPERM;
	return is_running(pid, process) ? 0 : -ESRCH;
}

/*
 * The sensor is never an agent, nor is init, whose mark every later service would inherit. The
 * kernel removes a mark at exit, so one that comes later than that is removed here.
 */
static int serve_mark(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct process_key keys[2];
	uint64_t pid = request->numbers[0];

	(void)reply;
	if (request->text.len != sizeof(keys))
		return -EINVAL;
	memcpy(keys, request->text.p, sizeof(keys));
	const uint64_t never[] = { 1, (uint64_t)getpid(), (uint64_t)getppid() };
	for (size_t i = 0; i < COUNT_OF(never); i++)
		if (pid == never[i] || keys[0].pid == never[i])
			return -EPERM;
	if (!keys[1].pid)
		return -EINVAL;
	if (!is_running(pid, &keys[0]))
		return -ESRCH;
	if (!agent_maps_is_marked(&keys[0]) && !belongs_to_agent((uint32_t)pid, &keys[1]))
		return is_running(pid, &keys[0]) ? -EPERM : -ESRCH;
	int err = agent_maps_mark(&keys[0], &keys[1]);
	if (!err && !is_running(pid, &keys[0]))
		agent_maps_unmark(&keys[0]);
	return err;
}

int agent_request_mark(uint32_t pid, const struct process_key *process,
                       const struct process_key *agent)
{
	const struct process_key keys[] = { *process, *agent };
	struct privsep_reply reply = { 0 };
	int err = privsep_ask((struct privsep_request){ .handler = &agent_mark_handler,
	                                                .numbers = { pid },
	                                                .text = bytes_make(keys, sizeof(keys)) },
	                      &reply);

	privsep_reply_free(&reply);
	return err;
}

/*
 * Btrfs and overlayfs show another device than the kernel knows them by, so the mount may stand
 * in. An equal ctime shows that the inode is not a later file's, and that its mode is as it was.
 */
static bool is_same_file(int fd, const struct open_key *key, const struct open_facts *facts)
{
	struct statx s;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_MNT_ID, &s))
		return false;
	uint64_t device = (uint64_t)s.stx_dev_major << KERNEL_MINOR_BITS | s.stx_dev_minor;
	return S_ISREG(s.stx_mode) && s.stx_size && s.stx_ino == key->inode &&
	       (device == key->device || s.stx_mnt_id == facts->mount) &&
	       (uint64_t)s.stx_ctime.tv_sec * SECOND + s.stx_ctime.tv_nsec == facts->changed;
}

/* An O_PATH descriptor, which does not open a pipe or a device; or a negative number. */
static int find_below_root(uint64_t pid, const char *path)
{
	const struct open_how how = { .flags = O_PATH | O_CLOEXEC,
		                      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };
	int root = inspect_open(pid, "root", O_PATH | O_DIRECTORY);

	if (root < 0)
		return root;
	int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	close(root);
	return fd;
}

static int read_part(int found, uint64_t offset, struct buffer *out)
{
	char name[32];

	snprintf(name, sizeof(name), "/proc/self/fd/%d", found);
	if (!buffer_reserve(out, PART_SIZE))
		return -ENOMEM;
	int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	ssize_t size = pread(fd, out->p, PART_SIZE, (off_t)offset);
	int err = size < 0 ? -errno : 0;
	close(fd);
	out->len = err ? 0 : (size_t)size;
	return err;
}

/* The request says only where to look. What may be read there is for the kernel's map to say. */
static int serve_file(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct opened_file file;
	struct open_facts facts;
	char path[PATH_MAX], descriptor[32];

	if (request->more.len != sizeof(file) || request->text.len >= sizeof(path) ||
	    request->numbers[0] >= SECRET_FILE_MAX)
		return -EINVAL;
	memcpy(&file, request->more.p, sizeof(file));
	if (!agent_maps_find_open(&file.key, &facts))
		return -EPERM;
	snprintf(path, sizeof(path), "%.*s", BYTES_ARG(request->text));
	snprintf(descriptor, sizeof(descriptor), "fd/%u", file.fd);

	const uint64_t roots[] = { file.pid, file.agent_pid, (uint64_t)getpid(), 1 };
	int err = -ENOENT;
	for (size_t i = 0; err && i <= COUNT_OF(roots); i++) {
		int fd = i < COUNT_OF(roots) ? find_below_root(roots[i], path)
		                             : inspect_open(file.pid, descriptor, O_PATH);

		if (fd < 0)
			continue;
		if (is_same_file(fd, &file.key, &facts))
			err = read_part(fd, request->numbers[0], &reply->data);
		close(fd);
	}
	return err;
}

int agent_request_file(const struct opened_file *file, struct buffer *out)
{
	struct opened_file where;
	struct privsep_reply reply = { 0 };
	int err;

	memset(&where, 0, sizeof(where));
	memcpy(&where, file, offsetof(struct opened_file, agent_pid) + sizeof(file->agent_pid));
	buffer_clear(out);
	do {
		err = privsep_ask(
			(struct privsep_request){ .handler = &agent_file_handler,
		                                  .numbers = { out->len },
		                                  .text = file->path,
		                                  .more = bytes_make(&where, sizeof(where)) },
			&reply);
		if (!err)
			buffer_add(out, buffer_bytes(&reply.data));
	} while (!err && !out->failed && reply.data.len == PART_SIZE && out->len < SECRET_FILE_MAX);
	privsep_reply_free(&reply);
	return out->failed ? -ENOMEM : err;
}

const struct privsep_handler agent_mark_handler = {
	.name = "agent_mark",
	.serve = serve_mark,
	.capabilities = INSPECT_CAPABILITIES,
	.syscalls = "bpf getppid",
};

const struct privsep_handler agent_file_handler = {
	.name = "agent_file",
	.serve = serve_file,
	.capabilities = INSPECT_CAPABILITIES,
	.syscalls = "bpf openat2",
	.may_hang = true,
};
