#include "taint/links.h"

#include "base/url.h"
#include "enrich/encoded.h"

#define SHORTEST_VALUE 22 /* a shorter one is never taken for encoded text */

/* Clients escape a value in their own ways, and may drop its padding. */
static uint64_t hash_value(const struct table *hasher, struct bytes parameter)
{
	struct buffer plain = { 0 };

	bytes_split(&parameter, '=');
	if (parameter.len < SHORTEST_VALUE)
		return 0;
	url_decode(&plain, parameter);
	while (bytes_ends(buffer_bytes(&plain), BYTES("=")))
		plain.len--;
	uint64_t hash = plain.failed ? 0 : table_hash(hasher, buffer_bytes(&plain));
	buffer_free(&plain);
	return hash;
}

static void keep_values(struct links *all, const struct table *hasher, struct bytes query)
{
	while (query.len) {
		uint64_t hash = hash_value(hasher, bytes_split(&query, '&'));

		if (hash)
			all->slots[hash % LINK_SLOTS] = hash;
	}
}

void links_read(struct links *all, const struct table *hasher, struct link_reader *r,
                struct bytes page)
{
	for (size_t at = 0; at < page.len; at++) {
		uint8_t c = page.p[at];

		if (!r->in_query) {
			at += bytes_find(bytes_after(page, at), '?');
			r->in_query = at < page.len;
			r->len = 0;
		} else if (c > ' ' && !strchr("\"'<>)#\\", c) && r->len < sizeof(r->query)) {
			r->query[r->len++] = c;
		} else {
			keep_values(all, hasher, bytes_make(r->query, r->len));
			r->in_query = false;
		}
	}
}

void links_excuse(const struct links *all, const struct table *hasher, struct event *e)
{
	struct buffer own = { 0 }, scratch = { 0 };

	if (!event_text_is(e, FIELD_ENCODED_IN, "query"))
		return;
	for (struct bytes rest = event_text(e, FIELD_URL_QUERY); rest.len;) {
		struct bytes parameter = bytes_split(&rest, '&');
		uint64_t hash = hash_value(hasher, parameter);
		bool given = hash && all->slots[hash % LINK_SLOTS] == hash;

		buffer_add(&own, given ? bytes_split(&parameter, '=') : parameter);
		buffer_add_byte(&own, '&');
	}
	if (!own.failed)
		encoded_find_again(e, buffer_bytes(&own), &scratch);
	buffer_free(&own);
	buffer_free(&scratch);
}
