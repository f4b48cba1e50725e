#include "source/process/loaded_packages.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "packages/installed.h"
#include "source/process/heap_search.h"
#include "source/process/import_roots.h"
#include "source/process/inspect.h"
#include "source/process/memory_scan.h"

#define SEARCH_TIME (1500 * MILLISECOND)
#define MAX_MILLISECONDS 2000
#define MAX_SCRIPT_ARGUMENT 8

struct lookup {
	uint32_t pid;
	int64_t start;
	int root;
	struct package packages[LOADED_PACKAGES_MAX_SOUGHT];
	struct sought_import imports[LOADED_PACKAGES_MAX_SOUGHT];
	size_t count;
	struct buffer version, other, *list;
};

void loaded_packages_seek(struct buffer *question, const struct package *p, struct bytes module)
{
	package_list_add(question, p);
	buffer_printf(question, " %.*s", BYTES_ARG(module));
}

static void report(struct lookup *l, struct package p)
{
	p.version = buffer_bytes(&l->version);
	package_list_add(l->list, &p);
}

/* Whether the package that is imported has the metadata of this distribution beside it. */
static bool read_python_version(struct lookup *l, size_t row, bool *imported)
{
	const struct sought_import *sought = &l->imports[row];
	bool found = false, agree = !sought->overflowed;

	*imported = false;
	for (const struct import_root *r = sought->roots; r < sought->roots + sought->count; r++) {
		if (!r->has_file || !r->has_folder)
			continue;
		found |= installed_python_version(l->root, r->folder, l->packages[row].name,
		                                  l->start, *imported ? &l->other : &l->version);
		agree &= !*imported ||
		         bytes_equal(buffer_bytes(&l->version), buffer_bytes(&l->other));
		*imported = true;
	}
	if (!found || !agree)
		buffer_clear(&l->version);
	return found;
}

/*
 * Several distributions may install one module. If the metadata of none is there, the first stands
 * for it, with an unknown version.
 */
static void find_python(struct lookup *l)
{
	for (size_t first = 0; first < l->count; first++) {
		struct bytes module = l->imports[first].module;
		bool imported = false, found = false;

		for (size_t row = first; module.len && row < l->count; row++) {
			if (!bytes_equal(l->imports[row].module, module))
				continue;
			l->imports[row].module.len = 0;
			if (read_python_version(l, row, &imported)) {
				report(l, l->packages[row]);
				found = true;
			}
		}
		if (imported && !found)
			report(l, l->packages[first]);
	}
}

static struct bytes path_of(int fd, char path[PATH_MAX])
{
	char name[sizeof("/proc/self/fd/-2147483648")];

	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	ssize_t size = fd < 0 ? -1 : readlink(name, path, PATH_MAX);
	return bytes_make(path, size < 0 ? 0 : (size_t)size);
}

/* The path that the process itself would use. Closes the descriptor. */
static struct bytes path_within(const struct lookup *l, int fd, char path[PATH_MAX])
{
	char root_path[PATH_MAX];
	struct bytes root = path_of(l->root, root_path), whole = path_of(fd, path);

	if (fd >= 0)
		close(fd);
	return root.len > 1 && bytes_starts(whole, root) ? bytes_after(whole, root.len) : whole;
}

/* The first argument that names a regular file, with its links resolved; or the executable. */
static struct bytes find_script(const struct lookup *l, char script[PATH_MAX])
{
	char directory_path[PATH_MAX];
	struct bytes directory =
		path_within(l, inspect_open(l->pid, "cwd", O_PATH), directory_path);
	struct buffer arguments = { 0 }, path = { 0 };
	int fd = inspect_open(l->pid, "cmdline", O_RDONLY), found = -1;
	struct stat info;

	if (fd >= 0) {
		file_read_fd(fd, PATH_MAX, &arguments);
		close(fd);
	}
	struct bytes rest = buffer_bytes(&arguments);
	bytes_split(&rest, 0);
	for (int i = 0; found < 0 && rest.len && i < MAX_SCRIPT_ARGUMENT; i++) {
		struct bytes argument = bytes_split(&rest, 0);

		buffer_clear(&path);
		buffer_add(&path, bytes_starts(argument, BYTES("/")) ? BYTES("") : directory);
		buffer_printf(&path, "/%.*s", BYTES_ARG(argument));
		found = installed_open(l->root, buffer_bytes(&path), O_PATH);
		if (found >= 0 && (fstat(found, &info) || !S_ISREG(info.st_mode))) {
			close(found);
			found = -1;
		}
	}
	buffer_free(&arguments);
	buffer_free(&path);
	return path_within(l, found >= 0 ? found : inspect_open(l->pid, "exe", O_PATH), script);
}

