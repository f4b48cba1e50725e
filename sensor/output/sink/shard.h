/* Which of a fleet's streams a record goes to. Every sensor, of any version, must agree. */
#ifndef STRAYFLOW_OUTPUT_SINK_SHARD_H
#define STRAYFLOW_OUTPUT_SINK_SHARD_H

#include "base/json.h"

#define SHARD_SITE_SIZE 256

/*
 * The site that an ECS document's request or look-up went to: an address, or the registered domain
 * in lower case, so that data in a subdomain makes no difference. Empty if it names neither.
 */
struct bytes shard_site(const struct json_node *document, char text[SHARD_SITE_SIZE]);

/*
 * The record's shard, chosen by the ECS field at `path`, or by the site if `path` is empty. A
 * record that lacks the value is placed by its whole text.
 */
uint32_t shard_of(struct json_parser *parser, struct bytes record, struct bytes path,
                  uint32_t shards);

#endif
