/* Writes compact JSON. Start with { .out = buffer }; the writer places the commas. */
#ifndef STRAYFLOW_BASE_JSON_WRITE_H
#define STRAYFLOW_BASE_JSON_WRITE_H

#include "base/buffer.h"

/* In JSON, what precedes the two hexadecimal digits of a byte that is not UTF-8. */
#define JSON_BYTE_ESCAPE "\\uFFFD\\\\x"

struct json_writer {
	struct buffer *out;
	bool after_value;
	bool printable; /* strings come from text_add_printable(), whose escapes stay as they are */
};

void json_begin_object(struct json_writer *w);
void json_end_object(struct json_writer *w);
void json_begin_array(struct json_writer *w);
void json_end_array(struct json_writer *w);
void json_key(struct json_writer *w, struct bytes key);
/*
 * Control characters are escaped. A byte that is not UTF-8 becomes five characters: U+FFFD and
 * \xNN. Where the text itself holds those five, its U+FFFD is written as three such bytes, so
 * different texts never give the same string. All other UTF-8 keeps its value.
 */
void json_string(struct json_writer *w, struct bytes text);
void json_number(struct json_writer *w, int64_t number);
void json_bool(struct json_writer *w, bool value);
/* A value that is JSON already. */
void json_raw(struct json_writer *w, struct bytes json);

#endif
