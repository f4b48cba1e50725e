/* For a person: an alert is a headline over labelled lines, and an event is one line. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_TEXT_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_TEXT_H

#include "output/format/encoder.h"

extern const struct encoder_ops text_encoder_ops;

#endif
