/*
 * ArcSight's Common Event Format, version 0. A field has its key from the extension dictionary if
 * there is one, and otherwise a custom key made from its ECS path. No key comes from the input.
 */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_CEF_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_CEF_H

#include "output/format/encoder.h"

extern const struct encoder_ops cef_encoder_ops;

#endif
