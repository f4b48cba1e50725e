/* Which of a fleet's streams a record goes to. Every sensor, of any version, must agree. */
#ifndef STRAYFLOW_OUTPUT_SINK_SHARD_H
#define STRAYFLOW_OUTPUT_SINK_SHARD_H

#include "base/json.h"

#define SHARD_SITE_SIZE 256

/*
 * Whom an ECS document's request or look-up was for: an address, or a name cut down to its site,
 * in lower case, so that data in a subdomain makes no difference. Empty if there is neither.
 */
struct bytes shard_site(const struct json_node *document, char text[SHARD_SITE_SIZE]);

/* By the ECS field at `path`, or with none by the site. Without that key, by the whole record. */
uint32_t shard_of(struct json_parser *parser, struct bytes record, struct bytes path,
                  uint32_t shards);

#endif
