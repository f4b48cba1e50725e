/* The file that `learn` proposes. Text from traffic reaches it only as quoted scalars. */
#ifndef STRAYFLOW_CMD_LEARN_LEARN_WRITE_H
#define STRAYFLOW_CMD_LEARN_LEARN_WRITE_H

#include "cmd/learn/learn_store.h"

/* Adds the YAML file of all entries that are not refused. */
void learn_write(const struct learn_store *store, struct buffer *out);

#endif
