/* What the columns of a table mean, and their values as spreadsheets spell them. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_SHEET_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_SHEET_H

#include "source/logs/formats/columns.h"

/* All zeroes has no columns. */
struct sheet {
	struct columns columns;
	struct sheet_column {
		enum field field;       /* FIELD_COUNT if it has none of our names */
		size_t time_rank;       /* of record_time_rank() */
		enum decimal_mark mark; /* that its numbers have shown so far */
	} meanings[COLUMNS_MAX];
	bool has_time, has_lookups;
	enum decimal_mark usual_mark; /* that goes with the separator, if one does */

	/* Of the present row. */
	struct bytes values[COLUMNS_MAX];
};

/* Forgets the columns, and frees their names. */
void sheet_clear(struct sheet *t);
/* False if there is no room. */
bool sheet_add_column(struct sheet *t, struct bytes name);
/* Whether the row of `values` holds the units below the header, or the totals below the rows. */
bool sheet_is_units(const struct sheet *t);
bool sheet_is_totals(const struct sheet *t);
/* Makes the record from `values`. An empty one is no field. */
void sheet_read_row(struct sheet *t, struct record *r);

#endif
