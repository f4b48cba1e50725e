#include "enforce/address_rules.h"

#define SOCKET_SCHEME BYTES("unix:")

struct compiler {
	struct gate_policy *policy;
	const struct host_names *host;
	bool follows_names;
	struct bytes too_long;
};

static void add_network(struct compiler *c, enum gate_table table, const struct address *address,
                        unsigned bits, uint16_t port)
{
	struct gate_place place = { GATE_PLACE_HEAD_BITS + bits, .table = table, .port = port };

	memcpy(place.address, address->bytes, sizeof(place.address));
	buffer_add(&c->policy->places, bytes_make(&place, sizeof(place)));
}

/* A client of localhost asks no resolver, and tries both ::1 and 127.0.0.1. */
static void add_address(struct compiler *c, enum gate_table table, const struct place_pattern *p)
{
	const struct address v6 = { { [15] = 1 } };
	const struct place v4 = { .has_address = true,
		                  .address = address_v4((const uint8_t[]){ 127, 0, 0, 1 }),
		                  .name = BYTES("localhost"),
		                  .port = p->port };

	if (!p->name.len)
		add_network(c, table, &p->address, p->bits, p->port);
	if (table != GATE_OPEN || !place_fits(p, &v4))
		return;
	add_network(c, table, &v6, 128, p->port);
	if (p->name.len)
		add_network(c, table, &v4.address, 96 + 8, p->port);
}

static bool is_socket(const struct place_pattern *p)
{
	return bytes_starts(p->name, SOCKET_SCHEME);
}

static void add_pattern(struct compiler *c, struct gate_pattern pattern, struct bytes prefix,
                        struct bytes text)
{
	struct address id = { 0 };

	if (prefix.len + text.len > GATE_TEXT_MAX) {
		c->too_long = text;
		return;
	}
	for (size_t i = 0; i < prefix.len + text.len; i++) {
		uint8_t letter = i < prefix.len ? prefix.p[i] : text.p[i - prefix.len];

		pattern.text[pattern.size++] =
			pattern.kind < GATE_SOCKET ? ascii_lower(letter) : letter;
	}
	uint64_t hash = NAME_HASH_START;
	for (size_t i = 0; i < sizeof(pattern); i++)
		hash = name_hash_add(hash, ((const uint8_t *)&pattern)[i]);
	pattern.id = hash;
	buffer_add(&c->policy->patterns, bytes_make(&pattern, sizeof(pattern)));
	memcpy(id.bytes, &hash, sizeof(hash));
	add_network(c, GATE_PATTERN_ID, &id, 128, 0);
}

/* /var/run is a link to /run. */
static void add_socket(struct compiler *c, enum gate_pattern_kind kind, struct bytes name)
{
	struct bytes path = bytes_after(name, SOCKET_SCHEME.len);

	if (bytes_starts(path, BYTES("/var/run/")))
		path = bytes_after(path, strlen("/var"));
	add_pattern(c, (struct gate_pattern){ .kind = kind }, BYTES(""), path);
	if (bytes_starts(path, BYTES("/run/")))
		add_pattern(c, (struct gate_pattern){ .kind = kind }, BYTES("/var"), path);
}

static uint16_t count_labels(struct bytes name)
{
	uint16_t labels = 1;

	for (size_t i = 0; i < name.len; i++)
		labels += name.p[i] == '.';
	return labels;
}

static struct bytes next_word(struct bytes *line)
{
	size_t end = 0;

	*line = bytes_trim(*line);
	while (end < line->len && line->p[end] != ' ' && line->p[end] != '\t')
		end++;
	struct bytes word = bytes_first(*line, end);
	*line = bytes_after(*line, end);
	return word;
}

/* No resolver is asked for a name in /etc/hosts. */
static void add_from_hosts(struct compiler *c, enum gate_table table, const struct place_pattern *p,
                           uint16_t labels)
{
	for (struct bytes rest = c->host->hosts; rest.len;) {
		struct bytes line = bytes_split(&rest, '\n'), name;
		struct address address;

		line = bytes_split(&line, '#');
		if (!address_parse(next_word(&line), &address))
			continue;
		while ((name = next_word(&line)).len)
			if (bytes_glob(p->name, name) && (!labels || labels == count_labels(name)))
				add_network(c, table, &address, 128, p->port);
	}
}

