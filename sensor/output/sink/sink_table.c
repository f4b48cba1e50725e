#include "output/sink/sink_table.h"

#include "base/url.h"
#include "output/sink/sink_file.h"
#include "output/sink/sink_redis.h"
#include "output/sink/sink_syslog.h"

static const struct sink_type {
	const char *scheme;
	const struct sink_ops *ops;
} sink_types[] = {
	{ "redis", &redis_sink_ops },       { "rediss", &redis_sink_ops },
	{ "redis+unix", &redis_sink_ops },  { "syslog", &syslog_sink_ops },
	{ "syslog+udp", &syslog_sink_ops }, { "syslog+tcp", &syslog_sink_ops },
	{ "syslog+tls", &syslog_sink_ops },
};

#define CHOICES "use -, a file's path, redis://HOST[:PORT][?list=KEY] or syslog+tcp://HOST[:PORT]"

static bool is_host_and_port(struct bytes destination)
{
	struct bytes host, port;
	uint64_t number;

	url_split_endpoint(destination, &host, &port);
	return bytes_find(destination, '/') == destination.len &&
	       bytes_to_number(port, UINT16_MAX, &number);
}

/* [USER]:PASSWORD@HOST, which must become neither a file's name nor part of a message. */
static bool has_login(const char *destination)
{
	const char *sign = strrchr(destination, '@');
	size_t first = strcspn(destination, ":/");

	return sign && destination[first] == ':' && destination + first < sign;
}

/* NULL if no row has its scheme. A colon is enough, so that "redis:/host" names no file. */
static const struct sink_ops *ops_of(const char *destination)
{
	struct bytes scheme = bytes_make(destination, strcspn(destination, ":"));

	for (size_t i = 0; destination[scheme.len] && i < COUNT_OF(sink_types); i++)
		if (bytes_equal_nocase(scheme, bytes_of(sink_types[i].scheme)))
			return sink_types[i].ops;
	return NULL;
}

bool sink_is_file(const char *destination)
{
	return *destination && !ops_of(destination) && !strstr(destination, "://") &&
	       !has_login(destination) && !is_host_and_port(bytes_of(destination));
}

int sink_open(struct sink **out, const struct sink_options *options, struct error *error)
{
	const char *destination = options->destination;
	const struct sink_ops *ops = ops_of(destination);

	if (!*destination)
		return error_set(error, -EINVAL, "an output is empty; " CHOICES);
	if (ops)
		return ops->open(out, options, error);
	if (strstr(destination, "://"))
		return error_set(error, -EINVAL,
		                 "unknown kind of output '%.*s://'; " CHOICES
		                 ". Splunk, Elasticsearch and OpenSearch are fed from Redis, by "
		                 "'strayflow forward'",
		                 BYTES_ARG(url_scheme(bytes_of(destination))));
	if (has_login(destination))
		return error_set(error, -EINVAL,
		                 "an output looks like USER:PASSWORD@HOST; for a Redis server put "
		                 "redis:// before it, and for a file ./");
	if (is_host_and_port(bytes_of(destination)))
		return error_set(error, -EINVAL,
		                 "for a Redis server write redis://%s, and for a file ./%s",
		                 destination, destination);
	return file_sink_ops.open(out, options, error);
}
