
#include "output/sink/sink_syslog.h"

#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "base/transport.h"
#include "output/sink/syslog_message.h"
#include "output/sink/syslog_url.h"

#define TIMEOUT (4 * SECOND)
/* A receiver refuses a client's certificate only after a TLS 1.3 handshake has ended. */
#define TLS_VERDICT_MS 500
#define TLS_VERDICT_STEP_MS 10

enum {
	SHORTENED,
	REPLACED,
	REFUSED,
};

static const struct counter_def counter_defs[] = {
	[SHORTENED] = { "syslog_shortened", COUNTER_LOSS,
	                "records shortened to fit a syslog output's max_size" },
	[REPLACED] = { "syslog_too_large", COUNTER_LOSS,
	               "records too large for a syslog output's max_size, even when shortened" },
	[REFUSED] = { "syslog_refused", COUNTER_LOSS,
	              "refusals of syslog datagrams that had counted as delivered" },
};

struct syslog_sink {
	struct sink sink;
	struct arena arena;
	struct syslog_url url;
	struct transport_tls *tls;
	struct transport_limits limits;
	struct transport_link *link; /* NULL while not connected */
	int datagram_fd;             /* or -1 */
	unsigned turn;               /* which of a name's addresses gets the datagrams */
	char host[HOST_NAME_MAX + 1];
	struct syslog_writer writer;
	struct buffer message, frames;
	uint64_t shortened, replaced; /* in this batch */
	struct counter *counters;
};

static void disconnect(struct syslog_sink *s)
{
	transport_close(s->link);
	s->link = NULL;
	if (s->datagram_fd >= 0)
		close(s->datagram_fd);
	s->datagram_fd = -1;
}

static void syslog_sink_close(struct sink *sink)
{
	struct syslog_sink *s = CONTAINER_OF(sink, struct syslog_sink, sink);

	disconnect(s);
	transport_tls_close(s->tls);
	syslog_writer_free(&s->writer);
	buffer_free(&s->message);
	buffer_free(&s->frames);
	arena_free(&s->arena);
	free(s);
}

static int syslog_sink_open(struct sink **out, const struct sink_options *options,
                            struct error *error)
{
	struct syslog_sink *s = calloc(1, sizeof(*s));

	if (!s)
		return error_no_memory(error);
	s->datagram_fd = -1;
	s->limits = (struct transport_limits){ TIMEOUT, options->cancel_fd };
	s->counters = counters_register(options->counters, counter_defs, COUNT_OF(counter_defs));
	int err = s->counters ? syslog_url_parse(&s->url, &s->arena, options->destination, error)
	                      : error_no_memory(error);
	if (!err && s->url.transport == SYSLOG_TLS)
		err = transport_tls_open(&s->tls, &s->url.tls, error);
	if (err) {
		syslog_sink_close(&s->sink);
		return err;
	}
	gethostname(s->host, sizeof(s->host) - 1);
	s->writer = (struct syslog_writer){ .facility = s->url.facility,
		                            .max_size = s->url.max_size,
		                            .host = s->host };
	s->sink = (struct sink){ .ops = &syslog_sink_ops, .name = s->url.name, .terminal_fd = -1 };
	*out = &s->sink;
	return 0;
}

static struct bytes message_for(struct syslog_sink *s, struct bytes record)
{
	buffer_clear(&s->message);
	enum syslog_fit fit = syslog_message_add(&s->writer, record, &s->message);

	s->shortened += fit == SYSLOG_SHORTENED;
	s->replaced += fit == SYSLOG_REPLACED;
	return buffer_bytes(&s->message);
}

/* A syslog receiver never sends, so a readable socket is closed, or speaks another protocol. */
static int check_silent(struct syslog_sink *s, struct error *error)
{
	char byte;
	size_t got;

	if (!transport_readable(s->link))
		return 0;
	int err = transport_read(s->link, &byte, 1, &got);
	if (!err)
		return error_set(
			error, -EPROTO,
			"the server answered, as no syslog receiver does; is that its port?");
	return error_set(error, err, "the receiver hung up: %s%s", transport_failure(s->link, err),
	                 s->tls ? "; does it accept this client's certificate?" : "");
}

static int connect_stream(struct syslog_sink *s, struct error *error)
{
	const struct transport_peer peer = { .host = s->url.host,
		                             .port = s->url.port,
		                             .tls = s->tls };
	struct pollfd cancel = { .fd = s->limits.cancel_fd, .events = POLLIN };
	int err = transport_connect(&s->link, &peer, s->limits, error);

	for (int ms = 0; !err && s->tls && ms < TLS_VERDICT_MS; ms += TLS_VERDICT_STEP_MS)
		err = poll(&cancel, 1, TLS_VERDICT_STEP_MS) > 0
		              ? error_set(error, -ECANCELED, "%s", strerror(ECANCELED))
		              : check_silent(s, error);
	return err;
}

