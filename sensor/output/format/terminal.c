#include "output/format/terminal.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

#define FILE_COLUMNS 240
#define USUAL_COLUMNS 80
#define ELLIPSIS "..."

struct terminal_style terminal_style_of(int fd)
{
	const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");
	struct winsize size;

	if (fd < 0 || !isatty(fd))
		return (struct terminal_style){ false, FILE_COLUMNS };
	return (struct terminal_style){
		.colour = !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0),
		.columns =
			!ioctl(fd, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : USUAL_COLUMNS,
	};
}

const char *terminal_level_paint(enum level level)
{
	static const char *const paints[LEVEL_COUNT] = {
		[LEVEL_INFORMATIONAL] = "34", [LEVEL_LOW] = "36",           [LEVEL_MEDIUM] = "1;33",
		[LEVEL_HIGH] = "1;31",        [LEVEL_CRITICAL] = "1;97;41",
	};

	return paints[level];
}

void terminal_paint(struct buffer *out, struct terminal_style style, const char *paint)
{
	if (!style.colour)
		return;
	buffer_add(out, BYTES("\033["));
	buffer_add_text(out, paint);
	buffer_add_byte(out, 'm');
}

void terminal_plain(struct buffer *out, struct terminal_style style)
{
	terminal_paint(out, style, "0");
}

static bool continues_character(uint8_t c)
{
	return (c & 0xc0) == 0x80;
}

/* Widths are counted in bytes, and no character is wider than its UTF-8 is long. */
void terminal_add_text(struct buffer *out, struct bytes text, size_t columns)
{
	const size_t mark = strlen(ELLIPSIS);
	size_t start = out->len;

	text_add_printable(out, text);
	if (columns < 4 * mark)
		columns = 4 * mark;
	if (out->failed || out->len - start <= columns)
		return;
	size_t head_end = start + (columns - mark) * 2 / 3;
	size_t tail = out->len - (columns - mark - (head_end - start));

	while (head_end > start && continues_character(out->p[head_end]))
		head_end--;
	while (tail < out->len && continues_character(out->p[tail]))
		tail++;
	memmove(out->p + head_end + mark, out->p + tail, out->len - tail);
	memcpy(out->p + head_end, ELLIPSIS, mark);
	out->len = head_end + mark + out->len - tail;
}
