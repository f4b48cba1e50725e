#include "output/sink/siem_api.h"

#define MAX_REASON 200

/* Masks the secret in an answer, because a server or a proxy may quote the request back. */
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

bool siem_status_is_temporary(long status)
{
	return status == 408 || status == 429 || (status >= 500 && status != 501);
}

int siem_failure(struct siem *s, struct bytes why, struct error *error)
{
	long status = s->answer.status;
	int kind = status == 413 ? -EMSGSIZE : siem_status_is_temporary(status) ? -EAGAIN : -EPERM;

	why = siem_quote(s, why.len ? why : s->answer.body);
	return error_set(error, kind, "HTTP %ld%s%s%.*s", status,
	                 status < 300 ? ", but not this API's answer" : "", why.len ? ": " : "",
	                 BYTES_ARG(why));
}
