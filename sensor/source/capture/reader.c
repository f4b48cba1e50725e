#include "source/capture/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define PLACE_SIZE 64

static const char *place(const struct reader *r, char text[PLACE_SIZE])
{
	if (!r->past_header)
		return "in its header";
	if (!r->packets)
		return "before its first whole packet";
	snprintf(text, PLACE_SIZE, "after packet %" PRIu64, r->packets);
	return text;
}

int reader_incomplete(const struct reader *r, int err, size_t held, struct error *error)
{
	char text[PLACE_SIZE];

	if (!err)
		return error_set(error, INPUT_CUT_SHORT,
		                 "%s: the capture is cut short at byte %" PRIu64 ", %s",
		                 input_name(r->input), input_offset(r->input) + held,
		                 place(r, text));
	struct error cause = *error;
	return error_set(error, err, "%s; the capture ends %s", cause.text, place(r, text));
}

void reader_describe_fault(const struct reader *r, struct error *error, const char *format, ...)
{
	char text[PLACE_SIZE], fault[256];
	va_list args;

	va_start(args, format);
	vsnprintf(fault, sizeof(fault), format, args);
	va_end(args);
	error_format(error, "%s: the capture is corrupt at byte %" PRIu64 ", %s: %s",
	             input_name(r->input), r->record, place(r, text), fault);
}
