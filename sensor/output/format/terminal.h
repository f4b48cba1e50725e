/* Text for a person. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_TERMINAL_H
#define STRAYFLOW_OUTPUT_FORMAT_TERMINAL_H

#include "base/buffer.h"
#include "event/alert.h"

#define TERMINAL_ERASE_LINE "\r\033[K"

/* Select Graphic Rendition parameters (ECMA-48, 8.3.117). */
#define PAINT_BOLD "1"
#define PAINT_DIM "2"
#define PAINT_WARNING "33"

struct terminal_style {
	bool colour;
	size_t columns;
};

/* For what is no terminal, such as -1: no colour, and a generous width. */
struct terminal_style terminal_style_of(int fd);
const char *terminal_level_paint(enum level level);

/* Both add nothing unless the style has colour. */
void terminal_paint(struct buffer *out, struct terminal_style style, const char *paint);
void terminal_plain(struct buffer *out, struct terminal_style style);

/* Adds untrusted text, escaped. If it is wider than `columns`, "..." replaces its middle. */
void terminal_add_text(struct buffer *out, struct bytes text, size_t columns);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#endif
