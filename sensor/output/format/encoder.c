#include "output/format/encoder.h"

struct bytes encoder_field_path(enum field field)
{
	struct bytes path = bytes_of(field_def(field)->ecs), own = BYTES("strayflow.");

	return bytes_starts(path, own) ? bytes_after(path, own.len) : path;
}

struct bytes encoder_relayed_host(const struct event *e)
{
	const struct native *n = e->relayed ? event_native(e, BYTES("host.name")) : NULL;

	return n ? n->value : bytes_make(NULL, 0);
}
