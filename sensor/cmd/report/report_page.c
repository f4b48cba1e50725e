#include "cmd/report/report_page.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_write.h"
#include "base/timestamp.h"

#define DATA_VERSION 1
#define FLUSH_AT 65536

#define EMBED(name, file)                                                                          \
	__asm__(".pushsection .rodata\n" #name ":\n.incbin \"" file "\"\n.byte 0\n.popsection\n"); \
	extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(report_html, "page.html");
EMBED(report_style, "page.css");
EMBED(report_script, "page.js");

struct page {
	struct report_alerts *alerts;
	int fd, err;
	struct buffer json;
	struct json_writer w;
};

static void emit(struct page *p, struct bytes text)
{
	if (!p->err)
		p->err = file_write_all(p->fd, text);
}

/* Inside a script element only "<" means anything to HTML, and JSON has it only in strings. */
static void flush_json(struct page *p, size_t at_least)
{
	struct buffer safe = { 0 };

	if (p->json.len < at_least)
		return;
	for (struct bytes rest = buffer_bytes(&p->json); rest.len;) {
		size_t plain = bytes_find(rest, '<');

		buffer_add(&safe, bytes_first(rest, plain));
		if (plain < rest.len)
			buffer_add(&safe, BYTES("\\u003c"));
		rest = bytes_after(rest, plain + 1);
	}
	if (safe.failed || p->json.failed)
		p->err = -ENOMEM;
	emit(p, buffer_bytes(&safe));
	buffer_free(&safe);
	buffer_clear(&p->json);
}

/* Writes the table's texts as a JSON array, or their tags if `write` is NULL. */
static void put_table(struct page *p, const char *key, const struct intern *table,
                      void (*write)(struct json_writer *w, struct bytes text))
{
	json_key(&p->w, bytes_of(key));
	json_begin_array(&p->w);
	for (const struct intern_entry *e = NULL; (e = intern_next(table, e));) {
		if (write)
			write(&p->w, bytes_make(e->text, e->len));
		else
			json_number(&p->w, e->tag);
		flush_json(p, FLUSH_AT);
	}
	json_end_array(&p->w);
}

static void put_incidents(struct page *p)
{
	const struct report_row *rows = report_alerts_sort(p->alerts);
	size_t count = p->alerts->counts[REPORT_ALERTS];

	json_key(&p->w, BYTES("incidents"));
	json_begin_array(&p->w);
	for (size_t i = 0; i < count; i++) {
		if (!i || rows[i].incident != rows[i - 1].incident)
			json_begin_array(&p->w);
		json_raw(&p->w, bytes_make(p->alerts->text.p + rows[i].at, rows[i].len));
		if (i + 1 == count || rows[i].incident != rows[i + 1].incident)
			json_end_array(&p->w);
		flush_json(p, FLUSH_AT);
	}
	json_end_array(&p->w);
}

static void emit_data(struct page *p)
{
	static const char *const counts[REPORT_COUNTS] = {
		[REPORT_ALERTS] = "alerts",     [REPORT_DUPLICATES] = "duplicates",
		[REPORT_OVERFLOW] = "overflow", [REPORT_EVENTS] = "events",
		[REPORT_FILTERED] = "filtered", [REPORT_UNREADABLE] = "unreadable",
	};
	const struct report_alerts *b = p->alerts;

	p->w = (struct json_writer){ .out = &p->json, .printable = true };
	json_begin_object(&p->w);
	json_key(&p->w, BYTES("version"));
	json_number(&p->w, DATA_VERSION);
	json_key(&p->w, BYTES("program"));
	json_string(&p->w, BYTES("Strayflow " STRAYFLOW_VERSION));
	json_key(&p->w, BYTES("made"));
	json_number(&p->w, timestamp_now() / MICROSECOND);
	json_key(&p->w, BYTES("redacted"));
	json_bool(&p->w, !b->options.no_redact);
	for (size_t i = 0; i < REPORT_COUNTS; i++) {
		json_key(&p->w, bytes_of(counts[i]));
		json_number(&p->w, (int64_t)b->counts[i]);
	}
	put_table(p, "inputs", &b->notes[REPORT_INPUTS], json_string);
	put_table(p, "problems", &b->notes[REPORT_PROBLEMS], json_string);
	put_table(p, "hosts", &b->hosts, json_string);
	put_table(p, "rules", &b->rules, json_raw);
	put_table(p, "names", &b->names, json_string);
	put_table(p, "values", &b->values, json_string);
	put_table(p, "nameOf", &b->values, NULL);
	put_incidents(p);
	json_end_object(&p->w);
	flush_json(p, 0);
}

/* The Content Security Policy admits the page's own style and script by their hashes. */
static void emit_hash(struct page *p, const char *text)
{
	uint8_t digest[SHA256_DIGEST_LENGTH], base64[2 * SHA256_DIGEST_LENGTH];

	if (!EVP_Digest(text, strlen(text), digest, NULL, EVP_sha256(), NULL))
		p->err = -ENOMEM;
	else
		emit(p,
		     bytes_make(base64, (size_t)EVP_EncodeBlock(base64, digest, sizeof(digest))));
}

/* Fills each @slot@ of the HTML. */
static int write_to(int fd, struct report_alerts *alerts)
{
	struct page p = { .alerts = alerts, .fd = fd };

	for (struct bytes rest = bytes_of(report_html); rest.len;) {
		emit(&p, bytes_split(&rest, '@'));
		struct bytes slot = bytes_split(&rest, '@');
		const char *file =
			bytes_starts(slot, BYTES("style")) ? report_style : report_script;

		if (bytes_equal(slot, BYTES("data")))
			emit_data(&p);
		else if (bytes_ends(slot, BYTES("-hash")))
			emit_hash(&p, file);
		else if (slot.len)
			emit(&p, bytes_of(file));
	}
	buffer_free(&p.json);
	return p.err;
}

static int write_and_close(int fd, struct report_alerts *alerts)
{
	int err = fd < 0 ? -errno : write_to(fd, alerts);

	return fd >= 0 && close(fd) && !err ? -errno : err;
}

static int replace(const char *path, struct report_alerts *alerts)
{
	char *draft;

	if (asprintf(&draft, "%s.XXXXXX", path) < 0)
		return -ENOMEM;
	int fd = mkostemp(draft, O_CLOEXEC);
	int err = write_and_close(fd, alerts);

	if (!err && rename(draft, path))
		err = -errno;
	if (err && fd >= 0)
		unlink(draft);
	free(draft);
	return err;
}

/* Whether the path is a link to a descriptor, such as /dev/stderr, which must not be replaced. */
static bool names_descriptor(const char *path)
{
	struct bytes name = bytes_of(path);

	return bytes_equal(name, BYTES("/dev/stderr")) || bytes_equal(name, BYTES("/dev/stdin")) ||
	       bytes_starts(name, BYTES("/dev/fd/")) || bytes_starts(name, BYTES("/proc/"));
}

int report_page_check(const char *path, struct error *error)
{
	static const char start[] = "<!doctype html>";
	char head[sizeof(start)] = "";
	struct stat info;

	if (strcmp(path, "-") == 0 || bytes_ends(bytes_of(path), BYTES(".html")) ||
	    stat(path, &info) || !S_ISREG(info.st_mode) || !info.st_size)
		return 0;
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	bool page = fd >= 0 && read(fd, head, sizeof(head) - 1) > 0 && strcmp(head, start) == 0;

	if (fd >= 0)
		close(fd);
	return page ? 0
	            : error_set(error, -EINVAL,
	                        "%s exists and is no page; remove it, or give -o another name",
	                        path);
}

int report_page_write(struct report_alerts *alerts, const char *path, struct error *error)
{
	bool standard = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
	struct stat info;
	int err;

	if (standard)
		err = write_to(STDOUT_FILENO, alerts);
	else if (names_descriptor(path))
		err = write_and_close(open(path, O_WRONLY | O_TRUNC | O_CLOEXEC), alerts);
	else if (!stat(path, &info) && !S_ISREG(info.st_mode))
		err = write_and_close(open(path, O_WRONLY | O_CLOEXEC), alerts);
	else
		err = replace(path, alerts);
	if (!err)
		return 0;
	return error_set(error, -EIO, "%s: cannot write the page: %s",
	                 standard ? "standard output" : path, strerror(-err));
}
