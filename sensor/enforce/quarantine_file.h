/*
 * The quarantine as a file of the state folder: the line "strayflow quarantine 1", then one agent's
 * id a line, the earliest first.
 */
#ifndef STRAYFLOW_ENFORCE_QUARANTINE_FILE_H
#define STRAYFLOW_ENFORCE_QUARANTINE_FILE_H

#include "base/error.h"
#include "enforce/quarantine.h"

/* Adds the agents of a file's text. A message names the line, and not the file. */
int quarantine_file_parse(struct quarantine *q, struct bytes text, struct error *error);
/* The same for a file. One that is missing holds no agent. */
int quarantine_file_load(struct quarantine *q, int folder, const char *name, struct error *error);
/* Replaces the file in one step. It does not wait for the disk: agents end with the kernel. */
int quarantine_file_save(const struct quarantine *q, int folder, const char *name);

#endif
