#include "enrich/names.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/url.h"
#include "enrich/declared.h"

#define MAX_ENTRIES 16384 /* of each table */
#define MAX_NAME 255
#define MAX_HOSTS_BYTES ((size_t)16 << 20)

struct kept_text {
	size_t len;
	uint8_t text[];
};

int names_init(struct names *n, struct counter *evicted)
{
	struct lru *const tables[] = { &n->resolved, &n->latest, &n->listed,
		                       &n->inside,   &n->hellos, &n->tunnels };
	int err = 0;

	for (size_t i = 0; !err && i < COUNT_OF(tables); i++)
		err = lru_init(tables[i], MAX_ENTRIES, evicted);
	return err;
}

void names_free(struct names *n)
{
	lru_free(&n->resolved);
	lru_free(&n->latest);
	lru_free(&n->listed);
	lru_free(&n->inside);
	lru_free(&n->hellos);
	lru_free(&n->tunnels);
}

static void put_text(struct lru *table, struct bytes key, struct bytes text)
{
	struct kept_text *kept = key.len ? lru_put(table, key, sizeof(*kept) + text.len) : NULL;

	if (kept && (kept->len = text.len))
		memcpy(kept->text, text.p, text.len);
}

static struct bytes get_text(struct lru *table, struct bytes key, struct arena *arena)
{
	const struct kept_text *kept = lru_get(table, key);

	return kept && kept->len ? arena_copy(arena, bytes_make(kept->text, kept->len)) : BYTES("");
}

static struct bytes address_key(const struct place *p)
{
	return bytes_make(&p->address, sizeof(p->address));
}

/* Empty for a name that is too long to be one. */
static struct bytes name_key(const struct address *address, struct bytes name, struct arena *arena)
{
	uint8_t *key =
		name.len <= MAX_NAME ? arena_alloc(arena, sizeof(*address) + name.len) : NULL;

	if (!key)
		return BYTES("");
	memcpy(key, address, sizeof(*address));
	for (size_t i = 0; i < name.len; i++)
		key[sizeof(*address) + i] = ascii_lower(name.p[i]);
	return bytes_make(key, sizeof(*address) + name.len);
}

/* Inside, clients also state a bare address, or a short name that a search domain completes. */
static void note_short_names(struct names *n, const struct address *address, struct bytes name,
                             struct arena *arena)
{
	for (size_t len = 0; len < name.len; len++)
		if (!len || name.p[len] == '.')
			put_text(&n->resolved, name_key(address, bytes_first(name, len), arena),
			         name);
}

void names_note_answer(struct names *n, const struct knowledge *k, struct event *e, bool trusted)
{
	struct text_list answers = event_list(e, FIELD_DNS_RESOLVED_IP);
	struct bytes name = event_text(e, FIELD_DNS_NAME);
	struct place place = { .has_address = true };
	bool noted_inside = false;

	/* On the wire, only an answer to a question counts: anyone can send another. */
	if (!name.len || (!e->format && e->stage != STAGE_RESPONSE))
		return;
	name.len -= bytes_ends(name, BYTES("."));
	for (size_t i = 0; i < answers.count; i++) {
		/* Blocklists answer with 0.0.0.0, which says nothing of where a proxy will go. */
		if (!address_parse(answers.items[i], &place.address) ||
		    address_is_unspecified(&place.address))
			continue;
		place.address = place_unwrap(&place.address);
		bool inside = target_class_of(k, &place).len;
		struct address *kept =
			inside && !noted_inside ? lru_put(&n->inside, name, sizeof(*kept)) : NULL;

		if (kept)
			*kept = place.address;
		noted_inside |= inside;
		if (!trusted)
			continue;
		if (name.len <= MAX_NAME)
			put_text(&n->latest, address_key(&place), name);
		struct bytes key = name_key(&place.address, name, &e->arena);
		if (!lru_get(&n->resolved, key))
			put_text(&n->resolved, key, name);
		if (inside && declared_name(k, name))
			note_short_names(n, &place.address, name, &e->arena);
	}
}

void names_resolve(struct names *n, const struct knowledge *k, struct target *t)
{
	const struct address *address =
		t->place.has_address ? NULL : lru_get(&n->inside, t->place.name);

	if (!address)
		return;
	t->place.has_address = true;
	t->place.address = *address;
	t->class = target_class_of(k, &t->place);
}

struct bytes names_at(struct names *n, const struct place *p, struct arena *arena)
{
	return p->has_address ? get_text(&n->resolved, name_key(&p->address, p->name, arena), arena)
	                      : BYTES("");
}

struct bytes names_latest(struct names *n, const struct place *p, struct arena *arena)
{
	return p->has_address ? get_text(&n->latest, address_key(p), arena) : BYTES("");
}

struct bytes names_listed(struct names *n, const struct place *p, struct arena *arena)
{
	return p->has_address ? get_text(&n->listed, address_key(p), arena) : BYTES("");
}

static struct bytes next_word(struct bytes *line)
{
	*line = bytes_trim(*line);
	size_t space = bytes_find(*line, ' '), tab = bytes_find(*line, '\t');

	return bytes_split(line, tab < space ? '\t' : ' ');
}

