/* syslog+udp|tcp|tls://HOST[:PORT][?facility=&max_size=&framing=&ca=&cert=&key=&server_name=] */
#ifndef STRAYFLOW_OUTPUT_SINK_SYSLOG_URL_H
#define STRAYFLOW_OUTPUT_SINK_SYSLOG_URL_H

#include "base/arena.h"
#include "base/transport_tls.h"

enum syslog_transport {
	SYSLOG_UDP,
	SYSLOG_TCP,
	SYSLOG_TLS,
};

struct syslog_url {
	enum syslog_transport transport;
	const char *host;
	uint16_t port;
	unsigned facility;
	size_t max_size; /* of a message, with its header */
	bool newline_framing;
	struct transport_tls_options tls;
	const char *name; /* for messages: scheme, host and port */
};

/* The text lives in the arena. -EINVAL, with a message that repeats no value. */
int syslog_url_parse(struct syslog_url *out, struct arena *arena, const char *text,
                     struct error *error);

#endif
