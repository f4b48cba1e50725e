#include "source/process/netlink.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/cursor.h"

struct netlink {
	int diag, route;
	uint32_t sequence;
};

int netlink_open(struct netlink **out, struct error *error)
{
	struct netlink *n = calloc(1, sizeof(*n));

	if (!n)
		return error_no_memory(error);
	n->diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	n->route = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (n->route < 0) {
		int cause = errno;
		netlink_close(n);
		return error_set(error, -cause, "cannot open a netlink socket: %s",
		                 strerror(cause));
	}
	*out = n;
	return 0;
}

void netlink_close(struct netlink *n)
{
	if (!n)
		return;
	if (n->diag >= 0)
		close(n->diag);
	if (n->route >= 0)
		close(n->route);
	free(n);
}

uint64_t netlink_namespace(const struct netlink *n)
{
	uint64_t cookie = 0;
	socklen_t size = sizeof(cookie);

	return getsockopt(n->route, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) ? 0 : cookie;
}

/*
 * Copies the start of the first answer, and gives its type; 0 if there is none. The kernel
 * answers within send(), so nothing waits.
 */
static int ask(struct netlink *n, int fd, struct nlmsghdr *question, void *answer, size_t size)
{
	uint8_t message[1024];
	struct nlmsghdr head;
	ssize_t got;

	question->nlmsg_flags |= NLM_F_REQUEST;
	question->nlmsg_seq = ++n->sequence;
	if (send(fd, question, question->nlmsg_len, MSG_DONTWAIT) < 0)
		return 0;
	while ((got = recv(fd, message, sizeof(message), MSG_DONTWAIT)) > 0) {
		struct cursor c = cursor_over(bytes_make(message, (size_t)got));

		cursor_copy(&c, &head, sizeof(head));
		if (c.bad || head.nlmsg_seq != n->sequence)
			continue;
		cursor_copy(&c, answer, size);
		return c.bad && head.nlmsg_type != NLMSG_DONE ? 0 : head.nlmsg_type;
	}
	return 0;
}

struct diag_question {
	struct nlmsghdr head;
	struct inet_diag_req_v2 body;
};

static struct diag_question diag_question(int family, enum transport transport)
{
	return (struct diag_question){
		.head = { .nlmsg_len = sizeof(struct diag_question),
		          .nlmsg_type = SOCK_DIAG_BY_FAMILY },
		.body = { .sdiag_family = (uint8_t)family,
		          .sdiag_protocol = (uint8_t)transport,
		          .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
}

static struct bytes native_bytes(const struct address *a)
{
	return bytes_after(bytes_make(a->bytes, sizeof(a->bytes)), address_is_v4(a) ? 12 : 0);
}

static void put_endpoint(const struct endpoint *end, uint32_t address[4], uint16_t *port)
{
	if (!end)
		return;
	struct bytes native = native_bytes(&end->address);
	memcpy(address, native.p, native.len);
	*port = htons(end->port);
}

bool netlink_find_socket(struct netlink *n, enum transport transport, const struct endpoint *local,
                         const struct endpoint *remote, struct diag_socket *out)
{
	struct diag_question q =
		diag_question(address_is_v4(&local->address) ? AF_INET : AF_INET6, transport);
	struct inet_diag_sockid *id = &q.body.id;
	struct inet_diag_msg answer;

	/* For TCP the source is the local end; for UDP, the remote one (udp_dump_one()). */
	put_endpoint(transport == TRANSPORT_TCP ? local : remote, id->idiag_src, &id->idiag_sport);
	put_endpoint(transport == TRANSPORT_TCP ? remote : local, id->idiag_dst, &id->idiag_dport);
	if (ask(n, n->diag, &q.head, &answer, sizeof(answer)) != SOCK_DIAG_BY_FAMILY)
		return false;

	const uint8_t *bound = (const uint8_t *)answer.id.idiag_src;
	*out = (struct diag_socket){
		.local = { answer.idiag_family == AF_INET ? address_v4(bound) : address_v6(bound),
		           ntohs(answer.id.idiag_sport) },
		.connected = answer.id.idiag_dport != 0,
		.listening = transport == TRANSPORT_TCP && answer.idiag_state == TCP_LISTEN,
		.cookie = (uint64_t)answer.id.idiag_cookie[1] << 32 | answer.id.idiag_cookie[0],
		.inode = answer.idiag_inode,
	};
	return true;
}

/* A list of the sockets in no state at all is empty, and ends without an error. */
bool netlink_has_diag(struct netlink *n)
{
	struct diag_question q = diag_question(AF_INET, TRANSPORT_TCP);
	int result;

	q.head.nlmsg_flags = NLM_F_DUMP;
	return ask(n, n->diag, &q.head, &result, sizeof(result)) == NLMSG_DONE && result == 0;
}

bool netlink_is_local(struct netlink *n, const struct address *address)
{
	if (address_is_loopback(address))
		return true;
	struct bytes native = native_bytes(address);
	struct {
		struct nlmsghdr head;
		struct rtmsg body;
		struct rtattr attribute;
		uint8_t address[16];
	} q = {
		.head = { .nlmsg_len = (uint32_t)(sizeof(q) - sizeof(q.address) + native.len),
		          .nlmsg_type = RTM_GETROUTE },
		.body = { .rtm_family = address_is_v4(address) ? AF_INET : AF_INET6,
		          .rtm_dst_len = (uint8_t)(native.len * 8) },
		.attribute = { .rta_len = (uint16_t)RTA_LENGTH(native.len), .rta_type = RTA_DST },
	};
	struct rtmsg route;

	memcpy(q.address, native.p, native.len);
	return ask(n, n->route, &q.head, &route, sizeof(route)) == RTM_NEWROUTE &&
	       (route.rtm_type == RTN_LOCAL || route.rtm_type == RTN_BROADCAST ||
	        route.rtm_type == RTN_MULTICAST || route.rtm_type == RTN_ANYCAST);
}
