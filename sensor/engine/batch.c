#include "engine/batch.h"

#include "event/pack.h"

#define FULL_ITEMS 1024
#define FULL_BYTES ((size_t)256 << 10)

struct item {
	struct event *event; /* NULL if it is packed */
	size_t start, size;  /* among the packed */
	int64_t time;        /* if neither is set */
	bool may_match;
};

static struct item *items_of(const struct batch *b, size_t *count)
{
	*count = b->items.len / sizeof(struct item);
	return (struct item *)(void *)b->items.p;
}

static bool add(struct batch *b, struct item item)
{
	buffer_add(&b->items, bytes_make(&item, sizeof(item)));
	return !b->items.failed;
}

void batch_add_event(struct batch *b, struct event *e)
{
	struct item item = { .start = b->packed.len, .may_match = true };

	/* Text that a stage lent to the event does not last, so it is copied in. */
	if (e->backing.len && event_keep_fields(e)) {
		item.event = e;
	} else {
		event_pack(e, &b->packed);
		item.size = b->packed.len - item.start;
	}
	b->lost += (!item.event && b->packed.failed) || !add(b, item);
}

void batch_add_time(struct batch *b, int64_t now)
{
	add(b, (struct item){ .time = now });
}

bool batch_is_full(const struct batch *b)
{
	return b->items.len >= FULL_ITEMS * sizeof(struct item) || b->packed.len >= FULL_BYTES;
}

/* NULL when memory runs out. */
static struct event *event_of(struct batch *b, const struct item *item)
{
	if (item->event)
		return item->event;
	return event_unpack(&b->unpacked, bytes_make(b->packed.p + item->start, item->size))
	               ? NULL
	               : &b->unpacked;
}

void batch_prefilter(struct batch *b, struct prefilter *prefilter)
{
	size_t count;

	for (struct item *item = items_of(b, &count); count--; item++) {
		struct event *e = item->may_match ? event_of(b, item) : NULL;
		enum prefilter_verdict verdict =
			e ? prefilter_event(prefilter, e) : PREFILTER_PASSES;

		item->may_match &= verdict == PREFILTER_PASSES;
		b->unrouted += verdict == PREFILTER_UNROUTED;
	}
}

void batch_empty(struct batch *b, bool all_events, struct batch_sink sink)
{
	size_t count;

	for (struct item *item = items_of(b, &count); count--; item++) {
		if (!item->event && !item->size) {
			sink.time(sink.context, item->time);
		} else if (item->may_match || all_events) {
			struct event *e = event_of(b, item);

			if (e)
				sink.event(sink.context, e, item->may_match);
			b->lost += !e;
		}
	}
	buffer_clear(&b->items);
	buffer_clear(&b->packed);
}

void batch_free(struct batch *b)
{
	buffer_free(&b->items);
	buffer_free(&b->packed);
	event_free(&b->unpacked);
}
