#include "output/sink/syslog_url.h"

#include "base/url.h"

#define LOCAL0 16
#define MIN_SIZE 480      /* what every receiver must take (RFC 5424, 6.1) */
#define DEFAULT_SIZE 8096 /* what rsyslog takes, unless told otherwise, before it cuts */
#define MAX_DATAGRAM 65507
#define MAX_FRAME (16 << 20)

static const struct scheme {
	const char *prefix;
	uint16_t port;
	size_t max_size;
} schemes[] = {
	[SYSLOG_UDP] = { "syslog+udp://", 514, MAX_DATAGRAM },
	[SYSLOG_TCP] = { "syslog+tcp://", 514, MAX_FRAME },
	[SYSLOG_TLS] = { "syslog+tls://", 6514, MAX_FRAME },
};

#define refuse(url, error, format, ...)                                                            \
	error_set(error, -EINVAL, "%s: " format, (url)->name, __VA_ARGS__)

static int read_facility(struct syslog_url *url, struct bytes name, struct error *error)
{
	/* By number (RFC 5424, 6.2.1). The gaps belong to the kernel and to other services. */
	static const char *const names[] = {
		[1] = "user", [3] = "daemon", [4] = "auth", [10] = "authpriv", [LOCAL0] = "local0",
		"local1",     "local2",       "local3",     "local4",          "local5",
		"local6",     "local7",
	};

	for (unsigned i = 0; i < COUNT_OF(names); i++) {
		if (names[i] && bytes_equal(name, bytes_of(names[i]))) {
			url->facility = i;
			return 0;
		}
	}
	return refuse(url, error, "%s",
	              "facility is user, daemon, auth, authpriv, or local0 to local7");
}

static int read_size(struct syslog_url *url, struct bytes text, struct error *error)
{
	size_t most = schemes[url->transport].max_size;
	uint64_t size;

	if (!bytes_to_number(text, most, &size) || size < MIN_SIZE)
		return refuse(url, error, "max_size is a number of bytes from %d to %zu", MIN_SIZE,
		              most);
	url->max_size = (size_t)size;
	return 0;
}

static int read_framing(struct syslog_url *url, struct bytes name, struct error *error)
{
	if (url->transport == SYSLOG_UDP)
		return refuse(url, error, "%s", "framing is for TCP and TLS");
	url->newline_framing = bytes_equal(name, BYTES("newline"));
	return url->newline_framing || bytes_equal(name, BYTES("octets"))
	               ? 0
	               : refuse(url, error, "%s", "framing is octets or newline");
}

static const char **tls_member(struct transport_tls_options *tls, struct bytes name)
{
	if (bytes_equal(name, BYTES("ca")))
		return &tls->ca_file;
	if (bytes_equal(name, BYTES("cert")))
		return &tls->cert_file;
	if (bytes_equal(name, BYTES("key")))
		return &tls->key_file;
	return bytes_equal(name, BYTES("server_name")) ? &tls->server_name : NULL;
}

static int read_parameter(struct syslog_url *url, struct arena *arena, struct bytes name,
                          struct bytes value, struct error *error)
{
	const char **member = tls_member(&url->tls, name);

	if (bytes_equal(name, BYTES("facility")))
		return read_facility(url, value, error);
	if (bytes_equal(name, BYTES("max_size")))
		return read_size(url, value, error);
	if (bytes_equal(name, BYTES("framing")))
		return read_framing(url, value, error);
	if (!member)
		return refuse(url, error,
		              "unknown parameter '%.*s'; there are facility, max_size, framing, "
		              "and for TLS ca, cert, key and server_name",
		              BYTES_ARG(name));
	if (url->transport != SYSLOG_TLS)
		return refuse(url, error, "%.*s needs syslog+tls://", BYTES_ARG(name));
	if (!value.len)
		return refuse(url, error, "%.*s has no value", BYTES_ARG(name));
	*member = (const char *)url_decode_copy(arena, value).p;
	return *member ? 0 : error_no_memory(error);
}

static int read_server(struct syslog_url *url, struct arena *arena, const struct url *parts,
                       struct error *error)
{
	struct bytes host;
	struct buffer name = { 0 };

	if (url_split_server(parts->server, &host, &url->port) || parts->path.len > 1)
		return refuse(
			url, error, "%s",
			"expected HOST, HOST:PORT or [IPV6]:PORT, with a port from 1 to 65535");
	if (!url->port)
		url->port = schemes[url->transport].port;
	buffer_add_text(&name, url->name);
	url_add_server(&name, host, url->port);
	url->host = arena_text(arena, host);
	url->name = name.failed ? NULL : arena_text(arena, buffer_bytes(&name));
	buffer_free(&name);
	return url->host && url->name ? 0 : error_no_memory(error);
}

int syslog_url_parse(struct syslog_url *out, struct arena *arena, const char *text,
                     struct error *error)
{
	struct syslog_url url = { .facility = LOCAL0, .max_size = DEFAULT_SIZE };
	struct url parts = url_parse(bytes_of(text));
	struct bytes name, value;

	for (size_t i = 0; i < COUNT_OF(schemes); i++) {
		if (bytes_starts_nocase(bytes_of(text), bytes_of(schemes[i].prefix))) {
			url.transport = (enum syslog_transport)i;
			url.name = schemes[i].prefix;
		}
	}
	if (!url.name)
		return error_set(error, -EINVAL,
		                 "a syslog output is syslog+udp://HOST, syslog+tcp://HOST or "
		                 "syslog+tls://HOST");
	/* A password may hold a question mark, so an @ after one counts too. */
	if (strchr(text, '@'))
		return refuse(&url, error, "%s",
		              "syslog has no user or password; write an @ in a parameter as %40");
	int err = read_server(&url, arena, &parts, error);
	while (!err && url_next_parameter(&parts.query, &name, &value))
		err = read_parameter(&url, arena, name, value, error);
	if (!err)
		*out = url;
	return err;
}
