/* Where tracked bytes came from. Counted references; one thread at a time. */
#ifndef STRAYFLOW_TAINT_ORIGIN_H
#define STRAYFLOW_TAINT_ORIGIN_H

#include "event/target.h"

#define ORIGIN_MAX_TEXT 512

/* The later, the fewer places the data may go. */
enum sensitivity {
	DATA_PUBLIC,
	DATA_EXPECTED,   /* from an expected service */
	DATA_UNEXPECTED, /* from any other internal source */
	DATA_CREDENTIAL,
};

struct origin_facts {
	enum sensitivity sensitivity; /* unless the shape says otherwise */
	struct service_shape *shape;  /* of the exchange, or NULL */
	struct place place;           /* a Unix socket has its path as a name; a file has nothing */
	struct bytes url;
	struct bytes issuer; /* a name in the table of credentials, or empty */
};

struct taint_origin {
	struct origin_facts facts; /* owns its text, and a reference to the shape */
	/* For a credential of no known issuer: the first server that it was shown to. */
	struct taint_origin *home;
	unsigned references;
	size_t size;
};

/* Copies the facts. NULL when memory runs out. */
struct taint_origin *origin_new(const struct origin_facts *facts);
/* Both accept NULL. */
struct taint_origin *origin_hold(struct taint_origin *o);
void origin_release(struct taint_origin *o);

/* As far as it is known now: the answer to a request in a service's shape settles it. */
static inline enum sensitivity origin_sensitivity(const struct taint_origin *o)
{
	const struct service_shape *shape = o->facts.shape;

	if (!shape)
		return o->facts.sensitivity;
	if (shape->state == SHAPE_CONFIRMED && shape->prompt && !shape->failed)
		return DATA_PUBLIC;
	return shape->state == SHAPE_REFUTED && !shape->declared ? DATA_UNEXPECTED : DATA_EXPECTED;
}

#endif