/* As Node resolves it: the script is part of it, or it is in the nearest node_modules above. */
static void find_npm(struct lookup *l, const struct package *p, struct bytes folder)
{
	struct buffer path = { 0 };
	bool found = false;

	while (!found && bytes_starts(folder, BYTES("/"))) {
		folder.len = bytes_find_last(folder, '/');
		buffer_clear(&path);
		buffer_printf(&path, "%.*s/node_modules/%.*s", BYTES_ARG(folder),
		              BYTES_ARG(p->name));
		found = installed_npm_version(l->root, folder, p->name, l->start, &l->version) ||
		        installed_npm_version(l->root, buffer_bytes(&path), p->name, l->start,
		                              &l->version);
	}
	if (found)
		report(l, *p);
	buffer_free(&path);
}

static int look_up(struct lookup *l)
{
	struct import_roots roots = { .imports = l->imports, .count = l->count };
	const struct heap_search_limits limits = { MEMORY_SCAN_MAX_BYTES,
		                                   timestamp_monotonic() + SEARCH_TIME };
	enum heap_search_outcome outcome =
		heap_search_visit(l->pid, limits, import_roots_search, &roots);
	char path[PATH_MAX];
	struct bytes script = { 0 };

	find_python(l);
	for (const struct package *p = l->packages; p < l->packages + l->count; p++) {
		if (p->ecosystem != ECOSYSTEM_NPM)
			continue;
		if (!script.p)
			script = find_script(l, path);
		find_npm(l, p, script);
	}
	arena_free(&roots.arena);
	return outcome == HEAP_SEARCH_FAILED ? -EACCES : 0;
}

static int read_question(struct lookup *l, struct bytes question)
{
	for (; question.len; l->count++) {
		struct bytes item = bytes_split(&question, ' ');

		if (l->count == LOADED_PACKAGES_MAX_SOUGHT ||
		    !package_list_next(&item, &l->packages[l->count]))
			return -EINVAL;
		l->imports[l->count].module = bytes_split(&question, ' ');
	}
	return 0;
}

static int serve(const struct privsep_request *request, struct privsep_reply *reply)
{
	int root = inspect_open(request->numbers[0], "root", O_PATH | O_DIRECTORY);

	if (root < 0)
		return root;
	struct lookup *l = calloc(1, sizeof(*l));
	int err = l ? read_question(l, request->text) : -ENOMEM;

	if (!err) {
		l->pid = (uint32_t)request->numbers[0];
		l->start = (int64_t)request->numbers[1];
		l->root = root;
		l->list = &reply->data;
		err = look_up(l);
		buffer_free(&l->version);
		buffer_free(&l->other);
	}
	free(l);
	close(root);
	return err;
}

const struct privsep_handler loaded_packages_handler = {
	.name = "loaded_packages",
	.serve = serve,
	.capabilities = INSPECT_CAPABILITIES,
	.syscalls = "openat2",
	.may_hang = true,
};

/*
 * With no privileged process to watch over the handler, a child of ours runs it. One that hangs is
 * not waited for, since it may not die while its mount is silent.
 */
static int serve_in_child(const struct privsep_request *request, struct privsep_reply *reply)
{
	int ends[2], status = 0, err = -ETIMEDOUT;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	pid_t child = fork();
	if (!child) {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		err = serve(request, reply);
		_exit(-(err ? err : file_write_all(ends[1], buffer_bytes(&reply->data))));
	}
	close(ends[1]);
	if (child < 0) {
		err = -EAGAIN;
	} else if (poll(&(struct pollfd){ ends[0], POLLIN, 0 }, 1, MAX_MILLISECONDS) <= 0) {
		kill(child, SIGKILL);
	} else {
		err = file_read_fd(ends[0], PRIVSEP_MAX_DATA, &reply->data);
		if (!err && waitpid(child, &status, 0) == child)
			err = WIFEXITED(status) ? -WEXITSTATUS(status) : -EIO;
	}
	close(ends[0]);
	return err;
}

int loaded_packages_find(uint32_t pid, int64_t start, struct bytes question, struct buffer *list)
{
	const struct privsep_request request = { .handler = &loaded_packages_handler,
		                                 .numbers = { pid, (uint64_t)start },
		                                 .text = question };
	struct privsep_reply reply = { 0 };
	int err = privsep_connected() ? privsep_ask(request, &reply)
	                              : serve_in_child(&request, &reply);

	buffer_clear(list);
	if (!err)
		buffer_add(list, buffer_bytes(&reply.data));
	privsep_reply_free(&reply);
	return err;
}
