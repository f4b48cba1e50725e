#include "flow/fragments.h"

#include <stdlib.h>

#include "base/oom.h"
#include "base/timestamp.h"
#include "flow/counters.h"

#define MAX_DATAGRAM 65535
#define LIFE_V4 (30 * SECOND)
#define LIFE_V6 (60 * SECOND)

/* No padding. IPv6 does not count the protocol. */
struct datagram_key {
	struct address source, destination;
	uint64_t netns;
	uint32_t id, protocol;
};

struct piece {
	uint8_t *data;
	uint32_t offset, end;
	bool joined; /* it came right behind the last piece, which makes them one run for Linux */
};

struct datagram {
	struct table_node node;
	struct datagram_key key;
	int64_t deadline;
	struct buffer pieces; /* in order of offset */
	size_t bytes;         /* its share of the memory */
	uint32_t received, length;
	bool has_last;
	uint8_t protocol;
};

int fragments_init(struct fragments *all, struct counter *counters)
{
	all->counters = counters;
	return table_init(&all->datagrams, SIZE_MAX);
}

static struct piece *pieces_of(const struct datagram *g, size_t *count)
{
	*count = g->pieces.len / sizeof(struct piece);
	return (struct piece *)(void *)g->pieces.p;
}

static void release(struct table_node *node)
{
	struct datagram *g = CONTAINER_OF(node, struct datagram, node);
	size_t count;

	for (struct piece *pieces = pieces_of(g, &count); count--;)
		free(pieces[count].data);
	buffer_free(&g->pieces);
	free(g);
}

void fragments_free(struct fragments *all)
{
	table_free(&all->datagrams, release);
	buffer_free(&all->whole);
}

static void drop(struct fragments *all, struct table_node *node)
{
	all->bytes -= CONTAINER_OF(node, struct datagram, node)->bytes;
	table_remove(&all->datagrams, node);
	release(node);
}

static void give_up(struct fragments *all, struct table_node *node, enum flow_counter why)
{
	counter_add(&all->counters[why], 1);
	drop(all, node);
}

void fragments_expire(struct fragments *all, int64_t clock)
{
	struct table_node *oldest;

	while ((oldest = all->datagrams.oldest) &&
	       CONTAINER_OF(oldest, struct datagram, node)->deadline <= clock)
		give_up(all, oldest, FLOW_FRAGMENTS_INCOMPLETE);
}

static struct datagram *datagram_for(struct fragments *all, const struct decoded *d, uint64_t netns,
                                     int64_t clock)
{
	bool v4 = address_is_v4(&d->source.address);
	const struct datagram_key key = { d->source.address, d->destination.address, netns,
		                          d->fragment.id, v4 ? d->protocol : 0 };
	uint64_t hash = table_hash(&all->datagrams, bytes_make(&key, sizeof(key)));

	for (struct table_node *n = table_find(&all->datagrams, hash); n; n = table_find_next(n)) {
		struct datagram *g = CONTAINER_OF(n, struct datagram, node);

		if (memcmp(&g->key, &key, sizeof(key)) != 0)
			continue;
		if (g->deadline > clock)
			return g;
		give_up(all, n, FLOW_FRAGMENTS_INCOMPLETE);
		break;
	}
	struct datagram *g = oom_check(malloc(sizeof(*g)));
	if (!g)
		return NULL;
	*g = (struct datagram){ .key = key,
		                .deadline = clock + (v4 ? LIFE_V4 : LIFE_V6),
		                .bytes = sizeof(*g) };
	all->bytes += g->bytes;
	table_insert(&all->datagrams, &g->node, hash);
	return g;
}

/* The first piece that ends after the offset. */
static size_t position_of(const struct piece *pieces, size_t count, uint32_t offset)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (pieces[middle].end <= offset)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

enum fit {
	FIT_NEW,
	FIT_REPEAT,
	FIT_DIFFERENT_REPEAT,
	FIT_OVERLAP
};

static enum fit fit_of(const struct piece *pieces, size_t count, size_t at, uint32_t offset,
                       struct bytes data)
{
	bool same = true;

