/* The folder `spool` in the state folder: which spool in it belongs to which destination. */
#ifndef STRAYFLOW_OUTPUT_SPOOL_SPOOL_FOLDER_H
#define STRAYFLOW_OUTPUT_SPOOL_SPOOL_FOLDER_H

#include "output/spool/spool.h"

struct spool_claim {
	const char *format, *destination; /* the second holds no password */
	struct spool *spool;              /* the result; NULL if the disk is too full to make one */
};

/*
 * Opens each claim's spool, with an equal share of max_bytes. Records that wait for a destination
 * which no claim names go to the one that replaced it, if that is plain to see; otherwise they
 * are kept, counted and warned of. The caller closes the spools, after a failure too.
 * `state` is the state folder's descriptor, or the negative errno of opening it.
 */
int spool_folder_open(int state, const char *state_dir, struct spool_claim *claims, size_t count,
                      uint64_t max_bytes, struct counters *counters, struct error *error);

#endif
