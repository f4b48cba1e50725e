#include "cmd/doctor/findings.h"

#include <stdio.h>

#include "base/text.h"

void doctor_section(const char *title)
{
	printf("%s\n", title);
	fflush(stdout);
}

PRINTF_LIKE(2, 0) static void print_line(const char *label, const char *format, va_list args)
{
	struct buffer text = { 0 }, safe = { 0 };

	buffer_vprintf(&text, format, args);
	text_add_printable(&safe, buffer_bytes(&text));
	printf("  %-6s%s\n", label, buffer_text(&safe));
	fflush(stdout); /* it keeps its place among the messages on stderr */
	buffer_free(&text);
	buffer_free(&safe);
}

void doctor_say(struct doctor *d, enum verdict verdict, const char *format, ...)
{
	static const char *const labels[VERDICT_COUNT] = { "ok", "warn", "FAIL" };
	va_list args;

	d->verdicts[verdict]++;
	va_start(args, format);
	print_line(labels[verdict], format, args);
	va_end(args);
}

void doctor_fix(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	print_line("      fix: ", format, args);
	va_end(args);
}

void doctor_server_failed(struct doctor *d, const char *name, int err, const struct error *error)
{
	doctor_say(d, VERDICT_FAIL, "%s: %s", name, error->text);
	doctor_fix("%s", err == -EAGAIN ? "check the server, its address and the way to it"
	                                : "correct the URL, or the server's settings");
}