static int send_frames(struct syslog_sink *s, const struct bytes *records, size_t count,
                       struct error *error)
{
	if (s->link && transport_readable(s->link))
		disconnect(s);
	int err = s->link ? 0 : connect_stream(s, error);
	if (err || !count)
		return err;
	buffer_clear(&s->frames);
	for (size_t i = 0; i < count; i++) {
		struct bytes message = message_for(s, records[i]);

		if (!s->url.newline_framing)
			buffer_printf(&s->frames, "%zu ", message.len);
		buffer_add(&s->frames, message);
		if (s->url.newline_framing) /* no message holds a newline */
			buffer_add_byte(&s->frames, '\n');
		if (s->message.failed || s->frames.failed)
			return error_no_memory(error);
	}
	err = transport_write(s->link, buffer_bytes(&s->frames));
	if (!err)
		err = transport_drain(s->link);
	if (err)
		return error_set(error, err, "cannot send: %s", transport_failure(s->link, err));
	return check_silent(s, error);
}

/* The socket is connected, because only then does the kernel report a closed port. */
static int connect_datagram(struct syslog_sink *s, struct error *error)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *peers;
	char service[sizeof("65535")];

	snprintf(service, sizeof(service), "%u", s->url.port);
	int cause = getaddrinfo(s->url.host, service, &hints, &peers);
	if (cause)
		return error_set(error, -EHOSTUNREACH, "cannot look up the host: %s",
		                 gai_strerror(cause));
	const struct addrinfo *peer = peers;
	for (unsigned i = 0; i < s->turn && peer->ai_next; i++)
		peer = peer->ai_next;
	s->turn = peer->ai_next ? s->turn + 1 : 0;
	s->datagram_fd = socket(peer->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	int err = s->datagram_fd < 0 || connect(s->datagram_fd, peer->ai_addr, peer->ai_addrlen)
	                  ? -errno
	                  : 0;
	freeaddrinfo(peers);
	return err ? error_set(error, err, "cannot connect: %s", strerror(-err)) : 0;
}

static int send_datagram(const struct syslog_sink *s, struct bytes message)
{
	struct pollfd fds[] = { { .fd = s->datagram_fd, .events = POLLOUT },
		                { .fd = s->limits.cancel_fd, .events = POLLIN } };

	while (send(s->datagram_fd, message.p, message.len, 0) < 0) {
		if (errno != EAGAIN && errno != EINTR)
			return -errno;
		if (!poll(fds, COUNT_OF(fds), (int)(s->limits.timeout / MILLISECOND)))
			return -ETIMEDOUT;
		if (fds[1].revents)
			return -ECANCELED;
	}
	return 0;
}

/* Returns the error that ICMP has reported for earlier datagrams, if any. */
static int take_refusal(const struct syslog_sink *s)
{
	int cause = 0;

	getsockopt(s->datagram_fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof(cause) });
	return -cause;
}

static int send_datagrams(struct syslog_sink *s, const struct bytes *records, size_t count,
                          struct error *error)
{
	int err = s->datagram_fd < 0 ? connect_datagram(s, error) : 0;

	if (err)
		return err;
	err = take_refusal(s);
	counter_add(&s->counters[REFUSED], err != 0);
	for (size_t i = 0; !err && i < count; i++) {
		struct bytes message = message_for(s, records[i]);

		err = s->message.failed ? -ENOMEM : send_datagram(s, message);
	}
	if (!err)
		err = take_refusal(s);
	return err ? error_set(error, err, "cannot send: %s", strerror(-err)) : 0;
}

/* After a failure nobody knows how much of the batch arrived, so all of it is sent again. */
static int syslog_sink_send(struct sink *sink, const struct bytes *records, size_t count,
                            size_t *sent, struct error *error)
{
	struct syslog_sink *s = CONTAINER_OF(sink, struct syslog_sink, sink);

	s->shortened = s->replaced = 0;
	int err = (s->url.transport == SYSLOG_UDP ? send_datagrams : send_frames)(s, records, count,
	                                                                          error);
	*sent = err ? 0 : count;
	if (err) {
		disconnect(s);
		return err == -EPROTO ? err : -EAGAIN;
	}
	counter_add(&s->counters[SHORTENED], s->shortened);
	counter_add(&s->counters[REPLACED], s->replaced);
	return 0;
}

const struct sink_ops syslog_sink_ops = {
	.open = syslog_sink_open,
	.send = syslog_sink_send,
	.close = syslog_sink_close,
};
