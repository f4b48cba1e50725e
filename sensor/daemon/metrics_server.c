#include "daemon/metrics_server.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "base/url.h"

#define MAX_REQUEST 8192
#define PATIENCE (10 * SECOND) /* Prometheus's own default */
#define BACKLOG 64
/* Fewer than the places, so that a flood leaves each client some turns before it is pushed out. */
#define ACCEPTS_AT_ONCE (METRICS_MAX_CLIENTS / 4)

struct client {
	int fd;
	int64_t since;
	struct buffer text; /* the request, and then the response */
	bool answering;
	size_t sent;
};

struct metrics_server {
	int listener;
	struct client clients[METRICS_MAX_CLIENTS]; /* the oldest first */
	size_t count;
};

struct page {
	metrics_page_fn *make;
	void *context;
	struct buffer text;
};

static int resolve(struct addrinfo **out, const char *address, struct error *error)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
		                        .ai_socktype = SOCK_STREAM };
	struct bytes text = bytes_of(address), host = BYTES(""), port = text;
	bool bracketed = bytes_starts(text, BYTES("["));
	char name[NI_MAXHOST], service[NI_MAXSERV];
	uint64_t number = 0;

	if (bytes_find(text, ':') < text.len)
		url_split_endpoint(text, &host, &port);
	if (!bracketed && (!host.len || bytes_equal(host, BYTES("localhost"))))
		host = BYTES("127.0.0.1");
	bool has_port = bytes_to_number(port, UINT16_MAX, &number) && number;
	snprintf(name, sizeof(name), "%.*s", BYTES_ARG(host));
	snprintf(service, sizeof(service), "%u", (unsigned)number);
	if (!has_port || (!bracketed && strchr(name, ':')) ||
	    getaddrinfo(name, service, &hints, out))
		return error_set(error, -EINVAL,
		                 "--metrics: '%s' is no address; write a port, as in 9464, or "
		                 "10.0.0.5:9464 or [::1]:9464",
		                 address);
	return 0;
}

static int listen_on(const char *address, struct error *error)
{
	struct addrinfo *at;
	int err = resolve(&at, address, error);

	if (err)
		return err;
	int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, at->ai_addr, at->ai_addrlen) || listen(fd, BACKLOG))
		err = error_set(error, errno == EADDRINUSE ? -EADDRINUSE : -EIO,
		                "--metrics: cannot listen on %s: %m", address);
	freeaddrinfo(at);
	if (err && fd >= 0)
		close(fd);
	return err ? err : fd;
}

int metrics_server_open(struct metrics_server **out, const char *address, struct error *error)
{
	int fd = listen_on(address, error);

	if (fd < 0)
		return fd;
	struct metrics_server *s = calloc(1, sizeof(*s));
	if (!s) {
		close(fd);
		return error_no_memory(error);
	}
	s->listener = fd;
	*out = s;
	return 0;
}

static void remove_client(struct metrics_server *s, size_t at)
{
	close(s->clients[at].fd);
	buffer_free(&s->clients[at].text);
	memmove(&s->clients[at], &s->clients[at + 1], (--s->count - at) * sizeof(s->clients[0]));
}

void metrics_server_close(struct metrics_server *s)
{
	if (!s)
		return;
	while (s->count)
		remove_client(s, 0);
	close(s->listener);
	free(s);
}

static void respond(struct client *c, const char *status, struct bytes body, bool head_only)
{
	buffer_clear(&c->text);
	buffer_printf(&c->text,
	              "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
	              "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
	              status, body.len);
	if (!head_only)
		buffer_add(&c->text, body);
	c->answering = true;
}

static void answer(struct client *c, struct page *page)
{
	struct bytes rest = buffer_bytes(&c->text), method = bytes_split(&rest, ' ');
	struct bytes target = bytes_split(&rest, ' '), path = bytes_split(&target, '?');
	bool head = bytes_equal(method, BYTES("HEAD"));

	if (!head && !bytes_equal(method, BYTES("GET"))) {
		respond(c, "405 Method Not Allowed", BYTES("Use GET.\n"), false);
		return;
	}
	if (!bytes_equal(path, BYTES("/metrics"))) {
		respond(c, "404 Not Found", BYTES("The metrics are at /metrics.\n"), head);
		return;
	}
	if (!page->text.len)
		page->make(page->context, &page->text);
	if (page->text.failed)
		respond(c, "503 Service Unavailable", BYTES("Out of memory.\n"), head);
	else
		respond(c, "200 OK", buffer_bytes(&page->text), head);
}

/* False once the client is done with, as for write_response(). */
static bool read_request(struct client *c, struct page *page)
{
	size_t room = MAX_REQUEST - c->text.len;

	if (!buffer_reserve(&c->text, room))
		return false;
	ssize_t got = recv(c->fd, c->text.p + c->text.len, room, 0);
	if (got <= 0)
		return got < 0 && errno == EAGAIN;
	c->text.len += (size_t)got;
	struct bytes text = buffer_bytes(&c->text);
	if (bytes_search(text, BYTES("\n\r\n")) < text.len ||
	    bytes_search(text, BYTES("\n\n")) < text.len)
		answer(c, page);
	else if (text.len == MAX_REQUEST)
		respond(c, "431 Request Header Fields Too Large", BYTES(""), false);
	return !c->text.failed;
}

static bool write_response(struct client *c)
{
	ssize_t put = send(c->fd, c->text.p + c->sent, c->text.len - c->sent, MSG_NOSIGNAL);

	if (put < 0)
		return errno == EAGAIN;
	c->sent += (size_t)put;
	return c->sent < c->text.len;
}

static bool serve(struct client *c, struct page *page)
{
	if (!c->answering && !read_request(c, page))
		return false;
	return !c->answering || write_response(c);
}

size_t metrics_server_turn(struct metrics_server *s, int64_t now, metrics_page_fn *make,
                           void *context)
{
	struct page page = { .make = make, .context = context };
	size_t cut = 0;

	for (int i = 0; i < ACCEPTS_AT_ONCE; i++) {
		int fd = accept4(s->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd < 0)
			break;
		if (s->count == METRICS_MAX_CLIENTS) {
			remove_client(s, 0);
			cut++;
		}
		s->clients[s->count++] = (struct client){ .fd = fd, .since = now };
	}
	for (size_t at = s->count; at--;) {
		bool busy = serve(&s->clients[at], &page);
		bool late = busy && now - s->clients[at].since > PATIENCE;

		cut += late;
		if (!busy || late)
			remove_client(s, at);
	}
	buffer_free(&page.text);
	return cut;
}
