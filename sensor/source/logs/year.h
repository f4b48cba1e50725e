/* --year names the year of a file's first time that has none. Later ones follow the calendar. */
#ifndef STRAYFLOW_SOURCE_LOGS_YEAR_H
#define STRAYFLOW_SOURCE_LOGS_YEAR_H

#include "source/logs/record.h"

/* Start with all zeroes. */
struct year {
	int passed;   /* New Years since the first time */
	int64_t last; /* the last time that had no year */
};

/* Corrects the record's time. Call it in the file's order, whichever thread parsed the record. */
void year_follow(struct year *y, struct record *r);

#endif
