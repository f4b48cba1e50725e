#include "output/sink/shard.h"

#include "base/hash.h"
#include "base/url.h"
#include "event/event.h"

/* A scalar's text, or the first of an array. Empty, with a NULL `p`, if there is none. */
static struct bytes shard_value(const struct json_node *document, struct bytes path)
{
	const struct json_node *node = document;

	while (node && path.len)
		node = json_member(node, bytes_split(&path, '.'));
	if (node && node->type == JSON_ARRAY && node->size > 1)
		node++;
	return node && node->type != JSON_NULL && node->type < JSON_ARRAY ? node->text
	                                                                  : bytes_make(NULL, 0);
}

static struct bytes field_value(const struct json_node *document, enum field f)
{
	return shard_value(document, bytes_of(field_def(f)->ecs));
}

/* The socket's peer comes last, since it may be a resolver or a proxy that every host uses. */
static struct bytes host_of(const struct json_node *document)
{
	static const enum field names[] = { FIELD_DNS_NAME, FIELD_URL_DOMAIN,
		                            FIELD_TLS_SERVER_NAME };
	struct bytes host = { 0 };
	uint16_t port;

	for (size_t i = 0; !host.len && i < COUNT_OF(names); i++)
		host = field_value(document, names[i]);
	if (!host.len && field_value(document, FIELD_TARGET_PROXIED).len)
		url_split_authority(field_value(document, FIELD_TARGET), &host, &port);
	if (!host.len)
		host = field_value(document, FIELD_DESTINATION_DOMAIN);
	return host.len ? host : field_value(document, FIELD_DESTINATION_IP);
}

/* Takes the last label off a name. */
static struct bytes pop_label(struct bytes *name)
{
	size_t dot = bytes_find_last(*name, '.');
	struct bytes label = dot < name->len ? bytes_after(*name, dot + 1) : *name;

	name->len = dot < name->len ? dot : 0;
	return label;
}

/*
 * Whether two labels are a public suffix such as co.uk. The Public Suffix List would be exact, but
 * hosts with different copies of it would choose different shards.
 */
static bool is_registry(struct bytes second, struct bytes top)
{
	static const char *const usual[] = { "ac",  "co", "com", "edu", "go",
		                             "gov", "ne", "net", "or",  "org" };

	for (size_t i = 0; top.len == 2 && i < COUNT_OF(usual); i++)
		if (bytes_equal_nocase(second, bytes_of(usual[i])))
			return true;
	return false;
}

struct bytes shard_site(const struct json_node *document, char text[SHARD_SITE_SIZE])
{
	struct bytes site = host_of(document);

	if (!site.p)
		return BYTES("");
	site.len -= bytes_ends(site, BYTES("."));
	struct bytes rest = site, top = pop_label(&rest);
	bool is_address = (top.len && ascii_is_digit(top.p[0])) || bytes_find(top, ':') < top.len;
	if (!is_address) {
		if (is_registry(pop_label(&rest), top))
			pop_label(&rest);
		site = bytes_after(site, rest.len ? rest.len + 1 : 0);
	}
	site = bytes_first(site, SHARD_SITE_SIZE);
	for (size_t i = 0; i < site.len; i++)
		text[i] = (char)ascii_lower(site.p[i]);
	return bytes_make(text, site.len);
}

uint32_t shard_of(struct json_parser *parser, struct bytes record, struct bytes path,
                  uint32_t shards)
{
	static const struct hash_key shared = { 0, 0 };
	const struct json_node *document;
	char site[SHARD_SITE_SIZE];
	struct bytes key = { 0 };

	if (shards < 2)
		return 0;
	if (json_parse(parser, record, &document) == 0)
		key = path.len ? shard_value(document, path) : shard_site(document, site);
	return (uint32_t)(hash_bytes(&shared, key.len ? key : record) % shards);
}
