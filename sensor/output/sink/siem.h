/*
 * A SIEM's HTTP intake: Splunk's event collector, or the bulk API of Elasticsearch and OpenSearch.
 * Unlike a sink, it may take some records of a batch, refuse others, and leave the rest for later.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_SIEM_H
#define STRAYFLOW_OUTPUT_SINK_SIEM_H

#include "base/error.h"
#include "output/sink/siem_record.h"

struct siem;

/* Reads the token, and does not touch the network. Only wrong usage is -EINVAL. */
int siem_open(struct siem **out, const char *destination, int stop_fd, struct error *error);
void siem_close(struct siem *s); /* accepts NULL */
/* For messages. No message of this module holds the token. */
const char *siem_name(const struct siem *s);
bool siem_needs_json(const struct siem *s);
/* The default data stream refuses whatever lacks @timestamp. */
bool siem_needs_ecs(const struct siem *s);

/*
 * Sends the records that wait, and sets their outcomes. It fails if any still waits: -EAGAIN may
 * pass by itself, and all else needs a person. `retry_after` gets the pause that the server asks
 * for.
 */
int siem_send(struct siem *s, struct siem_record *records, size_t count, int64_t *retry_after,
              struct error *error);

#endif
