#include "daemon/notify.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"

/* A message may be lost to a full socket, so several go out within each period. */
#define FEEDS_PER_PERIOD 4

static bool number_from(const char *variable, uint64_t max, uint64_t *out)
{
	const char *text = getenv(variable);

	return text && bytes_to_number(bytes_of(text), max, out);
}

static int64_t watchdog_period(void)
{
	uint64_t microseconds, pid;

	if (!number_from("WATCHDOG_USEC", DURATION_MAX / MICROSECOND, &microseconds) ||
	    (number_from("WATCHDOG_PID", INT32_MAX, &pid) && pid != (uint64_t)getpid()))
		return 0;
	return (int64_t)microseconds * MICROSECOND;
}

static int connect_to(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t len = strlen(name);

	if (name[0] != '/' && name[0] != '@')
		return -EAFNOSUPPORT;
	if (len >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	memcpy(address.sun_path, name, len + 1);
	if (name[0] == '@') /* the abstract namespace */
		address.sun_path[0] = 0;
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&address,
	            (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len)) == 0)
		return fd;
	int err = -errno;
	close(fd);
	return err;
}

void notify_open(struct notify *n)
{
	const char *name = getenv("NOTIFY_SOCKET");

	*n = (struct notify){ 0 };
	if (!name || !*name)
		return;
	int fd = connect_to(name);
	if (fd < 0) {
		log_warning("NOTIFY_SOCKET=%s: cannot reach the service manager: %s", name,
		            strerror(-fd));
		return;
	}
	*n = (struct notify){ .connected = true,
		              .socket = fd,
		              .watchdog_every = watchdog_period() / FEEDS_PER_PERIOD };
}

void notify_close(struct notify *n)
{
	if (n->connected)
		close(n->socket);
	n->connected = false;
}

static bool tell(const struct notify *n, struct bytes text)
{
	return n->connected && send(n->socket, text.p, text.len, MSG_NOSIGNAL) >= 0;
}

static void tell_and_free(const struct notify *n, struct buffer *text)
{
	if (n->connected && (text->failed || !tell(n, buffer_bytes(text))))
		log_warning("cannot notify the service manager: %m");
	buffer_free(text);
}

void notify_ready(struct notify *n, const char *status)
{
	struct buffer text = { 0 };

	buffer_add_text(&text, "READY=1\nSTATUS=");
	text_add_printable(&text, bytes_of(status)); /* a newline would start an assignment */
	tell_and_free(n, &text);
}

void notify_reloading(struct notify *n)
{
	struct buffer text = { 0 };

	buffer_add_text(&text, "RELOADING=1\nMONOTONIC_USEC=");
	buffer_add_number(&text, timestamp_monotonic() / MICROSECOND);
	tell_and_free(n, &text);
}

void notify_stopping(struct notify *n)
{
	tell(n, BYTES("STOPPING=1"));
}

void notify_alive(struct notify *n)
{
	if (!n->watchdog_every)
		return;
	int64_t now = timestamp_monotonic();
	if (now >= n->next_watchdog && tell(n, BYTES("WATCHDOG=1")))
		n->next_watchdog = now + n->watchdog_every;
}
