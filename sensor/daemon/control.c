#include "daemon/control.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timestamp.h"

#define SOCKET_NAME "control"
#define VERSION "1"
#define MAX_CLIENTS 8 /* a further one is closed at once */
#define MAX_REQUEST 512
#define MAX_ANSWER ((size_t)16 << 20)
#define PATIENCE_SECONDS 10

enum client_state {
	FREE,
	ARRIVED,
	ASKING,
	ANSWERED
};

struct client {
	enum client_state state;
	int fd;
	int64_t came;
	const char *objection;
	char request[MAX_REQUEST];
	size_t received, sent;
	struct buffer answer;
};

struct control {
	struct control_service service;
	int folder, listener, epoll;
	bool bound;
	struct client clients[MAX_CLIENTS];
};

/* By way of the folder's descriptor, since its path may be longer than an address holds. */
static struct sockaddr_un address_in(int folder)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME,
	         folder);
	return address;
}

/* The socket, or a negative errno. */
static int connect_in(int folder, int flags)
{
	const struct sockaddr_un address = address_in(folder);
	const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);

	if (fd < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	int err = -errno;
	close(fd);
	return err;
}

static int watch(struct control *c, int operation, int fd, uint32_t events)
{
	return epoll_ctl(c->epoll, operation, fd, &(struct epoll_event){ .events = events });
}

