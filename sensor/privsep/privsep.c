#include "privsep/privsep.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/log.h"
#include "base/timestamp.h"

/* Longer than any request's own limit, so it only ends a wait for a mount that hangs. */
#define REPLY_TIMEOUT (10 * SECOND)

static struct {
	pthread_mutex_t lock; /* one request at a time */
	int socket;
	bool knows_starter;
	uid_t starter;
	uint32_t serial;
	bool stuck; /* the last request has had no reply */
} channel = { .lock = PTHREAD_MUTEX_INITIALIZER, .socket = -1 };

struct reply_head {
	uint32_t serial;
	int32_t status;
};

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(PRIVSEP_MAX_FDS * sizeof(int))];
};

void privsep_connect(int socket, uid_t starter)
{
	channel.socket = socket;
	channel.starter = starter;
	channel.knows_starter = true;
}

void privsep_disconnect(void)
{
	if (channel.socket >= 0)
		close(channel.socket);
	channel.socket = -1;
}

bool privsep_connected(void)
{
	return channel.socket >= 0;
}

bool privsep_lost(void)
{
	struct pollfd end = { .fd = channel.socket };

	return channel.socket >= 0 && poll(&end, 1, 0) > 0;
}

uid_t privsep_starter(void)
{
	return channel.knows_starter ? channel.starter : geteuid();
}

/* Both ends are one program on one machine, so numbers are in its byte order. */
void privsep_encode(const struct privsep_request *r, struct buffer *message)
{
	const uint32_t head[] = { r->serial, (uint32_t)r->text.len, (uint32_t)r->more.len };

	buffer_add(message, bytes_make(head, sizeof(head)));
	buffer_add(message, bytes_make(r->handler->name, PRIVSEP_NAME_SIZE));
	buffer_add(message, bytes_make(r->numbers, sizeof(r->numbers)));
	buffer_add(message, r->text);
	buffer_add(message, r->more);
}

bool privsep_parse(struct bytes message, struct privsep_request *out, struct bytes *name)
{
	struct cursor c = cursor_over(message);
	uint32_t head[3];

	cursor_copy(&c, head, sizeof(head));
	*out = (struct privsep_request){ .serial = head[0] };
	*name = cursor_take(&c, PRIVSEP_NAME_SIZE);
	cursor_copy(&c, out->numbers, sizeof(out->numbers));
	out->text = cursor_take(&c, head[1]);
	out->more = cursor_take(&c, head[2]);
	return !c.bad && !c.left && message.len <= PRIVSEP_MAX_DATA;
}

int privsep_send_reply(int socket, uint32_t serial, int status, const struct privsep_reply *reply)
{
	if (!status && (reply->data.failed || reply->data.len > PRIVSEP_MAX_DATA))
		status = -ENOMEM;
	struct reply_head head = { serial, status };
	struct iovec parts[] = { { &head, sizeof(head) },
		                 { reply->data.p, status ? 0 : reply->data.len } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
	size_t size = status ? 0 : reply->fd_count * sizeof(int);
	union control control = { .space = { 0 } };

	if (size) {
		control.header.cmsg_len = CMSG_LEN(size);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.space + CMSG_LEN(0), reply->fds, size);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(size);
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static void empty(struct privsep_reply *reply)
{
	while (reply->fd_count)
		close(reply->fds[--reply->fd_count]);
	buffer_clear(&reply->data);
}

void privsep_reply_free(struct privsep_reply *reply)
{
	empty(reply);
	buffer_free(&reply->data);
}

static int receive(struct reply_head *head, struct privsep_reply *reply)
{
	empty(reply);
	if (!buffer_reserve(&reply->data, PRIVSEP_MAX_DATA))
		return -ENOMEM;
	union control control = { .space = { 0 } };
	struct iovec parts[] = { { head, sizeof(*head) }, { reply->data.p, PRIVSEP_MAX_DATA } };
	struct msghdr message = { .msg_iov = parts,
		                  .msg_iovlen = COUNT_OF(parts),
		                  .msg_control = &control,
		                  .msg_controllen = sizeof(control) };
	ssize_t size = recvmsg(channel.socket, &message, MSG_CMSG_CLOEXEC);

	if (size < (ssize_t)sizeof(*head))
		return -EPIPE;
	reply->data.len = (size_t)size - sizeof(*head);
	if (control.header.cmsg_type == SCM_RIGHTS) {
		reply->fd_count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(reply->fds, control.space + CMSG_LEN(0), reply->fd_count * sizeof(int));
	}
	if (message.msg_flags & MSG_CTRUNC)
		head->status = -EMFILE;
	return 0;
}

static bool is_readable_by(int64_t deadline)
{
	struct pollfd end = { .fd = channel.socket, .events = POLLIN };
	int ready;

	do {
		int64_t left = deadline - timestamp_monotonic();

		ready = poll(&end, 1, left > 0 ? (int)(left / MILLISECOND) : 0);
	} while (ready < 0 && errno == EINTR);
	return ready > 0;
}

/* A process that is stuck costs one wait. Until its reply has come, requests fail at once. */
static int exchange(struct privsep_request request, struct buffer *message,
                    struct privsep_reply *reply)
{
	if (channel.stuck && !is_readable_by(0))
		return -ETIMEDOUT;
	request.serial = ++channel.serial;
	privsep_encode(&request, message);
	if (message->failed)
		return -ENOMEM;
	if (send(channel.socket, message->p, message->len, MSG_NOSIGNAL) < 0)
		return -errno;
	for (int64_t deadline = timestamp_monotonic() + REPLY_TIMEOUT;;) {
		struct reply_head head;

		channel.stuck = !is_readable_by(deadline);
		if (channel.stuck)
			log_warning(
				"the privileged process has not answered for 10 s; until it does, "
				"root's files and other users' processes are out of reach");
		int err = channel.stuck ? -ETIMEDOUT : receive(&head, reply);
		if (err || head.serial == request.serial)
			return err ? err : head.status;
	}
}

int privsep_ask(struct privsep_request request, struct privsep_reply *reply)
{
	struct buffer message = { 0 };
	int err;

	empty(reply);
	if (channel.socket < 0) {
		err = request.handler->serve(&request, reply);
	} else {
		pthread_mutex_lock(&channel.lock);
		err = exchange(request, &message, reply);
		pthread_mutex_unlock(&channel.lock);
		buffer_free(&message);
	}
	if (!err && reply->data.failed)
		err = -ENOMEM;
	if (err)
		empty(reply);
	return err;
}
