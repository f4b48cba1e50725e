#include "privsep/monitor.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "privsep/privsep_files.h"
#include "privsep/safe_path.h"
#include "source/process/inspect.h"
#include "source/tls/inspect_libssl.h"

#define CHILD_SECONDS 2
#define MAX_STUCK_CHILDREN 8
#define ANY_OPEN_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW)
#define WRITE_FLAGS (O_WRONLY | O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_TRUNC)

static bool to_path(struct bytes text, char path[PATH_MAX])
{
	if (!text.len || text.len >= PATH_MAX || memchr(text.p, 0, text.len))
		return false;
	memcpy(path, text.p, text.len);
	path[text.len] = 0;
	return true;
}

static int walk(struct bytes text, bool follow_last, struct walked *w)
{
	char path[PATH_MAX];

	return safe_path_walk(to_path(text, path) ? path : "", follow_last, w);
}

static int give_fd(int fd, struct privsep_reply *reply)
{
	if (fd < 0)
		return fd;
	reply->fds[reply->fd_count++] = fd;
	return 0;
}

static int open_walked(const struct walked *w, int flags)
{
	if (w->fd < 0 && !(flags & O_CREAT))
		return -ENOENT;
	if (w->fd < 0) {
		int fd = openat(w->folder, w->name, flags | O_EXCL | O_CLOEXEC, 0600);

		return fd < 0 ? -errno : fd;
	}
	if (flags & O_EXCL)
		return -EEXIST;
	if (!S_ISREG(w->info.st_mode))
		return S_ISLNK(w->info.st_mode) ? -ELOOP : -ENXIO;
	/* Another's lease on the file must not make this process wait. */
	return walked_open(w, (flags & ~(O_NOFOLLOW | O_CREAT)) | O_NONBLOCK);
}

static int serve_open(const struct privsep_request *request, struct privsep_reply *reply)
{
	int flags = (int)request->numbers[0];
	struct walked w;
	int err = walk(request->text, !(flags & (O_NOFOLLOW | O_EXCL)), &w);

	if (!err)
		err = give_fd(open_walked(&w, flags), reply);
	walked_close(&w);
	return err;
}

static int serve_stat(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct walked w;
	int err = walk(request->text, request->numbers[0], &w);

	if (!err && w.fd < 0)
		err = -ENOENT;
	if (!err)
		buffer_add(&reply->data, bytes_make(&w.info, sizeof(w.info)));
	walked_close(&w);
	return err;
}

/* The names go in a file of their own: the folder's descriptor would be a way into it. */
static int serve_list(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct buffer names = { 0 };
	struct walked w;
	int err = walk(request->text, true, &w);

	if (!err) {
		int fd = w.fd < 0 ? -ENOENT : walked_open(&w, O_RDONLY | O_DIRECTORY);

		err = fd < 0 ? fd : privsep_read_folder(fd, &names);
	}
	if (!err) {
		int fd = memfd_create("names", MFD_CLOEXEC);

		err = fd < 0 ? -errno : give_fd(fd, reply);
		if (!err && !(err = file_write_all(fd, buffer_bytes(&names))))
			lseek(fd, 0, SEEK_SET);
	}
	buffer_free(&names);
	walked_close(&w);
	return err;
}

static int walk_to_replace(struct bytes path, struct walked *w)
{
	int err = walk(path, false, w);

	if (err || w->fd < 0)
		return err;
	return S_ISREG(w->info.st_mode) || S_ISLNK(w->info.st_mode) ? 0 : -ENXIO;
}

static int serve_rename(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct walked from, to = { .folder = -1, .fd = -1 };
	int err = walk_to_replace(request->text, &from);

	(void)reply;
	/* A link that is moved to another folder would lead somewhere else. */
	if (!err && S_ISLNK(from.info.st_mode))
		err = -ELOOP;
	if (!err && !(err = walk_to_replace(request->more, &to)) &&
	    renameat(from.folder, from.name, to.folder, to.name))
		err = -errno;
	walked_close(&from);
	walked_close(&to);
	return err;
}

static int serve_unlink(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct walked w;
	int err = walk_to_replace(request->text, &w);

	(void)reply;
	if (!err && unlinkat(w.folder, w.name, 0))
		err = -errno;
	walked_close(&w);
	return err;
}

enum subject {
	PATH,
	PROCESS,
	LIBRARY_LIST,
	LIBRARY_FILE, /* which an agent chose, so a child takes the risk that it hangs */
};

