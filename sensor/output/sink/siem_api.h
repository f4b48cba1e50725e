/* The interface that each SIEM's HTTP API implements, and the request helpers that they share. */
#ifndef STRAYFLOW_OUTPUT_SINK_SIEM_API_H
#define STRAYFLOW_OUTPUT_SINK_SIEM_API_H

#include "base/json.h"
#include "output/sink/http.h"
#include "output/sink/siem_record.h"

#define SIEM_MAX_BATCH 512

enum siem_parameter {
	SIEM_TOKEN_FILE,
	SIEM_TOKEN_ENV,
	SIEM_CA,
	SIEM_CERT,
	SIEM_KEY,
	SIEM_INDEX,
	SIEM_SOURCE,
	SIEM_SOURCETYPE,
	SIEM_PIPELINE,
	SIEM_USER,
	SIEM_PARAMETERS
};

struct siem_url {
	const struct siem_kind *kind;
	const char *base; /* https://HOST:PORT[/PREFIX] */
	const char *name;
	const char *values[SIEM_PARAMETERS]; /* NULL if not given */
};

struct siem {
	struct siem_url url;
	struct arena arena;
	struct http *http;
	int stop_fd;
	struct buffer token, authorization; /* the second is a whole header line */
	bool reread_token;
	char channel[80]; /* Splunk's header */

	size_t max_bytes;  /* of a request; lowered when the server finds one too large */
	size_t next_count; /* caps only the next request, unless 0 */
	struct buffer address, body, quoted;
	struct http_answer answer;
	struct json_parser parser;
	const struct json_node *json; /* the answer, or NULL if it is no JSON */
};

struct siem_kind {
	uint16_t port;
	unsigned parameters;      /* bits of enum siem_parameter, beside token and TLS */
	const char *token_scheme; /* in the Authorization header */
	bool needs_token, needs_json;
	void (*add)(struct siem *s, const struct siem_record *record); /* to the body */
	/* Sends the body, and sets outcomes. -EMSGSIZE if it is too large. 0 with records that
	 * still wait has them sent again at once. */
	int (*send)(struct siem *s, struct siem_record *const *records, size_t count,
	            struct error *error);
};

/* Posts `body` to `address`, and fills `answer` and `json`. `header` may be NULL. */
int siem_post(struct siem *s, const char *content_type, const char *header, struct error *error);
/* The server's words, short and without the token. Borrowed until the next call. */
struct bytes siem_quote(struct siem *s, struct bytes text);
/* Whether an HTTP status is a temporary failure. */
bool siem_status_is_temporary(long status);
/* The failure that the answer's status stands for. */
int siem_failure(struct siem *s, struct bytes why, struct error *error);

#endif
