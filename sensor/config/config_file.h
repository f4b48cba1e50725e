/* The configuration file, whose keys are rows of the options table (config/options.h). */
#ifndef STRAYFLOW_CONFIG_CONFIG_FILE_H
#define STRAYFLOW_CONFIG_CONFIG_FILE_H

#include "config/config.h"

/* Reads c->file, if there is one. What the command line gave stays as it is. */
int config_load(struct config *c, struct error *error);
/*
 * Makes `fresh` from the command line of `first`, whose text it borrows, and the file as it is
 * now. It changes nothing else, so any thread may call it. Free `fresh` after a failure too.
 */
int config_load_again(struct config *fresh, const struct config *first, struct error *error);

#endif
