#include "taint/origin.h"

#include "base/oom.h"

struct taint_origin *origin_new(const struct origin_facts *facts)
{
	struct origin_facts copy = *facts;
	struct bytes *texts[] = { &copy.url, &copy.place.name, &copy.issuer };
	size_t size = sizeof(struct taint_origin);

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		*texts[i] = bytes_first(*texts[i], ORIGIN_MAX_TEXT);
		size += texts[i]->len;
	}
	struct taint_origin *o = oom_check(malloc(size));
	if (!o)
		return NULL;
	uint8_t *at = (uint8_t *)(o + 1);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		if (texts[i]->len)
			memcpy(at, texts[i]->p, texts[i]->len);
		texts[i]->p = at;
		at += texts[i]->len;
	}
	service_shape_hold(copy.shape);
	*o = (struct taint_origin){ .facts = copy, .references = 1, .size = size };
	return o;
}

struct taint_origin *origin_hold(struct taint_origin *o)
{
	if (o)
		o->references++;
	return o;
}

void origin_release(struct taint_origin *o)
{
	while (o && !--o->references) {
		struct taint_origin *home = o->home;

		service_shape_release(o->facts.shape);
		free(o);
		o = home;
	}
}
