#include "engine/stats.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/json_write.h"
#include "privsep/privsep.h"
#include "privsep/privsep_files.h"

#define FLAGS (O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY)

int stats_open(const char *path, struct error *error)
{
	int fd = privsep_connected() ? privsep_open(path, FLAGS) : open(path, FLAGS, 0644);
	int cause = errno;

	return fd >= 0 ? fd
	               : error_set(error, -cause, "%s: cannot write the counters: %s", path,
	                           strerror(cause));
}

int stats_write(int fd, const char *path, const struct counters *counters, struct error *error)
{
	struct buffer text = { 0 };
	struct json_writer w = { .out = &text };
	const struct counter_def *def;
	uint64_t value;

	json_begin_object(&w);
	for (size_t at = 0; (def = counters_at(counters, at, &value)); at++) {
		json_key(&w, bytes_of(def->name));
		json_number(&w, (int64_t)value);
	}
	json_end_object(&w);
	buffer_add_byte(&text, '\n');
	int err = text.failed ? -ENOMEM : file_write_all(fd, buffer_bytes(&text));
	buffer_free(&text);
	return err ? error_set(error, err, "%s: cannot write the counters: %s", path,
	                       strerror(-err))
	           : 0;
}