void names_read_host(struct names *n, const struct knowledge *k)
{
	struct buffer hosts = { 0 };

	lru_clear(&n->listed);
	file_read_at(AT_FDCWD, "/etc/hosts", MAX_HOSTS_BYTES, &hosts);
	for (struct bytes rest = buffer_bytes(&hosts); rest.len;) {
		struct bytes line = bytes_split(&rest, '\n');
		struct place p = { .port = 443 }; /* where providers are */

		line = bytes_split(&line, '#');
		if (!address_parse(next_word(&line), &p.address))
			continue;
		while ((p.name = next_word(&line)).len)
			if (declared_name(k, p.name) || declared_provider(k, &p))
				put_text(&n->listed, address_key(&p), p.name);
	}
	buffer_free(&hosts);
}

/* Empty if the event has no flow. */
static struct bytes flow_key(struct event *e)
{
	const struct address *client = event_address(e, FIELD_SOURCE_IP);
	const struct address *server = event_address(e, FIELD_DESTINATION_IP);
	const uint16_t ports[] = { (uint16_t)event_number(e, FIELD_SOURCE_PORT),
		                   (uint16_t)event_number(e, FIELD_DESTINATION_PORT) };

	if (!client || !server || !ports[0])
		return BYTES("");
	const struct bytes parts[] = { bytes_make(client, sizeof(*client)),
		                       bytes_make(server, sizeof(*server)),
		                       bytes_make(ports, sizeof(ports)),
		                       event_text(e, FIELD_AGENT_ID) };
	return arena_join(&e->arena, parts, COUNT_OF(parts));
}

/* The key of a tunnel that was asked for inside the flow's TLS, as an HTTPS proxy takes it. */
static struct bytes inner_key(struct bytes flow, struct event *e)
{
	return flow.len ? arena_join(&e->arena, (struct bytes[]){ flow, BYTES("/tls") }, 2) : flow;
}

static void forget(struct lru *table, struct bytes key)
{
	if (lru_get(table, key))
		put_text(table, key, BYTES(""));
}

/* A request beside a CONNECT may follow one that was refused, and be the proxy's. */
static struct bytes tunnel_around(struct names *n, struct bytes flow, struct event *e)
{
	bool hello = e->action == ACTION_TLS, inside = event_has(e, FIELD_INSIDE_TLS);
	bool granted = event_has(e, FIELD_INSIDE_TUNNEL);
	struct bytes tunnel =
		hello || inside || granted ? get_text(&n->tunnels, flow, &e->arena) : BYTES("");

	if (!tunnel.len && ((hello && inside) || granted))
		return get_text(&n->tunnels, inner_key(flow, e), &e->arena);
	return tunnel;
}

void names_follow_flow(struct names *n, const struct knowledge *k, struct target *t,
                       struct event *e)
{
	struct bytes flow = flow_key(e);
	bool inside = event_has(e, FIELD_INSIDE_TLS);

	if (e->action == ACTION_CONNECTION && !inside) {
		/* The ports may have served an earlier flow. */
		forget(&n->hellos, flow);
		forget(&n->tunnels, flow);
		forget(&n->tunnels, inner_key(flow, e));
		return;
	}
	struct bytes tunnel = tunnel_around(n, flow, e);
	if (e->action == ACTION_HTTP && bytes_equal(t->method, BYTES("CONNECT")) && t->proxied &&
	    !tunnel.len)
		put_text(&n->tunnels, inside ? inner_key(flow, e) : flow,
		         bytes_first(event_text(e, FIELD_URL_ORIGINAL),
		                     MAX_NAME + sizeof(":65535")));
	if (e->action == ACTION_TLS && !event_has(e, FIELD_TLS_UNREAD))
		put_text(&n->hellos, flow,
		         bytes_first(event_text(e, FIELD_TLS_SERVER_NAME), MAX_NAME));
	if (!tunnel.len)
		return;
	struct url_parts url = url_split(BYTES("CONNECT"), tunnel);
	t->odd_spelling = place_from_host(&t->place, url.host, url.port, &e->arena);
	t->proxied = t->tunnelled = true;
	t->peer.name = BYTES("");
	t->class = target_class_of(k, &t->place);
}

static bool names_same(const struct place *p, struct bytes host, struct arena *arena)
{
	struct place stated;

	place_from_host(&stated, host, 0, arena);
	return !host.len || bytes_equal_nocase(stated.name, p->name);
}

static bool host_headers_agree(const struct place *p, struct event *e)
{
	struct text_list headers = event_list(e, FIELD_HTTP_HEADERS);

	for (size_t i = 0; i < headers.count; i++) {
		struct bytes value = headers.items[i], name = bytes_split(&value, ':'), host;
		uint16_t port;

		if (bytes_equal_nocase(bytes_trim(name), BYTES("host")) &&
		    (!url_split_authority(bytes_trim(value), &host, &port) ||
		     !names_same(p, host, &e->arena)))
			return false;
	}
	return true;
}

bool names_agree(struct names *n, const struct place *p, struct event *e)
{
	return names_same(p, event_text(e, FIELD_URL_DOMAIN), &e->arena) &&
	       host_headers_agree(p, e) &&
	       names_same(p, get_text(&n->hellos, flow_key(e), &e->arena), &e->arena);
}
