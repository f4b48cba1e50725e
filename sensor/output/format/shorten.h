/*
 * Makes an encoded record fit a size, as a whole record of its format that says it was shortened.
 * Long values end in "...", and long lists lose their last members. Each function adds the result
 * to `out`, or adds nothing and is false.
 */
#ifndef STRAYFLOW_OUTPUT_FORMAT_SHORTEN_H
#define STRAYFLOW_OUTPUT_FORMAT_SHORTEN_H

#include "base/json.h"

bool shorten_json(struct buffer *out, const struct json_node *document,
                  size_t room); /* ECS, OCSF */
bool shorten_cef(struct buffer *out, struct bytes record, size_t room);
bool shorten_text(struct buffer *out, struct bytes record, size_t room);

/* What follows the header's first n fields. */
struct bytes cef_after_fields(struct bytes record, unsigned n);

#endif
