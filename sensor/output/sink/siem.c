#include "output/sink/siem.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "output/sink/siem_url.h"

#define DEFAULT_TOKEN_ENV "STRAYFLOW_TOKEN"
#define MAX_TOKEN 4096
#define FIRST_MAX_BYTES 1000000 /* small enough for the usual limits of proxies and collectors */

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

/*
 * Checked now, since libcurl opens these files only at the first request, which may be days away.
 */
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

/* Puts the first records that wait into the body, as many as suit one request. */
static size_t gather(struct siem *s, struct siem_record *records, size_t count,
                     struct siem_record **batch)
{
	size_t most = s->next_count ? s->next_count : SIEM_MAX_BATCH, taken = 0;

	s->next_count = 0;
	buffer_clear(&s->body);
	for (size_t i = 0; i < count && taken < most; i++) {
		size_t before = s->body.len;

		if (records[i].outcome == SIEM_WAITING && s->url.kind->needs_json &&
		    !records[i].is_json)
			siem_refuse(&records[i], "it is no JSON object");
		if (records[i].outcome != SIEM_WAITING)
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
	int err = s->reread_token ? read_token(s, error) : 0;

	*retry_after = 0;
	for (size_t taken; !err && (taken = gather(s, records, count, batch));) {
		size_t size = s->body.len;

		err = s->url.kind->send(s, batch, taken, error);
		*retry_after = s->answer.retry_after;
		/* The token is read again for the next attempt, in case it was replaced. */
		s->reread_token = s->answer.status == 401 || s->answer.status == 403;
		if (err == -EMSGSIZE && taken == 1)
			siem_refuse(batch[0], error->text);
		else if (err == -EMSGSIZE)
			s->max_bytes = size / 2;
		err = err == -EMSGSIZE ? 0 : err;
	}
	return err;
}
