#include "source/process/inspect.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "kernel/bpf/records.h"

#define STAT_FIELDS_AFTER_NAME 21 /* one past the start time */

int inspect_open(uint64_t pid, const char *name, int flags)
{
	char path[128];

	if (!pid || pid > INT32_MAX)
		return -EINVAL;
	snprintf(path, sizeof(path), "/proc/%u/%s", (unsigned)pid, name);
	int fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int serve_link(const struct privsep_request *request, struct privsep_reply *reply)
{
	static const char *const names[] = {
		[INSPECT_EXECUTABLE] = "exe", [INSPECT_DIRECTORY] = "cwd"
	};
	char target[PATH_MAX];

	if (request->numbers[1] >= COUNT_OF(names))
		return -EINVAL;
	int link =
		inspect_open(request->numbers[0], names[request->numbers[1]], O_PATH | O_NOFOLLOW);
	if (link < 0)
		return link;
	ssize_t size = readlinkat(link, "", target, sizeof(target));
	int err = size < 0 ? -errno : 0;
	close(link);
	if (!err)
		buffer_add(&reply->data, bytes_make(target, (size_t)size));
	return err;
}

int inspect_link(uint32_t pid, enum inspect_link link, struct privsep_reply *reply)
{
	return privsep_ask((struct privsep_request){ .handler = &inspect_link_handler,
	                                             .numbers = { pid, link } },
	                   reply);
}

static uint32_t number_in(struct bytes text)
{
	uint64_t number;

	return bytes_to_number(text, UINT32_MAX, &number) ? (uint32_t)number : 0;
}

/*
 * How much of the file to give. The rest of stat shows root where the process's code and stack are.
 */
static size_t needed_of(uint64_t file, struct bytes text)
{
	struct bytes rest = bytes_after(text, text.len);

	if (file == INSPECT_STAT) {
		rest = bytes_after(text, bytes_find_last(text, ')') + strlen(") "));
		for (int field = 0; field < STAT_FIELDS_AFTER_NAME; field++)
			bytes_split(&rest, ' ');
	} else if (file == INSPECT_STATUS) {
		rest = bytes_after(text, bytes_search(text, BYTES("\nGid:")));
	}
	return text.len - rest.len;
}

static int serve_facts(const struct privsep_request *request, struct privsep_reply *reply)
{
	static const char *const names[] = { [INSPECT_STAT] = "stat",
		                             [INSPECT_STATUS] = "status",
		                             [INSPECT_ARGUMENTS] = "cmdline",
		                             [INSPECT_CGROUP] = "cgroup" };
	uint64_t file = request->numbers[1];

	if (file >= COUNT_OF(names))
		return -EINVAL;
	int fd = inspect_open(request->numbers[0], names[file], O_RDONLY);
	if (fd < 0)
		return fd;
	int err = file_read_fd(fd, file == INSPECT_ARGUMENTS ? ARGUMENTS_MAX + 1 : PRIVSEP_MAX_DATA,
	                       &reply->data);
	close(fd);
	reply->data.len = needed_of(file, buffer_bytes(&reply->data));
	return err == -EFBIG ? 0 : err;
}

/*
 * It first tries without privileges, so that a process that hangs does not stall the privileged
 * one.
 */
int inspect_facts(uint32_t pid, enum inspect_facts file, struct privsep_reply *reply)
{
	const struct privsep_request request = { .handler = &inspect_facts_handler,
		                                 .numbers = { pid, file } };
	int err = serve_facts(&request, reply);

	if (privsep_connected() && (err == -ENOENT || err == -EPERM || err == -EACCES))
		return privsep_ask(request, reply);
	if (err)
		buffer_clear(&reply->data);
	return err;
}

/* The kernel lists processes in the order of their pids. */
static int serve_list(const struct privsep_request *request, struct privsep_reply *reply)
{
	DIR *folder = opendir("/proc");

	if (!folder)
		return -errno;
	for (struct dirent *entry;
	     reply->data.len < PRIVSEP_MAX_DATA && (entry = readdir(folder));) {
		uint32_t pid = number_in(bytes_of(entry->d_name));

		if (pid > request->numbers[0])
			buffer_add(&reply->data, bytes_make(&pid, sizeof(pid)));
	}
	closedir(folder);
	return 0;
}

int inspect_list(uint32_t after, struct privsep_reply *reply)
{
	return privsep_ask(
		(struct privsep_request){ .handler = &inspect_list_handler, .numbers = { after } },
		reply);
}

/* The inode in a link such as "socket:[123]", or 0. */
static uint32_t socket_behind(int folder, const char *link)
{
	char target[32];
	ssize_t size = readlinkat(folder, link, target, sizeof(target));
	struct bytes text = bytes_make(target, size < 0 ? 0 : (size_t)size);

	if (!bytes_equal(bytes_split(&text, '['), BYTES("socket:")))
		return 0;
	return number_in(bytes_split(&text, ']'));
}

/* True if it is the wanted one, for which there is always room. */
static bool add_socket(DIR *folder, const char *name, uint64_t wanted, struct buffer *list)
{
	struct inspect_socket s = { number_in(bytes_of(name)), socket_behind(dirfd(folder), name) };

	if (s.inode && (s.inode == wanted || list->len + 2 * sizeof(s) <= PRIVSEP_MAX_DATA))
		buffer_add(list, bytes_make(&s, sizeof(s)));
	return s.inode && s.inode == wanted;
}

static int serve_sockets(const struct privsep_request *request, struct privsep_reply *reply)
{
	uint64_t only = request->numbers[1], wanted = request->numbers[2];
	int fd = inspect_open(request->numbers[0], "fd", O_RDONLY | O_DIRECTORY);
	char name[NUMBER_TEXT_SIZE + 1];

	if (fd < 0)
		return fd;
	DIR *folder = fdopendir(fd);
	if (!folder) {
		close(fd);
		return -ENOMEM;
	}
	if (only == INSPECT_ALL_FDS) {
		for (struct dirent *entry; (entry = readdir(folder));)
			if (add_socket(folder, entry->d_name, wanted, &reply->data))
				break;
	} else {
		snprintf(name, sizeof(name), "%ju", (uintmax_t)only);
		add_socket(folder, name, wanted, &reply->data);
	}
	closedir(folder);
	return 0;
}

int inspect_sockets(uint32_t pid, uint32_t fd, uint32_t wanted, struct privsep_reply *reply)
{
	return privsep_ask((struct privsep_request){ .handler = &inspect_sockets_handler,
	                                             .numbers = { pid, fd, wanted } },
	                   reply);
}

const struct privsep_handler inspect_link_handler = {
	.name = "process_link",
	.serve = serve_link,
	.capabilities = INSPECT_CAPABILITIES,
};

const struct privsep_handler inspect_sockets_handler = {
	.name = "process_sockets",
	.serve = serve_sockets,
	.capabilities = INSPECT_CAPABILITIES,
};

const struct privsep_handler inspect_facts_handler = {
	.name = "process_facts",
	.serve = serve_facts,
	.capabilities = INSPECT_CAPABILITIES,
};

const struct privsep_handler inspect_list_handler = {
	.name = "process_list",
	.serve = serve_list,
	.capabilities = INSPECT_CAPABILITIES,
};