/* In a provider's name a * stays within its label. */
static void add_declared(struct compiler *c, enum gate_table table,
                         const struct place_patterns *places, bool is_provider)
{
	for (size_t i = 0; i < places->count; i++) {
		const struct place_pattern *p = &places->items[i];
		uint16_t labels = is_provider ? count_labels(p->name) : 0;

		if (is_socket(p)) {
			if (table == GATE_OPEN)
				add_socket(c, GATE_SOCKET, p->name);
			continue;
		}
		add_address(c, table, p);
		if (!p->name.len || bytes_equal_nocase(p->name, BYTES("localhost")))
			continue;
		c->follows_names = true;
		add_from_hosts(c, table, p, labels);
		add_pattern(c,
		            (struct gate_pattern){ .port = p->port,
		                                   .kind = table == GATE_OPEN ? GATE_SERVICE_NAME
		                                                              : GATE_OUTSIDE_NAME,
		                                   .labels = labels },
		            BYTES(""), p->name);
	}
}

static void add_inside(struct compiler *c, const struct place_patterns *places)
{
	for (size_t i = 0; i < places->count; i++)
		add_address(c, GATE_INSIDE, &places->items[i]);
}

static void add_resolver(struct compiler *c, const struct place_pattern *p)
{
	if (p->name.len)
		return;
	add_network(c, GATE_RESOLVER, &p->address, p->bits, p->port ? p->port : PORT_DNS);
	add_network(c, GATE_OPEN, &p->address, p->bits, p->port ? p->port : PORT_DNS);
	if (!p->port)
		add_network(c, GATE_OPEN, &p->address, p->bits, PORT_DNS_OVER_TLS);
}

/*
 * The kernel learns names from DNS alone. The C library asks these two first, and turns to DNS
 * when they cannot be reached.
 */
static bool hides_answers(struct bytes name)
{
	return bytes_ends(name, BYTES("/run/nscd/socket")) ||
	       bytes_ends(name, BYTES("/io.systemd.Resolve"));
}

static void add_system_sockets(struct compiler *c, const struct place_patterns *places)
{
	for (size_t i = 0; i < places->count; i++) {
		struct bytes name = places->items[i].name;

		if (!is_socket(&places->items[i]))
			continue;
		if (c->follows_names && hides_answers(name))
			add_socket(c, GATE_SPARE_SOCKET, name);
		else
			add_socket(c,
			           bytes_find(name, '*') < name.len ? GATE_LOOSE_SOCKET
			                                            : GATE_SOCKET,
			           name);
	}
}

static int check(const struct compiler *c, struct error *error)
{
	size_t places = c->policy->places.len / sizeof(struct gate_place);
	size_t patterns = c->policy->patterns.len / sizeof(struct gate_pattern);

	if (c->policy->places.failed || c->policy->patterns.failed)
		return error_no_memory(error);
	if (c->too_long.len)
		return error_set(error, -E2BIG,
		                 "the declaration '%.40s...' is longer than %d bytes",
		                 (const char *)c->too_long.p, GATE_TEXT_MAX);
	if (patterns > GATE_PATTERNS_MAX)
		return error_set(
			error, -E2BIG,
			"the declarations hold %zu names and sockets, and the kernel takes %d; "
			"join some with a *",
			patterns, GATE_PATTERNS_MAX);
	if (places > GATE_PLACES_MAX)
		return error_set(
			error, -E2BIG,
			"the declarations make %zu address rules, and the kernel takes %d; "
			"join some into networks",
			places, GATE_PLACES_MAX);
	return 0;
}

int address_rules_compile(struct gate_policy *out, const struct knowledge *k, enum egress egress,
                          const struct host_names *host, struct error *error)
{
	struct compiler c = { .policy = out, .host = host };

	*out = (struct gate_policy){ .outside_is_closed = egress == EGRESS_DECLARED };
	EACH_ROW(row, k->networks)
		add_inside(&c, &row->places);
	EACH_ROW(row, k->metadata_endpoints)
		add_inside(&c, &row->places);
	EACH_ROW(row, k->resolvers)
		for (size_t i = 0; i < row->places.count; i++)
			add_resolver(&c, &row->places.items[i]);
	for (size_t i = 0; i < host->resolver_count; i++)
		add_resolver(&c,
		             &(struct place_pattern){ .address = host->resolvers[i], .bits = 128 });
	EACH_ROW(row, k->services)
		add_declared(&c, GATE_OPEN, &row->places, false);
	if (out->outside_is_closed) {
		EACH_ROW(row, k->destinations)
			add_declared(&c, GATE_DESTINATION, &row->places, false);
		EACH_ROW(row, k->model_providers)
			add_declared(&c, GATE_DESTINATION, &row->places, true);
	}
	EACH_ROW(row, k->system_sockets)
		add_system_sockets(&c, &row->places);
	return check(&c, error);
}

void address_rules_free(struct gate_policy *policy)
{
	buffer_free(&policy->places);
	buffer_free(&policy->patterns);
}

bool address_rules_open_all_sockets(const struct knowledge *k)
{
	EACH_ROW(row, k->services)
		for (size_t i = 0; i < row->places.count; i++)
			if (bytes_equal(row->places.items[i].name, BYTES("unix:/*")))
				return true;
	return false;
}
