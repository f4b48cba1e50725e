/* The JSON objects of a text: one a line, back to back, or in arrays, as in {"Records": [ ]}. */
#ifndef STRAYFLOW_SOURCE_LOGS_JSON_STREAM_H
#define STRAYFLOW_SOURCE_LOGS_JSON_STREAM_H

#include "base/json.h"
#include "base/text_input.h"

#define JSON_STREAM_MAX_RECORD ((size_t)4 << 20)

/* Start with { .text = ..., .line = 1 }. */
struct json_stream {
	struct text_input *text;
	uint64_t line;
	size_t indent;   /* bytes since the line began, while they are all blank */
	size_t pending;  /* the last object, which is consumed when the next is asked for */
	bool in_records; /* inside the array of an object that only holds records */
	bool separated;  /* a comma has come since the last object */
	struct json_parser parser;
};

/* An object, or else what stands where one should. Borrowed until the next call. */
struct json_item {
	uint64_t line;
	const struct json_node *object;
	const char *problem;
};

/* Whether the text starts as such a stream does. */
bool json_stream_recognise(struct bytes start);
/* 1 with an item, 0 at the end, or a negative errno if the input fails. */
int json_stream_next(struct json_stream *s, struct json_item *item, struct error *error);
/* Ends the last item, so that the text stands just behind it. */
void json_stream_release(struct json_stream *s);
void json_stream_free(struct json_stream *s);

#endif
