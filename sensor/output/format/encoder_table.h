/* The output formats, by the name that --format takes. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_TABLE_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_TABLE_H

#include "output/format/encoder_cef.h"
#include "output/format/encoder_ecs.h"
#include "output/format/encoder_ocsf.h"
#include "output/format/encoder_text.h"

/* The format of this name, or -EINVAL. */
int encoder_find(const struct encoder_ops **out, const char *name, struct error *error);

#endif
