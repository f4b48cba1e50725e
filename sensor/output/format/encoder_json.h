/* The JSON values that several formats write alike. Each adds nothing if it has nothing. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_JSON_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_JSON_H

#include "base/json_write.h"
#include "event/alert.h"

/* The event must have the field. */
void encoder_json_field(struct json_writer *w, const struct event *e, enum field field);
/* A log record's own fields, as one object. */
void encoder_json_natives(struct json_writer *w, const struct event *e);
/* An array of objects with `field` and `value`. */
void encoder_json_values(struct json_writer *w, const struct alert_value *values, size_t count);

#endif
