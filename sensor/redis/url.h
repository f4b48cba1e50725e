/*
 * redis://[[USER]:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/DATABASE][?NAME=VALUE&...]
 * rediss://...                                 the same over TLS
 * redis+unix://[[USER]:PASSWORD@]/PATH[?...]   a Unix socket
 */
#ifndef STRAYFLOW_REDIS_URL_H
#define STRAYFLOW_REDIS_URL_H

#include "base/arena.h"
#include "base/transport.h"

#define REDIS_DEFAULT_PORT 6379
#define REDIS_SENTINEL_PORT 26379
#define REDIS_DEFAULT_KEY "strayflow:alerts"
#define REDIS_STREAM_FIELD "event"
#define REDIS_MAX_SERVERS 16
#define REDIS_MAX_SHARDS 256

enum redis_structure {
	REDIS_LIST,
	REDIS_STREAM,
	REDIS_CHANNEL
};

/* What a URL does not give is 0, NULL or empty. Each text is followed by a NUL. */
struct redis_url {
	struct transport_peer servers[REDIS_MAX_SERVERS]; /* the first that answers is used */
	size_t server_count;
	/* The client's own: where its next connection starts. It moves past one that failed. */
	size_t *first_server;
	struct transport_tls *tls;
	struct bytes user, password;
	uint32_t database;
	struct bytes sentinel; /* the master's name: the servers are then its Sentinels */
	struct bytes sentinel_user, sentinel_password;

	enum redis_structure structure;
	struct bytes key;
	uint32_t shards;
	const struct bytes *streams; /* one a shard; with no shards, just the key */

	/* For writers. */
	uint32_t max_length, replicas;
	struct bytes shard_by;

	/* For readers. */
	struct bytes group, consumer;
	int64_t lease;

	const char *name; /* for messages: where the records are, without user and password */
};

/* "list", "stream" or "channel". */
const char *redis_structure_name(enum redis_structure structure);

/* Whether the text has one of the three schemes. */
bool redis_url_is(const char *text);

/*
 * Also reads the files and variables that the URL names. The text lives in the arena. Wrong usage
 * is -EINVAL, and no message holds a password. After success, call redis_url_close().
 */
int redis_url_parse(struct redis_url *out, struct arena *arena, const char *text,
                    struct error *error);
void redis_url_close(struct redis_url *url); /* accepts one of all zeroes */

#endif
