/* KIND[+http]://HOST[:PORT][/PREFIX][?NAME=VALUE&...] */
#include "output/sink/siem_url.h"

#include "base/url.h"
#include "output/sink/siem_elastic.h"
#include "output/sink/siem_splunk.h"

#define TLS_PARAMETERS (1u << SIEM_CA | 1u << SIEM_CERT | 1u << SIEM_KEY)
#define COMMON_PARAMETERS (1u << SIEM_TOKEN_FILE | 1u << SIEM_TOKEN_ENV | TLS_PARAMETERS)
#define TOKEN_ADVICE "give the secret by token_file=PATH or $STRAYFLOW_TOKEN"

static const char *const parameter_names[SIEM_PARAMETERS] = {
	[SIEM_TOKEN_FILE] = "token_file",
	[SIEM_TOKEN_ENV] = "token_env",
	[SIEM_CA] = "ca",
	[SIEM_CERT] = "cert",
	[SIEM_KEY] = "key",
	[SIEM_INDEX] = "index",
	[SIEM_SOURCE] = "source",
	[SIEM_SOURCETYPE] = "sourcetype",
	[SIEM_PIPELINE] = "pipeline",
	[SIEM_USER] = "user",
};

static const struct siem_kind *kind_of(struct bytes scheme, bool *plain)
{
	static const struct {
		const char *scheme;
		const struct siem_kind *kind;
	} kinds[] = { { "splunk", &siem_splunk },
		      { "elasticsearch", &siem_elastic },
		      { "opensearch", &siem_elastic } };
	struct bytes name = bytes_split(&scheme, '+');

	*plain = bytes_equal_nocase(scheme, BYTES("http"));
	if (scheme.len && !*plain && !bytes_equal_nocase(scheme, BYTES("https")))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (bytes_equal_nocase(name, bytes_of(kinds[i].scheme)))
			return kinds[i].kind;
	return NULL;
}

bool siem_knows(const char *destination)
{
	bool plain;

	return kind_of(url_scheme(bytes_of(destination)), &plain);
}

/* Moves the buffer's text to the arena. */
static const char *keep(struct arena *arena, struct buffer *text)
{
	const char *kept = text->failed ? NULL : arena_text(arena, buffer_bytes(text));

	buffer_free(text);
	return kept;
}

static int unknown_parameter(unsigned known, struct error *error)
{
	struct buffer names = { 0 };

	for (unsigned i = 0; i < SIEM_PARAMETERS; i++)
		if (known >> i & 1)
			buffer_printf(&names, "%s%s", names.len ? ", " : "", parameter_names[i]);
	error_format(error, "a parameter is none of %s", buffer_text(&names));
	buffer_free(&names);
	return -EINVAL;
}

static int parse_parameter(struct siem_url *url, struct arena *arena, struct bytes name,
                           struct bytes value, bool plain, struct error *error)
{
	unsigned known = url->kind->parameters | COMMON_PARAMETERS, i = 0;

	if (bytes_equal(name, BYTES("token")) || bytes_equal(name, BYTES("password")))
		return error_set(error, -EINVAL,
		                 "every user can read a command line; " TOKEN_ADVICE);
	while (i < SIEM_PARAMETERS && !bytes_equal(name, bytes_of(parameter_names[i])))
		i++;
	if (i == SIEM_PARAMETERS || !(known >> i & 1))
		return unknown_parameter(known, error);
	if (!value.len || url->values[i])
		return error_set(error, -EINVAL, "%s= needs exactly one value", parameter_names[i]);
	if (plain && TLS_PARAMETERS >> i & 1)
		return error_set(error, -EINVAL, "%s= is for TLS; drop +http", parameter_names[i]);
	url->values[i] = (const char *)url_decode_copy(arena, value).p;
	return url->values[i] ? 0 : error_no_memory(error);
}

static int parse(struct siem_url *url, struct arena *arena, struct bytes text, struct error *error)
{
	struct url parts = url_parse(text);
	struct bytes scheme = parts.scheme, path = parts.path, host, key, value;
	struct buffer where = { 0 }, base = { 0 }, name = { 0 };
	uint16_t port = 0;
	bool plain;
	int err = 0;

	if (!(url->kind = kind_of(scheme, &plain)))
		return error_set(error, -EINVAL, "it names no SIEM");
	if (parts.has_login || bytes_find(path, '@') < path.len)
		return error_set(error, -EINVAL, "it takes no login; " TOKEN_ADVICE);
	if (!url_split_authority(parts.server, &host, &port) || !host.len)
		return error_set(error, -EINVAL, "it needs HOST or HOST:PORT");
	while (!err && url_next_parameter(&parts.query, &key, &value))
		err = parse_parameter(url, arena, key, value, plain, error);
	if (err)
		return err;
	path.len -= bytes_ends(path, BYTES("/"));
	url_add_server(&where, host, port ? port : url->kind->port);
	buffer_add(&where, path);
	buffer_printf(&base, "%s://%s", plain ? "http" : "https", buffer_text(&where));
	buffer_printf(&name, "%.*s://%s", BYTES_ARG(scheme), buffer_text(&where));
	base.failed |= where.failed;
	buffer_free(&where);
	url->base = keep(arena, &base);
	url->name = keep(arena, &name);
	return url->base && url->name ? 0 : error_no_memory(error);
}

int siem_url_parse(struct siem_url *out, struct arena *arena, const char *text, struct error *error)
{
	int err = parse(out, arena, bytes_of(text), error);

	return err == -EINVAL ? error_set(error, err, "bad %.*s:// output: %s",
	                                  BYTES_ARG(url_scheme(bytes_of(text))), error->text)
	                      : err;
}
