#include "flow/flow.h"

unsigned flow_key_make(struct flow_key *key, enum transport transport, const struct endpoint *from,
                       const struct endpoint *to)
{
	unsigned end = from->port != to->port ? from->port > to->port
	                                      : memcmp(from->address.bytes, to->address.bytes,
	                                               sizeof(to->address.bytes)) > 0;

	key->ends[end] = *from;
	key->ends[!end] = *to;
	key->transport = transport;
	return end;
}

uint64_t flow_key_hash(const struct flow_set *set, const struct flow_key *key)
{
	return table_hash(&set->index, bytes_make(key, sizeof(*key)));
}

bool flow_key_is_local(const struct flow_key *key)
{
	const struct address *a = &key->ends[0].address, *b = &key->ends[1].address;

	return address_is_loopback(a) || address_is_loopback(b) || address_equal(a, b);
}

struct flow *flow_next(const struct flow_set *set, const struct flow_key *key, uint64_t hash,
                       const struct flow *after)
{
	for (struct table_node *node = after ? table_find_next(&after->node)
	                                     : table_find(&set->index, hash);
	     node; node = table_find_next(node)) {
		struct flow *f = CONTAINER_OF(node, struct flow, node);

		if (memcmp(&f->key, key, sizeof(*key)) == 0)
			return f;
	}
	return NULL;
}
