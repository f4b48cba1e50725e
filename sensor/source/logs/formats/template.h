/* A line format that the user gave as the producer's own format string. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_TEMPLATE_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_TEMPLATE_H

#include "base/error.h"
#include "source/logs/formats/access.h"
#include "source/logs/formats/log_format.h"

#define TEMPLATE_MAX_LENGTH 8192
#define TEMPLATE_MAX_STEPS 128
#define TEMPLATE_MAX_NAME 64

/* What a value may hold. */
enum template_shape {
	SHAPE_WORD, /* no blank, but for those of a list */
	SHAPE_NUMBER,
	SHAPE_TEXT,
	SHAPE_QUOTED, /* no quote without a backslash */
};

/* One variable, and the fixed text that follows it. */
struct template_step {
	char name[TEMPLATE_MAX_NAME];
	enum access_part part;
	enum template_shape shape;
	uint8_t blanks;    /* that the value holds at least, as a date does */
	uint8_t lead;      /* what it starts with, where no fixed text stands before it; or 0 */
	uint8_t separator; /* of a date whose order its digits do not show; or 0 */
	bool day_first, is_utc;
	struct bytes after;
};

/* It points into itself, so it cannot be moved. It owns no other memory. */
struct line_template {
	struct log_format format;
	struct bytes before;
	struct template_step steps[TEMPLATE_MAX_STEPS];
	size_t count;
	bool escapes;  /* values have backslash escapes */
	bool is_squid; /* its requests leave, and its values may be padded */
	uint8_t text[TEMPLATE_MAX_LENGTH];
};

/* Fills in `format`. The name is a constant. */
void template_make_format(struct line_template *t, const char *name);

/* Whether the text is meant as a format string rather than as a format's name. */
bool template_is_meant(const char *text);
/*
 * Reads nginx's log_format, Apache's LogFormat or Squid's logformat, with or without the directive
 * and its quotes. The caller passes the result to free(). -EINVAL names the place of a fault.
 */
int template_compile(struct line_template **out, const char *text, struct error *error);

#endif
