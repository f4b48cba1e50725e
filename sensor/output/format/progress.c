#include "output/format/progress.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/timestamp.h"
#include "output/format/terminal.h"

#define QUIET_START (500 * MILLISECOND)
#define REDRAW (100 * MILLISECOND)
#define BAR_CELLS 24
#define MEGABYTE 1e6

void progress_init(struct progress *p, bool wanted, int64_t now)
{
	const char *kind = getenv("TERM");

	p->enabled = wanted && isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
	p->started = now;
	p->next_draw = now + QUIET_START;
}

void progress_render(struct buffer *out, uint64_t done, uint64_t total, int64_t elapsed,
                     size_t columns)
{
	double seconds = (double)(elapsed > 0 ? elapsed : 1) / (double)SECOND;
	double megabytes = (double)done / MEGABYTE;
	size_t end = out->len + columns;

	if (total) {
		double part = done < total ? (double)done / (double)total : 1;

		buffer_printf(out, "%3d%% [", (int)(part * 100));
		for (int cell = 0; cell < BAR_CELLS; cell++)
			buffer_add_byte(out, cell < (int)(part * BAR_CELLS) ? '#' : '.');
		buffer_printf(out, "] %.1f of %.1f MB, %.1f MB/s", megabytes,
		              (double)total / MEGABYTE, megabytes / seconds);
		if (done)
			buffer_printf(out, ", %.0f s left", seconds / part - seconds);
	} else {
		buffer_printf(out, "%.1f MB read, %.1f MB/s", megabytes, megabytes / seconds);
	}
	while (out->len < end && !out->failed)
		buffer_add_byte(out, ' ');
	if (out->len > end)
		out->len = end;
}

/*
 * The bar fills its line, and goes out in one write. So a message from any thread that knows
 * nothing of the bar wraps to a line of its own.
 */
void progress_update(struct progress *p, uint64_t done, uint64_t total, int64_t now)
{
	struct buffer line = { 0 };

	if (!p->enabled || now < p->next_draw)
		return;
	p->next_draw = now + REDRAW;
	buffer_add_byte(&line, '\r');
	progress_render(&line, done, total, now - p->started,
	                terminal_style_of(STDERR_FILENO).columns);
	atomic_store(&p->shown, true);
	file_write_all(STDERR_FILENO, buffer_bytes(&line));
	buffer_free(&line);
}

void progress_end(struct progress *p)
{
	if (atomic_load(&p->shown))
		file_write_all(STDERR_FILENO, BYTES(TERMINAL_ERASE_LINE));
	atomic_store(&p->shown, false);
	p->enabled = false;
}