static const struct {
	privsep_serve_fn *serve;
	enum subject subject;
	enum grant_use use;
} kinds[PRIVSEP_KIND_COUNT] = {
	[PRIVSEP_OPEN] = { serve_open, PATH, USE_READ },
	[PRIVSEP_STAT] = { serve_stat, PATH, USE_STAT },
	[PRIVSEP_LIST] = { serve_list, PATH, USE_LIST },
	[PRIVSEP_RENAME] = { serve_rename, PATH, USE_WRITE },
	[PRIVSEP_UNLINK] = { serve_unlink, PATH, USE_WRITE },
	[PRIVSEP_PROCESS_LINK] = { .serve = inspect_serve_link, .subject = PROCESS },
	[PRIVSEP_PROCESS_SOCKETS] = { .serve = inspect_serve_sockets, .subject = PROCESS },
	[PRIVSEP_PROCESS_MARKERS] = { .serve = inspect_serve_markers, .subject = PROCESS },
	[PRIVSEP_PROCESS_FACTS] = { .serve = inspect_serve_facts, .subject = PROCESS },
	[PRIVSEP_PROCESS_LIST] = { .serve = inspect_serve_list, .subject = PROCESS },
	[PRIVSEP_LIBRARY_LIST] = { .serve = inspect_serve_libssl_list, .subject = LIBRARY_LIST },
	[PRIVSEP_LIBRARY_COPY] = { .serve = inspect_serve_libssl_copy, .subject = LIBRARY_FILE },
	[PRIVSEP_LIBRARY_PROBE] = { .serve = inspect_serve_libssl_probe, .subject = LIBRARY_FILE },
};

static int admit_path(const struct grants *g, struct bytes text, enum grant_use use)
{
	char path[PATH_MAX];

	if (!to_path(text, path))
		return -EINVAL;
	return grants_allow(g, path, use) ? 0 : -ENXIO;
}

int monitor_admit(const struct grants *g, struct bytes message, struct privsep_request *out)
{
	if (!privsep_parse(message, out))
		return -EBADMSG;
	enum subject subject = kinds[out->kind].subject;
	enum grant_use use = kinds[out->kind].use;

	if (subject != PATH)
		return (subject == PROCESS ? g->processes : g->libraries) ? 0 : -EPERM;
	if (out->kind == PRIVSEP_OPEN) {
		if (out->numbers[0] & ~(uint64_t)(ANY_OPEN_FLAGS | WRITE_FLAGS))
			return -EINVAL;
		if (out->numbers[0] & WRITE_FLAGS)
			use = USE_WRITE;
	}
	int err = admit_path(g, out->text, use);
	return err || out->kind != PRIVSEP_RENAME ? err : admit_path(g, out->more, use);
}

static void answer(int socket, const struct privsep_request *request)
{
	struct privsep_reply reply = { 0 };
	int status = kinds[request->kind].serve(request, &reply);

	if (privsep_send_reply(socket, request->serial, status, &reply))
		privsep_send_reply(socket, request->serial, -EIO, &reply);
	privsep_reply_free(&reply);
}

/* SIGCHLD is blocked. `stuck` counts the children that were killed and have not ended yet. */
static int answer_in_child(int socket, const struct privsep_request *request, unsigned *stuck)
{
	sigset_t ended;
	int status = 0;

	while (*stuck && waitpid(-1, NULL, WNOHANG) > 0)
		--*stuck;
	if (*stuck == MAX_STUCK_CHILDREN)
		return -ETIMEDOUT;
	pid_t child = fork();
	if (child < 0)
		return -errno;
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		answer(socket, request);
		_exit(0);
	}
	sigemptyset(&ended);
	sigaddset(&ended, SIGCHLD);
	while (waitpid(child, &status, WNOHANG) == 0) {
		if (sigtimedwait(&ended, NULL, &(struct timespec){ .tv_sec = CHILD_SECONDS }) < 0 &&
		    errno == EAGAIN) {
			kill(child, SIGKILL);
			++*stuck;
			return -ETIMEDOUT;
		}
	}
	return status ? -EIO : 0;
}

/* With no room for control messages, the kernel closes any descriptor that is sent here. */
void monitor_serve(const struct grants *g, int socket)
{
	uint8_t message[PRIVSEP_MAX_DATA + 1];
	unsigned stuck = 0;
	sigset_t all;
	ssize_t size;

	/* A signal to the daemon's whole group must leave this process there for the last flush. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	while ((size = recv(socket, message, sizeof(message), 0)) > 0) {
		struct privsep_request request;
		int err = monitor_admit(g, bytes_make(message, (size_t)size), &request);

		if (!err && kinds[request.kind].subject == LIBRARY_FILE)
			err = answer_in_child(socket, &request, &stuck);
		else if (!err)
			answer(socket, &request);
		if (err)
			privsep_send_reply(socket, request.serial, err,
			                   &(struct privsep_reply){ 0 });
	}
}
