#include "privsep/monitor.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/thread.h"
#include "privsep/syscall_filter.h"

#define CHILD_SECONDS 2
#define MAX_STUCK_CHILDREN 8

static bool is_enabled(const struct monitor *m, const struct monitor_row *row)
{
	return (m->features & row->features) == row->features;
}

int monitor_confine(const struct monitor *m)
{
	struct buffer syscalls = { 0 };
	enum syscall_filter_role role = SANDBOX_PRIVILEGED;
	uint64_t capabilities = 0;

	for (const struct monitor_row *row = m->rows; row->handler; row++) {
		if (!is_enabled(m, row))
			continue;
		capabilities |= row->handler->capabilities;
		if (row->handler->syscalls)
			buffer_printf(&syscalls, "%s ", row->handler->syscalls);
		if (row->handler->may_hang)
			role = SANDBOX_PRIVILEGED_WITH_CHILDREN;
	}
	const char *more = buffer_text(&syscalls);
	int err = syscalls.failed ? -ENOMEM : thread_keep_capabilities(capabilities);
	/* If the kernel has no seccomp, the unprivileged process finds that too, and warns. */
	if (!err)
		syscall_filter_enter(role, more);
	buffer_free(&syscalls);
	return err;
}

int monitor_admit(const struct monitor *m, struct bytes message, struct privsep_request *out)
{
	const struct monitor_row *row = m->rows;
	struct bytes name;

	if (!privsep_parse(message, out, &name))
		return -EBADMSG;
	while (row->handler &&
	       !bytes_equal(name, bytes_make(row->handler->name, PRIVSEP_NAME_SIZE)))
		row++;
	if (!row->handler)
		return -EBADMSG;
	if (!is_enabled(m, row))
		return -EPERM;
	out->handler = row->handler;
	return row->handler->admit ? row->handler->admit(&m->grants, out) : 0;
}

static void answer(int socket, const struct privsep_request *request)
{
	struct privsep_reply reply = { 0 };
	int status = request->handler->serve(request, &reply);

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
void monitor_serve(const struct monitor *m, int socket)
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
		int err = monitor_admit(m, bytes_make(message, (size_t)size), &request);

		if (!err && request.handler->may_hang)
			err = answer_in_child(socket, &request, &stuck);
		else if (!err)
			answer(socket, &request);
		if (err)
			privsep_send_reply(socket, request.serial, err,
			                   &(struct privsep_reply){ 0 });
	}
}
