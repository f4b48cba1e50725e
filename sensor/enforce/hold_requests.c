#include "enforce/hold_requests.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event/address.h"
#include "source/process/agent_requests.h"
#include "source/process/inspect.h"

enum deed {
	PUSH,
	RESET,
	SEND
};

struct order {
	struct hold_handle socket;
	struct hold_ends to;
};

static int option_of(int fd, int level, int name)
{
	int value;
	socklen_t size = sizeof(value);

	return getsockopt(fd, level, name, &value, &size) ? -1 : value;
}

/* The process is checked after it is opened, so that its pid cannot have gone to another. */
static int take_socket(const struct hold_handle *h)
{
	int process = (int)syscall(SYS_pidfd_open, (pid_t)h->pid, 0);
	struct stat s;

	if (process < 0)
		return -errno;
	int fd = agent_requests_check_mark(h->pid, &h->process);
	if (fd == -EPERM) /* a process loses its mark as it ends */
		fd = -ESRCH;
	if (!fd && (fd = (int)syscall(SYS_pidfd_getfd, process, (int)h->fd, 0)) < 0)
		fd = -errno;
	close(process);
	if (fd >= 0 &&
	    (option_of(fd, SOL_SOCKET, SO_TYPE) < 0 || fstat(fd, &s) || s.st_ino != h->inode)) {
		close(fd);
		return -EBADF;
	}
	return fd;
}

/* Taking the cork out sends what is queued, even if there was none. */
static int push(int fd)
{
	int corked = option_of(fd, IPPROTO_TCP, TCP_CORK);

	if (setsockopt(fd, IPPROTO_TCP, TCP_CORK, &(int){ 0 }, sizeof(int)))
		return -errno;
	if (corked > 0)
		setsockopt(fd, IPPROTO_TCP, TCP_CORK, &corked, sizeof(corked));
	return 0;
}

/* Some kernels do not disconnect a socket that a thread waits on. A shutdown wakes that thread. */
static int reset(int fd)
{
	const struct sockaddr nowhere = { .sa_family = AF_UNSPEC };
	const struct linger abort = { .l_onoff = 1 };

	if (!connect(fd, &nowhere, sizeof(nowhere)))
		return 0;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &abort, sizeof(abort));
	return shutdown(fd, SHUT_RDWR) ? -errno : 0;
}

static bool is_v4(const struct hold_ends *to)
{
	const struct address address = address_v6((const uint8_t *)to->remote);

	return address_is_v4(&address);
}

/* A socket of IPv6 takes an address of IPv4 too. */
static int send_to(int fd, const struct hold_ends *to, struct bytes payload)
{
	const struct sockaddr_in v4 = { AF_INET, htons(to->remote_port), { to->remote[3] }, { 0 } };
	struct sockaddr_in6 v6 = { .sin6_family = AF_INET6,
		                   .sin6_port = v4.sin_port,
		                   .sin6_scope_id = to->interface };

	if (option_of(fd, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_UDP)
		return -EPROTOTYPE;
	memcpy(&v6.sin6_addr, to->remote, sizeof(v6.sin6_addr));
	const void *address = is_v4(to) ? (const void *)&v4 : &v6;
	return sendto(fd, payload.p, payload.len, MSG_DONTWAIT | MSG_NOSIGNAL, address,
	              is_v4(to) ? sizeof(v4) : sizeof(v6)) < 0
	               ? -errno
	               : 0;
}

static int serve(const struct privsep_request *request, struct privsep_reply *reply)
{
	uint64_t deed = request->numbers[0];
	struct order order;

	(void)reply;
	if (request->text.len != sizeof(order) || deed > SEND)
		return -EINVAL;
	memcpy(&order, request->text.p, sizeof(order));
	int fd = take_socket(&order.socket);
	if (fd < 0)
		return fd;
	int err = deed == PUSH    ? push(fd)
	          : deed == RESET ? reset(fd)
	                          : send_to(fd, &order.to, request->more);
	close(fd);
	return err;
}

static int ask(enum deed deed, const struct order *order, struct bytes payload)
{
	struct privsep_reply reply = { 0 };

	if (!order->socket.pid)
		return -ESRCH;
	int err = privsep_ask((struct privsep_request){ .handler = &hold_socket_handler,
	                                                .numbers = { deed },
	                                                .text = bytes_make(order, sizeof(*order)),
	                                                .more = payload },
	                      &reply);
	privsep_reply_free(&reply);
	return err;
}

int hold_request_push(const struct hold_handle *socket)
{
	return ask(PUSH, &(struct order){ .socket = *socket }, BYTES(""));
}

int hold_request_reset(const struct hold_handle *socket)
{
	return ask(RESET, &(struct order){ .socket = *socket }, BYTES(""));
}

int hold_request_send(const struct hold_handle *socket, const struct hold_ends *to,
                      struct bytes payload)
{
	return ask(SEND, &(struct order){ *socket, *to }, payload);
}

int hold_send_anew(const struct hold_ends *to, struct bytes payload)
{
	int fd = socket(is_v4(to) ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -errno;
	int err = send_to(fd, to, payload);
	close(fd);
	return err;
}

const struct privsep_handler hold_socket_handler = {
	.name = "hold_socket",
	.serve = serve,
	.capabilities = INSPECT_CAPABILITIES,
	.syscalls = "bpf pidfd_open pidfd_getfd getsockopt setsockopt connect shutdown sendto",
};
