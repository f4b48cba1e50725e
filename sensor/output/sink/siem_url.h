/* Reads a SIEM's URL: its scheme chooses the API, and its query holds the settings. */
#ifndef STRAYFLOW_OUTPUT_SINK_SIEM_URL_H
#define STRAYFLOW_OUTPUT_SINK_SIEM_URL_H

#include "output/sink/siem_api.h"

/* Whether the destination's scheme is one of a SIEM. */
bool siem_knows(const char *destination);
/* The text lives in the arena. A message never holds a parameter's value. */
int siem_url_parse(struct siem_url *out, struct arena *arena, const char *text,
                   struct error *error);

#endif
