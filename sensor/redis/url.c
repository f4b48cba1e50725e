#include "redis/url.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/timestamp.h"
#include "base/url.h"

#define MAX_SECRET 4096
#define MIN_LEASE SECOND
#define MAX_LEASE (3600 * SECOND)

/* No message quotes the URL: a password with an unescaped '/' or '?' ends up in any part of it. */
#define bad_url(error, why, ...)                                                                   \
	error_set(error, -EINVAL,                                                                  \
	          "bad Redis URL: " why "; write "                                                 \
	          "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB][?list=KEY], with %%XX for special "  \
	          "characters",                                                                    \
	          ##__VA_ARGS__)

/* The first three are those of enum redis_structure. Each secret precedes its _FILE and _ENV. */
enum parameter {
	LIST,
	STREAM,
	CHANNEL,
	DB,
	USER,
	USER_FILE,
	USER_ENV,
	PASSWORD,
	PASSWORD_FILE,
	PASSWORD_ENV,
	SENTINEL,
	SENTINEL_USER,
	SENTINEL_PASSWORD,
	SENTINEL_PASSWORD_FILE,
	SENTINEL_PASSWORD_ENV,
	CA,
	CERT,
	KEY,
	SERVER_NAME,
	REPLICAS,
	MAXLEN,
	SHARDS,
	SHARD_BY,
	GROUP,
	CONSUMER,
	LEASE,
	PARAMETER_COUNT,
	NEEDS_NOTHING = PARAMETER_COUNT,
	NEEDS_TLS
};

static const struct {
	const char *name;
	enum parameter needs;
} parameters[PARAMETER_COUNT] = {
	[LIST] = { "list", NEEDS_NOTHING },
	[STREAM] = { "stream", NEEDS_NOTHING },
	[CHANNEL] = { "channel", NEEDS_NOTHING },
	[DB] = { "db", NEEDS_NOTHING },
	[USER] = { "user", NEEDS_NOTHING },
	[USER_FILE] = { "user_file", NEEDS_NOTHING },
	[USER_ENV] = { "user_env", NEEDS_NOTHING },
	[PASSWORD] = { "password", NEEDS_NOTHING },
	[PASSWORD_FILE] = { "password_file", NEEDS_NOTHING },
	[PASSWORD_ENV] = { "password_env", NEEDS_NOTHING },
	[SENTINEL] = { "sentinel", NEEDS_NOTHING },
	[SENTINEL_USER] = { "sentinel_user", SENTINEL },
	[SENTINEL_PASSWORD] = { "sentinel_password", SENTINEL },
	[SENTINEL_PASSWORD_FILE] = { "sentinel_password_file", SENTINEL },
	[SENTINEL_PASSWORD_ENV] = { "sentinel_password_env", SENTINEL },
	[CA] = { "ca", NEEDS_TLS },
	[CERT] = { "cert", NEEDS_TLS },
	[KEY] = { "key", NEEDS_TLS },
	[SERVER_NAME] = { "server_name", NEEDS_TLS },
	[REPLICAS] = { "replicas", NEEDS_NOTHING },
	[MAXLEN] = { "maxlen", STREAM },
	[SHARDS] = { "shards", STREAM },
	[SHARD_BY] = { "shard_by", SHARDS },
	[GROUP] = { "group", STREAM },
	[CONSUMER] = { "consumer", STREAM },
	[LEASE] = { "lease", GROUP },
};

struct query {
	struct bytes values[PARAMETER_COUNT]; /* empty if not given */
	struct arena *arena;
	struct error *error;
};

const char *redis_structure_name(enum redis_structure structure)
{
	return parameters[structure].name;
}

static int unescape(struct bytes *out, struct arena *arena, struct bytes text, struct error *error)
{
	if (url_has_stray_percent(text))
		return bad_url(error, "a %% is not followed by two hexadecimal digits");
	*out = url_decode_copy(arena, text);
	return out->p ? 0 : error_no_memory(error);
}

static int unknown_parameter(struct error *error, size_t position)
{
	struct buffer names = { 0 };

	for (enum parameter p = 0; p < PARAMETER_COUNT; p++)
		buffer_printf(&names, "%s%s", p ? ", " : "", parameters[p].name);
	int err = bad_url(error, "parameter %zu is none of %s", position, buffer_text(&names));
	buffer_free(&names);
	return err;
}

static int split(struct query *q, struct bytes text)
{
	struct bytes name, value;

	for (size_t position = 1; url_next_parameter(&text, &name, &value); position++) {
		enum parameter p = 0;

		while (p < PARAMETER_COUNT && !bytes_equal(name, bytes_of(parameters[p].name)))
			p++;
		if (p == PARAMETER_COUNT)
			return unknown_parameter(q->error, position);
		if (q->values[p].len || !value.len)
			return bad_url(q->error, "%s= is %s", parameters[p].name,
			               value.len ? "given twice" : "empty");
		int err = unescape(&q->values[p], q->arena, value, q->error);
		if (err)
			return err;
	}
	return 0;
}

static int check_needs(const struct query *q, bool tls)
{
	for (enum parameter p = 0; p < PARAMETER_COUNT; p++) {
		enum parameter needs = parameters[p].needs;

		if (!q->values[p].len)
			continue;
		if (needs == NEEDS_TLS && !tls)
			return bad_url(q->error, "%s= needs rediss://", parameters[p].name);
		if (needs < PARAMETER_COUNT && !q->values[needs].len)
			return bad_url(q->error, "%s= needs %s=", parameters[p].name,
			               parameters[needs].name);
	}
	return 0;
}

static const char *text_of(const struct query *q, enum parameter p)
{
	return (const char *)q->values[p].p;
}

static int take_number(const struct query *q, enum parameter p, uint32_t min, uint32_t max,
                       uint32_t *out)
{
	uint64_t number;

	if (!q->values[p].len)
		return 0;
	if (!bytes_to_number(q->values[p], max, &number) || number < min)
		return bad_url(q->error, "%s= is not a number from %u to %u", parameters[p].name,
		               min, max);
	*out = (uint32_t)number;
	return 0;
}

/* The file's first line. */
static int read_secret(const struct query *q, const char *path, struct bytes *out)
{
	struct buffer file = { 0 };
	int err = file_read(path, MAX_SECRET, &file, q->error) ? -EIO : 0;
	struct bytes rest = buffer_bytes(&file), line = bytes_split(&rest, '\n');

	line.len -= bytes_ends(line, BYTES("\r"));
	if (!err && !line.len)
		err = error_set(q->error, -EIO, "%s: its first line is empty", path);
	if (!err && !(*out = arena_copy(q->arena, line)).p)
		err = error_no_memory(q->error);
	if (file.p)
		explicit_bzero(file.p, file.len);
	buffer_free(&file);
	return err;
}

/* `out` may already hold what stands before the URL's @. */
static int take_secret(const struct query *q, enum parameter p, struct bytes *out)
{
	const char *path = text_of(q, p + 1), *variable = text_of(q, p + 2);

	if (!!out->len + !!q->values[p].len + !!path + !!variable > 1)
		return bad_url(q->error, "it gives the %s in two ways", parameters[p].name);
	if (path)
		return read_secret(q, path, out);
	if (q->values[p].len)
		*out = q->values[p];
	if (!variable)
		return 0;
	struct bytes value = bytes_of(getenv(variable));
	/* Its name is not quoted: a shell may have put the value in its place. */
	if (!value.len)
		return error_set(q->error, -EINVAL,
		                 "the environment variable that %s= names is not set, or empty",
		                 parameters[p + 2].name);
	*out = arena_copy(q->arena, value);
	return out->p ? 0 : error_no_memory(q->error);
}

static int take_structure(const struct query *q, struct redis_url *url)
{
	for (enum parameter p = LIST; p <= CHANNEL; p++) {
		if (!q->values[p].len)
			continue;
		if (url->key.len)
			return bad_url(q->error,
			               "it takes just one of list=, stream= and channel=");
		url->structure = (enum redis_structure)p;
		url->key = q->values[p];
	}
	if (!url->key.len)
		url->key = BYTES(REDIS_DEFAULT_KEY);
	if (url->structure == REDIS_CHANNEL && q->values[REPLICAS].len)
		return bad_url(q->error, "replicas= needs a list or a stream");
	return 0;
}

static int take_numbers(const struct query *q, struct redis_url *url)
{
	int err;

	if (q->values[DB].len && url->database)
		return bad_url(q->error, "it gives the database in two ways");
	if ((err = take_number(q, DB, 0, INT32_MAX, &url->database)) ||
	    (err = take_number(q, MAXLEN, 1, UINT32_MAX, &url->max_length)) ||
	    (err = take_number(q, REPLICAS, 0, REDIS_MAX_SERVERS, &url->replicas)) ||
	    (err = take_number(q, SHARDS, 1, REDIS_MAX_SHARDS, &url->shards)))
		return err;
	if (q->values[LEASE].len && (!timestamp_parse_duration(q->values[LEASE], &url->lease) ||
	                             url->lease < MIN_LEASE || url->lease > MAX_LEASE))
		return bad_url(q->error, "lease= is not a duration from 1s to 1h");
	return 0;
}

/* `url` already holds what stands before the query. With `tls`, this sets url->tls. */
static int parse_query(struct redis_url *url, struct arena *arena, struct bytes query, bool tls,
                       struct error *error)
{
	struct query q = { .arena = arena, .error = error };
	int err;

	if ((err = split(&q, query)) || (err = check_needs(&q, tls)) ||
	    (err = take_structure(&q, url)) || (err = take_numbers(&q, url)) ||
	    (err = take_secret(&q, USER, &url->user)) ||
	    (err = take_secret(&q, PASSWORD, &url->password)) ||
	    (err = take_secret(&q, SENTINEL_PASSWORD, &url->sentinel_password)))
		return err;
	url->sentinel = q.values[SENTINEL];
	url->sentinel_user = q.values[SENTINEL_USER];
	url->shard_by = q.values[SHARD_BY];
	url->group = q.values[GROUP];
	url->consumer = q.values[CONSUMER];
	const struct transport_tls_options files = { .ca_file = text_of(&q, CA),
		                                     .cert_file = text_of(&q, CERT),
		                                     .key_file = text_of(&q, KEY),
		                                     .server_name = text_of(&q, SERVER_NAME) };
	return tls ? transport_tls_open(&url->tls, &files, error) : 0;
}

enum scheme {
	PLAIN,
	TLS,
	UNIX,
	NO_SCHEME
};

static const char *const schemes[] = { "redis://", "rediss://", "redis+unix://" };

static enum scheme scheme_of(const char *text)
{
	enum scheme s = PLAIN;

	while (s < NO_SCHEME && !bytes_starts_nocase(bytes_of(text), bytes_of(schemes[s])))
		s++;
	return s;
}

bool redis_url_is(const char *text)
{
	return scheme_of(text) != NO_SCHEME;
}

/* A lone word before the @ is the password, as redis-cli reads it. */
static int parse_login(struct redis_url *url, struct arena *arena, struct bytes login,
                       struct error *error)
{
	if (bytes_find(login, ':') < login.len) {
		int err = unescape(&url->user, arena, bytes_split(&login, ':'), error);
		if (err)
			return err;
	}
	return unescape(&url->password, arena, login, error);
}

/* With no port, leaves it 0. */
static int parse_server(struct transport_peer *peer, struct arena *arena, struct bytes server,
                        struct error *error)
{
	struct bytes host;
	const char *problem = url_split_server(server, &host, &peer->port);

	if (problem)
		return bad_url(error, "%s", problem);
	peer->host = arena_text(arena, host);
	return peer->host ? 0 : error_no_memory(error);
}

static int parse_servers(struct redis_url *url, struct arena *arena, struct bytes servers,
                         struct bytes path, struct error *error)
{
	uint64_t database = 0;
	int err;

	do {
		if (url->server_count == REDIS_MAX_SERVERS)
			return bad_url(error, "it names over %d hosts", REDIS_MAX_SERVERS);
		err = parse_server(&url->servers[url->server_count++], arena,
		                   bytes_split(&servers, ','), error);
	} while (!err && servers.len);
	if (!err && path.len > 1 && !bytes_to_number(bytes_after(path, 1), INT32_MAX, &database))
		return bad_url(error, "the database is not a number");
	url->database = (uint32_t)database;
	return err;
}

static int parse_socket(struct redis_url *url, struct arena *arena, struct bytes host,
                        struct bytes path, struct error *error)
{
	if (host.len || path.len < 2)
		return bad_url(error, "a socket is named as in redis+unix:///run/redis.sock");
	int err = unescape(&path, arena, path, error);
	url->servers[url->server_count++].socket_path = (const char *)path.p;
	return err;
}

static int set_name(struct redis_url *url, struct arena *arena, enum scheme scheme,
                    struct error *error)
{
	struct buffer name = { 0 };

	buffer_add_text(&name, schemes[scheme]);
	for (size_t i = 0; i < url->server_count; i++) {
		const struct transport_peer *s = &url->servers[i];

		if (i)
			buffer_add_byte(&name, ',');
		if (s->host)
			url_add_server(&name, bytes_of(s->host), s->port);
		else
			buffer_add_text(&name, s->socket_path);
	}
	if (url->database && scheme != UNIX)
		buffer_printf(&name, "/%u", url->database);
	buffer_printf(&name, "?%s=%.*s", redis_structure_name(url->structure), BYTES_ARG(url->key));
	if (url->database && scheme == UNIX)
		buffer_printf(&name, "&db=%u", url->database);
	if (url->shards)
		buffer_printf(&name, "&shards=%u", url->shards);
	if (url->sentinel.len)
		buffer_printf(&name, "&sentinel=%.*s", BYTES_ARG(url->sentinel));
	url->name = name.failed ? NULL : arena_text(arena, buffer_bytes(&name));
	buffer_free(&name);
	return url->name ? 0 : error_no_memory(error);
}

/* In a Cluster, the braces keep a shard and the keys named after it on one node. */
static int name_streams(struct redis_url *url, struct arena *arena, struct error *error)
{
	struct bytes *streams = arena_array(arena, url->shards + 1, sizeof(*streams));
	struct buffer name = { 0 };

	if (!streams)
		return error_no_memory(error);
	streams[0] = url->key;
	for (uint32_t i = 0; i < url->shards && !name.failed; i++) {
		buffer_clear(&name);
		buffer_add(&name, url->key);
		buffer_printf(&name, ":{%u}", i);
		streams[i] = arena_copy(arena, buffer_bytes(&name));
		name.failed |= !streams[i].p;
	}
	int err = name.failed ? error_no_memory(error) : 0;
	buffer_free(&name);
	url->streams = streams;
	return err;
}

int redis_url_parse(struct redis_url *out, struct arena *arena, const char *text,
                    struct error *error)
{
	enum scheme scheme = scheme_of(text);
	struct redis_url url = { 0 };

	if (scheme == NO_SCHEME)
		return bad_url(error,
		               "it starts with none of redis://, rediss:// and redis+unix://");
	if (!(url.first_server = arena_alloc(arena, sizeof(*url.first_server))))
		return error_no_memory(error);
	*url.first_server = 0;
	struct url parts = url_parse(bytes_of(text));
	int err = parts.has_login ? parse_login(&url, arena, parts.login, error) : 0;

	if (!err)
		err = (scheme == UNIX ? parse_socket : parse_servers)(&url, arena, parts.server,
		                                                      parts.path, error);
	if (err || (err = parse_query(&url, arena, parts.query, scheme == TLS, error)))
		return err;
	for (struct transport_peer *s = url.servers; s < url.servers + url.server_count; s++) {
		s->tls = url.tls;
		if (!s->port)
			s->port = url.sentinel.len ? REDIS_SENTINEL_PORT : REDIS_DEFAULT_PORT;
	}
	if ((err = name_streams(&url, arena, error)) ||
	    (err = set_name(&url, arena, scheme, error)))
		redis_url_close(&url);
	else
		*out = url;
	return err;
}

void redis_url_close(struct redis_url *url)
{
	transport_tls_close(url->tls);
	url->tls = NULL;
	url->server_count = 0;
}
