#include "enforce/quarantine_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

#define HEAD "strayflow quarantine 1"
#define MAX_BYTES ((size_t)(QUARANTINE_MAX_AGENTS + 1) * (QUARANTINE_MAX_ID + 2))

int quarantine_file_parse(struct quarantine *q, struct bytes text, struct error *error)
{
	if (text.len && !bytes_equal(bytes_trim(bytes_split(&text, '\n')), BYTES(HEAD)))
		return error_set(error, -EINVAL, "line 1 is not '" HEAD "'");
	for (size_t line = 2; text.len; line++) {
		struct bytes id = bytes_trim(bytes_split(&text, '\n'));
		int err = id.len ? quarantine_add(q, id, 0) : 0;

		if (err == -ENOMEM)
			return error_no_memory(error);
		if (err == -EINVAL)
			return error_set(error, err, "line %zu is no agent's id", line);
	}
	return 0;
}

int quarantine_file_load(struct quarantine *q, int folder, const char *name, struct error *error)
{
	struct buffer text = { 0 };
	int err = file_read_at(folder, name, MAX_BYTES, &text);

	if (err == -ENOENT)
		err = 0;
	else if (err)
		error_format(error, "cannot read it: %s", strerror(-err));
	else
		err = quarantine_file_parse(q, buffer_bytes(&text), error);
	buffer_free(&text);
	return err;
}

static void add_line(void *text, struct bytes id, bool quarantined)
{
	(void)quarantined;
	buffer_printf(text, "%.*s\n", BYTES_ARG(id));
}

static int replace(int folder, const char *name, struct bytes text)
{
	char fresh[64];

	snprintf(fresh, sizeof(fresh), "%s.new", name);
	int fd = openat(folder, fresh, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	int err = file_write_all(fd, text);
	close(fd);
	return err ? err : renameat(folder, fresh, folder, name) ? -errno : 0;
}

int quarantine_file_save(const struct quarantine *q, int folder, const char *name)
{
	struct buffer text = { 0 };

	buffer_add_text(&text, HEAD "\n");
	quarantine_each(q, add_line, &text);
	int err = text.failed ? -ENOMEM : replace(folder, name, buffer_bytes(&text));
	buffer_free(&text);
	return err;
}
