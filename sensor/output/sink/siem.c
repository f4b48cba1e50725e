#include "output/sink/siem_parts.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

#define DEFAULT_TOKEN_ENV "STRAYFLOW_TOKEN"
#define MAX_TOKEN 4096
#define FIRST_MAX_BYTES 1000000 /* small enough for the usual limits of proxies and collectors */
#define MAX_REASON 200

static void add_basic_login(struct buffer *out, const char *user, struct bytes password)
{
	struct buffer login = { 0 };

	buffer_printf(&login, "%s:%.*s", user, BYTES_ARG(password));
	buffer_add_text(out, "Basic ");
	out->failed |= login.failed;
	if (buffer_reserve(out, 2 * login.len + 8))
		out->len += (size_t)EVP_EncodeBlock(out->p + out->len, login.p, (int)login.len);
	buffer_free(&login);
}

static int read_token(struct siem *s, struct error *error)
{
	const char *const *values = s->url.values;
	const char *file = values[SIEM_TOKEN_FILE];
	const char *variable = values[SIEM_TOKEN_ENV] ? values[SIEM_TOKEN_ENV] : DEFAULT_TOKEN_ENV;

	buffer_clear(&s->token);
	if (!file)
		buffer_add_text(&s->token, getenv(variable));
	else if (file_read(file, MAX_TOKEN, &s->token, error))
		return -EIO;
	struct bytes token = bytes_trim(buffer_bytes(&s->token));

	for (size_t i = 0; i < token.len; i++)
		if (token.p[i] < ' ')
			return error_set(error, -EIO, "%s: a token must be one line",
			                 file ? file : variable);
	if (!token.len && file)
		return error_set(error, -EIO, "%s: it holds no token", file);
	if (!token.len && (s->url.kind->needs_token || values[SIEM_USER] || values[SIEM_TOKEN_ENV]))
		return error_set(error, -EINVAL,
		                 "%s needs its secret: set $%s, or add token_file=PATH",
		                 s->url.name, variable);
	buffer_clear(&s->authorization);
	buffer_add_text(&s->authorization, "Authorization: "); /* with no value, none is sent */
	if (values[SIEM_USER])
		add_basic_login(&s->authorization, values[SIEM_USER], token);
	else if (token.len)
		buffer_printf(&s->authorization, "%s %.*s", s->url.kind->token_scheme,
		              BYTES_ARG(token));
	return s->token.failed || s->authorization.failed ? error_no_memory(error) : 0;
}

/* libcurl opens them only for the first request, which may be days away. */
static int check_tls_files(const struct siem *s, struct error *error)
{
	static const enum siem_parameter files[] = { SIEM_CA, SIEM_CERT, SIEM_KEY };

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		const char *path = s->url.values[files[i]];

		if (path && eaccess(path, R_OK))
			return error_set(error, -EIO, "%s: %m", path);
	}
	return 0;
}

int siem_open(struct siem **out, const char *destination, int stop_fd, struct error *error)
{
	struct siem *s = calloc(1, sizeof(*s));

	if (!s)
		return error_no_memory(error);
	s->stop_fd = stop_fd;
	s->max_bytes = FIRST_MAX_BYTES;
	int err = siem_url_parse(&s->url, &s->arena, destination, error);
	const struct http_options options = { s->url.values[SIEM_CA], s->url.values[SIEM_CERT],
		                              s->url.values[SIEM_KEY], stop_fd };

	if (err || (err = check_tls_files(s, error)) || (err = read_token(s, error)) ||
	    (err = http_open(&s->http, &options, error))) {
		siem_close(s);
		return err;
	}
	*out = s;
	return 0;
}

void siem_close(struct siem *s)
{
	if (!s)
		return;
	http_close(s->http);
	json_parser_free(&s->parser);
	buffer_free(&s->token);
	buffer_free(&s->authorization);
	buffer_free(&s->address);
	buffer_free(&s->body);
	buffer_free(&s->quoted);
	arena_free(&s->arena);
	free(s);
}

const char *siem_name(const struct siem *s)
{
	return s->url.name;
}

bool siem_needs_json(const struct siem *s)
{
	return s->url.kind->needs_json;
}

