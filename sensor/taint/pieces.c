#include "taint/pieces.h"

#include "base/oom.h"
#include "base/url.h"

#define MAX_SLOTS 2048 /* the longest unused goes */
#define MAX_VALUE 256
#define SHORTEST_VALUE 4
#define MAX_VALUES 16 /* of one text */

struct slot {
	struct table_node node; /* its hash stands for the agent, the recipient and the position */
	struct scan scan;       /* begins with the second value, since most slots never change */
	size_t len;
	uint8_t last[MAX_VALUE];
};

struct splitter {
	struct table *slots;
	struct send *send;
	struct bytes agent;
	uint64_t key[4]; /* the agent, the recipient, the part, the slot */
	size_t count;
};

int pieces_init(struct table *slots)
{
	return table_init(slots, MAX_SLOTS);
}

static void release(struct table_node *node)
{
	struct slot *slot = CONTAINER_OF(node, struct slot, node);

	taint_scan_abandon(&slot->scan);
	free(slot);
}

void pieces_free(struct table *slots)
{
	table_free(slots, release);
}

static struct slot *find_slot(struct splitter *p)
{
	uint64_t hash = table_hash(p->slots, bytes_make(p->key, sizeof(p->key)));
	struct table_node *node = table_find(p->slots, hash);

	if (node) {
		table_touch(p->slots, node);
		return CONTAINER_OF(node, struct slot, node);
	}
	if (table_full(p->slots)) {
		table_remove(p->slots, node = p->slots->oldest);
		release(node);
		counter_add(&p->send->state->counters[LEAKS_PLACES_EVICTED], 1);
	}
	struct slot *slot = oom_check(calloc(1, sizeof(*slot)));
	if (slot)
		table_insert(p->slots, &slot->node, hash);
	return slot;
}

static bool forbids_nothing(struct scan_listener *l, const struct match *m)
{
	(void)l;
	(void)m;
	return false;
}

static void ignore_match(struct scan_listener *l, const struct match *m)
{
	(void)l;
	(void)m;
}

static void take_value(struct splitter *p, uint64_t name, struct bytes value)
{
	struct scan_listener deaf = { forbids_nothing, ignore_match };
	struct taint *t = p->send->state->taint;

	if (value.len < SHORTEST_VALUE || value.len > MAX_VALUE || p->count++ >= MAX_VALUES)
		return;
	p->key[3] = name;
	struct slot *slot = find_slot(p);
	if (!slot || bytes_equal(value, bytes_make(slot->last, slot->len)))
		return;
	slot->scan.agent = p->agent;
	/* What the first value holds by itself was reported with its own request. */
	if (slot->len && !slot->scan.began)
		taint_scan(t, &slot->scan, bytes_make(slot->last, slot->len), false, &deaf);
	if (slot->len)
		taint_scan(t, &slot->scan, value, false, &p->send->listener);
	memcpy(slot->last, value.p, slot->len = value.len);
}

/* Each label or segment is a slot, and so are those of the greatest length together. */
static void take_parts(struct splitter *p, struct bytes text, uint8_t separator)
{
	uint8_t joined[MAX_VALUE];
	size_t longest = 0, len = 0;

	for (uint64_t number = 1; text.len; number++) {
		struct bytes part = bytes_split(&text, separator);

		take_value(p, number, part);
		len = part.len > longest ? 0 : len;
		longest = part.len > longest ? part.len : longest;
		if (part.len && part.len == longest && len + part.len <= sizeof(joined)) {
			memcpy(joined + len, part.p, part.len);
			len += part.len;
		}
	}
	if (len > longest)
		take_value(p, 0, bytes_make(joined, len));
}

static void take_form(struct splitter *p, struct bytes form)
{
	struct bytes name, value;

	while (url_next_parameter(&form, &name, &value))
		take_value(p, value.len ? table_hash(p->slots, name) : 0, value.len ? value : name);
}

/* Each string of a JSON text is a slot. Any other body is one, and may be a form. */
static void take_body(struct splitter *p, struct bytes body)
{
	if (bytes_starts(body, BYTES("{")) || bytes_starts(body, BYTES("["))) {
		for (uint64_t number = 1; body.len; number++) {
			bytes_split(&body, '"');
			take_value(p, number, bytes_split(&body, '"'));
		}
		return;
	}
	take_value(p, 1, body);
	if (bytes_find(body, '=') + SHORTEST_VALUE < body.len)
		take_form(p, body);
}

void pieces_search(struct table *slots, struct send *s, struct bytes agent, struct bytes text)
{
	const struct place *to = &s->to.place;
	struct splitter p = { .slots = slots, .send = s, .agent = agent };
	struct bytes where =
		to->has_address ? bytes_make(&to->address, sizeof(to->address)) : to->name;

	if (text.len > PIECES_MAX_TEXT || s->at.part == PART_RECORD ||
	    (s->at.part == PART_HEADER && s->at.authenticates))
		return;
	/* A name reaches whoever owns its last two labels. */
	if (s->at.part == PART_NAME) {
		size_t end = bytes_find_last(bytes_first(text, bytes_find_last(text, '.')), '.');

		where = bytes_after(text, end);
		text = bytes_first(text, end);
	}
	p.key[0] = table_hash(slots, agent);
	p.key[1] = table_hash(slots, where);
	p.key[2] = s->at.part;
	if (s->at.part == PART_NAME) {
		take_parts(&p, text, '.');
	} else if (s->at.part == PART_URL) {
		take_parts(&p, bytes_split(&text, '?'), '/');
		take_form(&p, text);
	} else if (s->at.part == PART_HEADER) {
		uint64_t name = table_hash(slots, bytes_split(&text, ':'));

		take_value(&p, name, bytes_trim(text));
	} else {
		take_body(&p, bytes_trim(text));
	}
}
