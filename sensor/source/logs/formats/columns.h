/* For the formats whose lines are values in a row. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_COLUMNS_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_COLUMNS_H

#include "source/logs/record.h"

#define COLUMNS_MAX 512

/* The names that a header gave. All zeroes has none. */
struct columns {
	struct arena arena;
	struct bytes names[COLUMNS_MAX];
	size_t count;
};

void columns_clear(struct columns *c);
/* Copies the name. False if there is no room. */
bool columns_add(struct columns *c, struct bytes name);
/* Takes the names from a line of words. */
void columns_from_words(struct columns *c, struct bytes line);

/*
 * The next word, between spaces or tabs. One in double quotes or brackets may hold spaces, and
 * comes without them; its escapes stay. It has a NULL `p` at the end of the line.
 */
struct bytes columns_next_word(struct bytes *rest);
/* Undoes \", \\, \xNN and the like, as web servers and Zeek write them. */
struct bytes columns_unescape(struct record *r, struct bytes text);
/* Adds a field, unless it is "-", which stands for none. */
void columns_put(struct record *r, struct bytes name, struct bytes value);
/* Adds the next words under these names, which are separated by spaces. Returns how many there
 * were. */
size_t columns_put_words(struct record *r, const char *names, struct bytes *rest);
static inline bool columns_is_directive(struct bytes line)
{
	return bytes_starts(line, BYTES("#"));
}

/* Whether the text is one or more digits. */
bool columns_is_number(struct bytes text);

#endif
