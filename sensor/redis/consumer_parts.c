#include "redis/consumer_parts.h"

void consumer_disconnect(struct redis_consumer *c)
{
	redis_close(c->client);
	redis_close(c->monitor);
	c->client = c->monitor = NULL;
	c->prepared = c->monitoring = c->ping_due = false;
}

int consumer_call(struct redis_consumer *c, const struct bytes *words, size_t count,
                  struct redis_value *reply, struct error *error)
{
	int err = c->client ? 0 : redis_connect(&c->client, &c->url, c->options.limits, error);

	if (!err) {
		redis_command(c->client, words, count);
		err = redis_reply_value(c->client, reply, error);
	}
	if (err)
		consumer_disconnect(c);
	return err;
}

void consumer_add(struct redis_consumer *c, struct bytes id, struct bytes document)
{
	document = arena_copy(&c->arena, document);
	id = id.p ? arena_copy(&c->arena, id) : document;
	c->documents.failed |= !document.p || !id.p;
	buffer_add(&c->documents, bytes_make(&document, sizeof(document)));
	buffer_add(&c->ids, bytes_make(&id, sizeof(id)));
	c->count++;
}

/* Other producers give the field other names, so the first value is the fallback. */
struct bytes consumer_stream_document(const struct redis_value *entry)
{
	const struct redis_value *fields = consumer_item(entry, 1);

	for (size_t i = 0; i + 1 < fields->count; i += 2)
		if (bytes_equal(fields->items[i].text, BYTES(REDIS_STREAM_FIELD)))
			return fields->items[i + 1].text;
	return consumer_item(fields, 1)->text;
}
