/*
 * A stretch of a log, cut from its text so that another thread can parse it. It is cut only where
 * parsing it apart gives the same records as parsing straight through.
 */
#ifndef STRAYFLOW_SOURCE_LOGS_BLOCK_H
#define STRAYFLOW_SOURCE_LOGS_BLOCK_H

#include "source/logs/parser.h"

struct log_block {
	struct log_block *next; /* in the reader's queue, and then among the spent */
	bool ready;             /* its thread has parsed it, and lets the reader have it */
	struct text_input text;
	struct log_parser parser;
	struct log_parser start; /* as it was cut */
	bool needs_order;        /* its envelopes depend on each other, or on those around it */
	bool begun;              /* the reader has come to it */
	struct timestamp_context clock;
	uint64_t end_line;      /* the first that is not its own */
	struct record *records; /* NULL if there was no memory for them */
	size_t parsed, taken;
};

/* Takes the next stretch of the parser's text. NULL if there is no place to cut it nearby. */
struct log_block *log_block_cut(struct log_parser *from, struct timestamp_context clock);
/* Touches nothing but the block. It takes over the memory of `spent`, which may be NULL. */
void log_block_parse(struct log_block *b, struct log_block *spent);
/*
 * As log_parser_next(). A record that was parsed ahead lasts as long as the block, and says so in
 * its event's `backing`. Any other is parsed now, into `spare`.
 */
int log_block_next(struct log_block *b, struct record *spare, struct record **out,
                   struct error *error);
/* Frees the block and those after it. Accepts NULL. */
void log_block_free_all(struct log_block *b);

#endif
