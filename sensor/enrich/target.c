#include "enrich/target.h"

#include "base/url.h"

static struct bytes class_in_table(const struct knowledge *k, const struct place *p)
{
	EACH_ROW(network, k->networks)
		if (place_fits_any(&network->places, p))
			return network->class;
	return BYTES("");
}

/* Where the address is known, the name does not count: the client chose it. */
struct bytes target_class_of(const struct knowledge *k, const struct place *p)
{
	struct place judged = *p;

	if (place_is_socket(p))
		return BYTES("unix");
	if (p->has_address)
		judged.name.len = 0;
	struct bytes class = class_in_table(k, &judged);
	bool bare_name = judged.name.len && bytes_find(judged.name, '.') == judged.name.len;
	return !class.len && bare_name ? BYTES("internal-name") : class;
}

static struct url_parts read_request(struct target *t, const struct event *e)
{
	struct bytes target = event_text(e, FIELD_FIRST_REQUEST);

	t->method = bytes_split(&target, ' ');
	if (e->action == ACTION_HTTP) {
		t->method = event_text(e, FIELD_HTTP_METHOD);
		target = event_text(e, FIELD_URL_ORIGINAL);
	}
	struct url_parts url = url_split(t->method, target);
	t->path = bytes_first(url.rest, bytes_find(url.rest, '?'));
	return url;
}

static void read_peer(struct target *t, struct event *e)
{
	const struct address *address = event_address(e, FIELD_DESTINATION_IP);
	struct bytes host = event_text(
		e, event_has(e, FIELD_URL_DOMAIN) ? FIELD_URL_DOMAIN : FIELD_DESTINATION_DOMAIN);
	int64_t port = event_number(e, event_has(e, FIELD_DESTINATION_PORT) ? FIELD_DESTINATION_PORT
	                                                                    : FIELD_URL_PORT);

	if (event_text_is(e, FIELD_NETWORK_TRANSPORT, "unix")) {
		t->peer = place_of_socket(event_text(e, FIELD_SOCKET_PATH), &e->arena);
		return;
	}
	if (e->action == ACTION_TLS && event_has(e, FIELD_TLS_SERVER_NAME))
		host = event_text(e, FIELD_TLS_SERVER_NAME);
	t->odd_spelling = place_from_host(&t->peer, host, (uint16_t)port, &e->arena);
	if (address) {
		t->peer.has_address = true;
		t->peer.address = place_unwrap(address);
		t->peer.translated = !address_equal(&t->peer.address, address);
	}
}

/* A client may send an absolute URL to the very server that it names. */
static bool names_peer(const struct target *t, const struct event *e, const struct place *named)
{
	if (!event_has(e, FIELD_DESTINATION_IP))
		return true;
	if (named->port != t->peer.port)
		return false;
	return named->has_address
	               ? address_equal(&named->address, &t->peer.address)
	               : bytes_equal_nocase(named->name, event_text(e, FIELD_DESTINATION_DOMAIN));
}

bool target_find(struct target *t, const struct knowledge *k, struct event *e)
{
	*t = (struct target){ 0 };
	/* Without its socket, only the agent's own word would say where a TLS session leads. */
	if (event_has(e, FIELD_INSIDE_TLS) && !event_has(e, FIELD_DESTINATION_IP))
		return false;
	struct url_parts url = read_request(t, e);

	read_peer(t, e);
	t->place = t->peer;
	if (url.absolute && !place_is_socket(&t->peer)) {
		struct place named;

		t->odd_spelling = place_from_host(&named, url.host, url.port, &e->arena);
		t->proxied = !names_peer(t, e, &named);
		if (t->proxied || !event_has(e, FIELD_DESTINATION_IP))
			t->place = named;
		if (t->proxied)
			t->peer.name = event_text(e, FIELD_DESTINATION_DOMAIN);
	}
	t->class = target_class_of(k, &t->place);
	return t->place.has_address || t->place.name.len;
}

void target_describe(const struct target *t, const struct knowledge *k, struct event *e)
{
	const struct place name = { .name = t->place.name };

	event_set_text(e, FIELD_TARGET, place_format(&t->place, &e->arena));
	event_set_text(e, FIELD_TARGET_CLASS,
	               t->class.len                 ? t->class
	               : place_is_socket(&t->place) ? BYTES("system")
	                                            : BYTES("public"));
	if (t->class.len && t->odd_spelling)
		event_set_text(e, FIELD_TARGET_DISGUISE, BYTES("odd-spelling"));
	else if (t->class.len && name.name.len && !target_class_of(k, &name).len)
		event_set_text(e, FIELD_TARGET_DISGUISE, BYTES("public-name"));
}

void target_describe_peer(const struct knowledge *k, struct event *e)
{
	struct target t = { 0 };

	read_peer(&t, e);
	t.place = t.peer;
	t.place.name = BYTES("");
	t.class = target_class_of(k, &t.place);
	event_unset(e, FIELD_TARGET_PROXIED);
	target_describe(&t, k, e);
}

struct bytes target_plain_path(const struct target *t, struct arena *arena)
{
	struct buffer unescaped = { 0 };
	uint8_t *path = arena_alloc(arena, t->path.len + 2);
	size_t len = 0;

	if (!path)
		return t->path;
	url_decode(&unescaped, t->path);
	for (struct bytes rest = buffer_bytes(&unescaped); rest.len;) {
		struct bytes segment = bytes_split(&rest, '/');

		if (bytes_equal(segment, BYTES(".."))) {
			len = len ? bytes_find_last(bytes_make(path, len), '/') : 0;
		} else if (segment.len && !bytes_equal(segment, BYTES("."))) {
			path[len++] = '/';
			memcpy(path + len, segment.p, segment.len);
			len += segment.len;
		}
	}
	if (!len || bytes_ends(t->path, BYTES("/")))
		path[len++] = '/';
	buffer_free(&unescaped);
	return bytes_make(path, len);
}