static int listen_in_folder(struct control *c)
{
	const struct sockaddr_un address = address_in(c->folder);
	int other = connect_in(c->folder, SOCK_NONBLOCK);

	if (other >= 0)
		close(other);
	if (other >= 0 || other == -EAGAIN)
		return -EBUSY;
	unlinkat(c->folder, SOCKET_NAME, 0); /* what a killed daemon left */
	c->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* The file gets the mode that the socket has when it is bound. */
	c->bound = c->listener >= 0 && !fchmod(c->listener, 0600) &&
	           !bind(c->listener, (const struct sockaddr *)&address, sizeof(address));
	if (!c->bound || listen(c->listener, MAX_CLIENTS) ||
	    (c->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
	    watch(c, EPOLL_CTL_ADD, c->listener, EPOLLIN))
		return -errno;
	return 0;
}

int control_open(struct control **out, int folder, struct control_service service)
{
	struct control *c = malloc(sizeof(*c));

	if (!c)
		return -ENOMEM;
	*c = (struct control){ .service = service, .folder = folder, .listener = -1, .epoll = -1 };
	int err = listen_in_folder(c);
	if (err)
		control_close(c);
	else
		*out = c;
	return err;
}

static void drop(struct client *client)
{
	if (client->state != FREE)
		close(client->fd);
	buffer_free(&client->answer);
	*client = (struct client){ .state = FREE };
}

void control_close(struct control *c)
{
	if (!c)
		return;
	for (size_t i = 0; i < MAX_CLIENTS; i++)
		drop(&c->clients[i]);
	if (c->bound)
		unlinkat(c->folder, SOCKET_NAME, 0);
	if (c->listener >= 0)
		close(c->listener);
	if (c->epoll >= 0)
		close(c->epoll);
	free(c);
}

int control_fd(const struct control *c)
{
	return c->epoll;
}

static void take_clients(struct control *c, int64_t now)
{
	for (size_t taken = 0; taken < MAX_CLIENTS; taken++) {
		int fd = accept4(c->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		size_t at = 0;

		if (fd < 0)
			return;
		while (at < MAX_CLIENTS && c->clients[at].state != FREE)
			at++;
		if (at < MAX_CLIENTS)
			c->clients[at] = (struct client){ .state = ARRIVED, .fd = fd, .came = now };
		else
			close(fd);
	}
}

/* The index of the client that has waited longest to be admitted, or MAX_CLIENTS. */
static size_t earliest(const struct control *c)
{
	size_t found = MAX_CLIENTS;

	for (size_t i = 0; i < MAX_CLIENTS; i++)
		if (c->clients[i].state == ARRIVED &&
		    (found == MAX_CLIENTS || c->clients[i].came < c->clients[found].came))
			found = i;
	return found;
}

int64_t control_next_arrival(const struct control *c)
{
	size_t at = earliest(c);

	return at < MAX_CLIENTS ? c->clients[at].came : INT64_MAX;
}

void control_admit(struct control *c)
{
	size_t at = earliest(c);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (at == MAX_CLIENTS)
		return;
	struct client *client = &c->clients[at];
	if (getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) || peer.uid != 0)
		client->objection = "only root may ask the daemon; use sudo";
	else
		client->objection = c->service.objection(c->service.context, (uint32_t)peer.pid);
	client->state = ASKING;
	if (watch(c, EPOLL_CTL_ADD, client->fd, EPOLLIN))
		drop(client);
}

static bool serve(const struct control_service *service, struct bytes line, struct buffer *text)
{
	bool same_version = bytes_equal(bytes_split(&line, ' '), BYTES(VERSION));
	struct bytes name = bytes_split(&line, ' ');

	for (const struct control_request *r = service->requests; same_version && r->name; r++)
		if (bytes_equal(name, bytes_of(r->name)))
			return r->serve(service->context, line, text);
	buffer_add_text(text, "the daemon does not know this request; is it of another release?");
	return false;
}

static void answer(struct control *c, struct client *client, struct bytes line)
{
	struct buffer text = { 0 };
	bool done = !client->objection && serve(&c->service, line, &text);

	buffer_printf(&client->answer, "%s\n%s", done ? "ok" : "error",
	              client->objection ? client->objection : buffer_text(&text));
	client->state = ANSWERED;
	if (text.failed || client->answer.failed || watch(c, EPOLL_CTL_MOD, client->fd, EPOLLOUT))
		drop(client);
	buffer_free(&text);
}

static void read_request(struct control *c, struct client *client)
{
	ssize_t got = read(client->fd, client->request + client->received,
	                   MAX_REQUEST - client->received);

	if (got < 0 && errno == EAGAIN)
		return;
	client->received += got > 0 ? (size_t)got : 0;
	struct bytes all = bytes_make(client->request, client->received);
	size_t end = bytes_find(all, '\n');

	if (end < all.len)
		answer(c, client, bytes_first(all, end));
	else if (got <= 0 || all.len == MAX_REQUEST)
		drop(client);
}

static void write_answer(struct client *client)
{
	struct bytes rest = bytes_after(buffer_bytes(&client->answer), client->sent);
	ssize_t sent = send(client->fd, rest.p, rest.len, MSG_NOSIGNAL);

	client->sent += sent > 0 ? (size_t)sent : 0;
	if (client->sent == client->answer.len || (sent < 0 && errno != EAGAIN))
		drop(client);
}

void control_turn(struct control *c, int64_t now)
{
	take_clients(c, now);
	for (struct client *client = c->clients; client < c->clients + MAX_CLIENTS; client++) {
		if (client->state == ASKING)
			read_request(c, client);
		if (client->state == ANSWERED)
			write_answer(client);
		if (client->state != FREE && llabs(now - client->came) > PATIENCE_SECONDS * SECOND)
			drop(client);
	}
}

static int explain(const char *state_dir, int err, struct error *error)
{
	if (err == -ENOENT || err == -ECONNREFUSED)
		return error_set(error, err,
		                 "%s: no daemon runs on this state "
		                 "folder; name the daemon's with --state-dir",
		                 state_dir);
	if (err == -EACCES)
		return error_set(error, err, "%s: only root may ask the daemon; use sudo",
		                 state_dir);
	if (err == -EPERM)
		return error_set(error, err, "%s: an agent may not ask the daemon", state_dir);
	return error_set(error, err, "%s: the daemon does not answer: %s", state_dir,
	                 strerror(err == -EAGAIN ? ETIMEDOUT : -err));
}

static int exchange(const char *state_dir, struct bytes line, struct buffer *reply)
{
	int folder = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return -errno;
	int fd = connect_in(folder, 0);
	close(folder);
	if (fd < 0)
		return fd;
	int err = file_write_all(fd, line);
	if (!err)
		err = file_read_fd(fd, MAX_ANSWER, reply);
	close(fd);
	return err ? err : reply->len ? 0 : -ECONNRESET;
}

int control_ask(const char *state_dir, const char *request, const char *argument,
                struct buffer *answer, struct error *error)
{
	char line[MAX_REQUEST];
	struct buffer reply = { 0 };
	int len = snprintf(line, sizeof(line), VERSION " %s %s\n", request, argument);

	if (len >= MAX_REQUEST || strchr(argument, '\n'))
		return error_set(error, -EINVAL, "the argument must be one short line");
	int err = exchange(state_dir, bytes_of(line), &reply);
	struct bytes text = buffer_bytes(&reply);

	if (err)
		explain(state_dir, err, error);
	else if (bytes_equal(bytes_split(&text, '\n'), BYTES("ok")))
		buffer_add(answer, text);
	else
		err = error_set(error, -EIO, "%.*s", BYTES_ARG(text));
	buffer_free(&reply);
	return err;
}
