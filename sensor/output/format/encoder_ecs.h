/*
 * Elastic Common Schema, as nested objects. The dotted paths of encoder_ecs_columns.c and of
 * event/fields.def are merged into one tree at the start; a document is one walk of that tree.
 */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_ECS_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_ECS_H

#include "output/format/encoder.h"

extern const struct encoder_ops ecs_encoder_ops;

#endif
