/* Folders that a test makes for itself. */
#ifndef STRAYFLOW_TESTS_SCRATCH_H
#define STRAYFLOW_TESTS_SCRATCH_H

/* Removes the folder with all in it, and follows no link. 0 on success. */
int scratch_remove(const char *folder);

#endif
