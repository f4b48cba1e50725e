/* The files of a recording: FILE is written, and FILE.1 to FILE.7 are ever older. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_RECORD_FILES_H
#define STRAYFLOW_SOURCE_CAPTURE_RECORD_FILES_H

#include <sys/types.h>

#include "base/error.h"

#define RECORD_FILE_COUNT 8

struct record_files {
	const char *path; /* borrowed */
	uint64_t max_total;
	int fd;        /* -1 after a rotation that failed half way */
	uint64_t size; /* of FILE */
};

/*
 * Starts an empty FILE. One that is there becomes FILE.1, unless it holds nothing but `header`.
 * Call record_files_close() even after a failure.
 */
int record_files_open(struct record_files *f, const char *path, uint64_t max_total,
                      struct bytes header, struct error *error);
void record_files_close(struct record_files *f);

int record_files_rotate(struct record_files *f);
/* Adds all of the blocks, or none. */
int record_files_add(struct record_files *f, struct bytes blocks);

#endif