bool siem_needs_ecs(const struct siem *s)
{
	return siem_needs_json(s) && !s->url.values[SIEM_INDEX];
}

/* A server or a proxy may quote the request back. */
static void withhold(struct buffer *text, struct bytes secret)
{
	for (size_t at = 0; secret.len && at < text->len; at += secret.len) {
		at += bytes_search(bytes_after(buffer_bytes(text), at), secret);
		if (at < text->len)
			memset(text->p + at, '*', secret.len);
	}
}

struct bytes siem_quote(struct siem *s, struct bytes text)
{
	struct bytes header = buffer_bytes(&s->authorization);

	buffer_clear(&s->quoted);
	buffer_add(&s->quoted, text);
	withhold(&s->quoted, bytes_after(header, bytes_find_last(header, ' ') + 1));
	withhold(&s->quoted, bytes_trim(buffer_bytes(&s->token)));
	return bytes_first(bytes_trim(buffer_bytes(&s->quoted)), MAX_REASON);
}

int siem_post(struct siem *s, const char *content_type, const char *header, struct error *error)
{
	const char *headers[] = { buffer_text(&s->authorization), content_type, header, NULL };
	const char *address = buffer_text(&s->address);

	s->answer = (struct http_answer){ 0 };
	s->json = NULL;
	if (s->address.failed || s->body.failed || s->authorization.failed)
		return error_no_memory(error);
	int err = http_post(s->http, address, headers, buffer_bytes(&s->body), &s->answer, error);

	if (!err && json_parse(&s->parser, s->answer.body, &s->json))
		s->json = NULL;
	return err;
}

bool siem_status_passes(long status)
{
	return status == 408 || status == 429 || (status >= 500 && status != 501);
}

int siem_failure(struct siem *s, struct bytes why, struct error *error)
{
	long status = s->answer.status;
	int kind = status == 413 ? -EMSGSIZE : siem_status_passes(status) ? -EAGAIN : -EPERM;

	why = siem_quote(s, why.len ? why : s->answer.body);
	return error_set(error, kind, "HTTP %ld%s%s%.*s", status,
	                 status < 300 ? ", but not this API's answer" : "", why.len ? ": " : "",
	                 BYTES_ARG(why));
}

void siem_refuse(struct siem_record *record, const char *why)
{
	record->fate = SIEM_REFUSED;
	snprintf(record->reason, sizeof(record->reason), "%.*s", (int)sizeof(record->reason) - 1,
	         why);
}

/* Puts the first records that wait into the body, as many as suit one request. */
static size_t gather(struct siem *s, struct siem_record *records, size_t count,
                     struct siem_record **batch)
{
	size_t most = s->next_count ? s->next_count : SIEM_MAX_BATCH, taken = 0;

	s->next_count = 0;
	buffer_clear(&s->body);
	for (size_t i = 0; i < count && taken < most; i++) {
		size_t before = s->body.len;

		if (records[i].fate == SIEM_WAITING && s->url.kind->needs_json &&
		    !records[i].is_json)
			siem_refuse(&records[i], "it is no JSON object");
		if (records[i].fate != SIEM_WAITING)
			continue;
		s->url.kind->add(s, &records[i]);
		if (taken && s->body.len > s->max_bytes) {
			s->body.len = before;
			break;
		}
		batch[taken++] = &records[i];
	}
	return taken;
}

int siem_send(struct siem *s, struct siem_record *records, size_t count, int64_t *retry_after,
              struct error *error)
{
	struct siem_record *batch[SIEM_MAX_BATCH];
	int err = s->token_in_doubt ? read_token(s, error) : 0;

	*retry_after = 0;
	for (size_t taken; !err && (taken = gather(s, records, count, batch));) {
		size_t size = s->body.len;

		err = s->url.kind->send(s, batch, taken, error);
		*retry_after = s->answer.retry_after;
		/* The file may have a newer one by the next try. */
		s->token_in_doubt = s->answer.status == 401 || s->answer.status == 403;
		if (err == -EMSGSIZE && taken == 1)
			siem_refuse(batch[0], error->text);
		else if (err == -EMSGSIZE)
			s->max_bytes = size / 2;
		err = err == -EMSGSIZE ? 0 : err;
	}
	return err;
}