	if (at == count || pieces[at].offset >= offset + data.len)
		return FIT_NEW;
	if (pieces[at].offset > offset)
		return FIT_OVERLAP;
	for (;;) {
		struct bytes shared = bytes_first(data, pieces[at].end - offset);

		same &= bytes_equal(
			shared,
			bytes_make(pieces[at].data + (offset - pieces[at].offset), shared.len));
		data = bytes_after(data, shared.len);
		offset += (uint32_t)shared.len;
		if (!data.len)
			return same ? FIT_REPEAT : FIT_DIFFERENT_REPEAT;
		if (++at == count || !pieces[at].joined)
			return FIT_OVERLAP;
	}
}

static bool insert(struct fragments *all, struct datagram *g, size_t at, uint32_t offset,
                   struct bytes data)
{
	uint8_t *copy = buffer_reserve(&g->pieces, sizeof(struct piece))
	                        ? oom_check(malloc(data.len))
	                        : NULL;
	size_t count, cost = data.len +
	                     3 * sizeof(struct piece); /* with the array's slack, and malloc's */
	struct piece *pieces = pieces_of(g, &count);

	if (!copy)
		return false;
	memmove(pieces + at + 1, pieces + at, (count - at) * sizeof(*pieces));
	pieces[at] =
		(struct piece){ memcpy(copy, data.p, data.len), offset, offset + (uint32_t)data.len,
		                at && at == count && pieces[at - 1].end == offset };
	g->pieces.len += sizeof(*pieces);
	g->received += (uint32_t)data.len;
	g->bytes += cost;
	all->bytes += cost;
	return true;
}

/* False if the fragment contradicts what is known of the datagram's length. */
static bool note_length(struct datagram *g, uint32_t end, bool last)
{
	if (end > MAX_DATAGRAM || (g->has_last && (last ? end != g->length : end > g->length)) ||
	    (last && end < g->length))
		return false;
	g->has_last |= last;
	g->length = end > g->length ? end : g->length;
	return true;
}

static bool assemble(struct fragments *all, struct datagram *g, struct decoded *d)
{
	size_t count;
	const struct piece *pieces = pieces_of(g, &count);

	buffer_clear(&all->whole);
	for (size_t i = 0; i < count; i++)
		buffer_add(&all->whole,
		           bytes_make(pieces[i].data, pieces[i].end - pieces[i].offset));
	d->payload = buffer_bytes(&all->whole);
	d->protocol = g->protocol;
	drop(all, &g->node);
	counter_add(&all->counters[FLOW_NO_MEMORY], all->whole.failed);
	return !all->whole.failed;
}

bool fragments_add(struct fragments *all, struct decoded *d, uint64_t netns, int64_t clock)
{
	const struct fragment *f = &d->fragment;
	/* All but the last are whole units of eight bytes; IPv4 ignores what is over. */
	struct bytes data =
		bytes_first(d->payload, f->more ? d->payload.len & ~(size_t)7 : d->payload.len);
	bool ragged = data.len != d->payload.len && !address_is_v4(&d->source.address);
	size_t count;

	while (all->bytes > FRAGMENTS_MAX_BYTES)
		give_up(all, all->datagrams.oldest, FLOW_FRAGMENTS_EVICTED);
	struct datagram *g = datagram_for(all, d, netns, clock);
	if (!g) {
		counter_add(&all->counters[FLOW_NO_MEMORY], 1);
		return false;
	}
	const struct piece *pieces = pieces_of(g, &count);
	size_t at = position_of(pieces, count, f->offset);
	bool sound = data.len && !ragged && data.len <= MAX_DATAGRAM &&
	             note_length(g, f->offset + (uint32_t)data.len, !f->more);
	enum fit fit = sound ? fit_of(pieces, count, at, f->offset, data) : FIT_OVERLAP;

	counter_add(&all->counters[FLOW_FRAGMENT_CONFLICTS], fit == FIT_DIFFERENT_REPEAT);
	if (fit == FIT_OVERLAP || (fit == FIT_NEW && !insert(all, g, at, f->offset, data))) {
		give_up(all, &g->node,
		        fit == FIT_OVERLAP ? FLOW_FRAGMENT_CONFLICTS : FLOW_NO_MEMORY);
		return false;
	}
	if (fit == FIT_NEW && !f->offset)
		g->protocol = d->protocol;
	return g->has_last && g->received == g->length && assemble(all, g, d);
}
