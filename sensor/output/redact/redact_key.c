#include "output/redact/redact_key.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

#define MAX_KEY_FILE 4096

/* The file appears whole or not at all. If two processes race to make it, the first one wins. */
static int create(const char *path, const struct hash_key *key)
{
	struct buffer draft = { 0 }, text = { 0 };

	buffer_printf(&text, "%016jx%016jx\n", (uintmax_t)key->k0, (uintmax_t)key->k1);
	buffer_printf(&draft, "%s.XXXXXX", path);
	buffer_add_byte(&draft, '\0');
	char *name = (char *)draft.p;
	int fd = draft.failed || text.failed ? -1 : mkostemp(name, O_CLOEXEC);
	int err = fd < 0 ? -errno : file_write_all(fd, buffer_bytes(&text));

	if (fd >= 0) {
		if (!err && (fsync(fd) || (link(name, path) && errno != EEXIST)))
			err = -errno;
		close(fd);
		unlink(name);
	}
	buffer_free(&draft);
	buffer_free(&text);
	return err;
}

static bool parse(struct bytes text, struct hash_key *key)
{
	uint64_t halves[2] = { 0 };

	if (text.len != 2 * sizeof(halves))
		return false;
	for (size_t i = 0; i < text.len; i++) {
		int digit = ascii_hex_value(text.p[i]);

		if (digit < 0)
			return false;
		halves[i / 16] = halves[i / 16] << 4 | (unsigned)digit;
	}
	*key = (struct hash_key){ halves[0], halves[1] };
	return true;
}

/*
 * The daemon reads it with root's capabilities, in a folder that its user may write to. So a link
 * counts only if root made it, and a pipe must not stall the start.
 */
static int read_key(const char *path, struct buffer *text, struct error *error)
{
	const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	struct stat info;
	int fd = open(path, flags | O_NOFOLLOW);

	if (fd < 0 && errno == ELOOP) {
		if (lstat(path, &info) || info.st_uid)
			return error_set(error, -EIO, "%s: only root's symbolic link is followed",
			                 path);
		fd = open(path, flags);
	}
	if (fd < 0)
		return error_set(error, -EIO, "%s: %m", path);
	bool plain = !fstat(fd, &info) && S_ISREG(info.st_mode) &&
	             (info.st_nlink == 1 || info.st_uid == geteuid());
	int err = plain ? file_read_fd(fd, MAX_KEY_FILE, text) : 0;
	close(fd);
	if (!plain)
		return error_set(error, -EIO, "%s: not a regular file with one name", path);
	return err ? error_set(error, -EIO, "%s: %s", path, strerror(-err)) : 0;
}

int redact_load_key(struct hash_key *key, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	int err = hash_key_random(key);

	if (err)
		return error_set(error, -EIO, "cannot make a random key: %s", strerror(-err));
	if (!path)
		return 0;
	err = lstat(path, &(struct stat){ 0 }) ? create(path, key) : 0;
	/* A full disk must not keep the sensor from starting. */
	if (err == -ENOSPC || err == -EDQUOT) {
		log_warning("%s: cannot create the redaction key: %s; hashes will change at the "
		            "next start",
		            path, strerror(-err));
		return 0;
	}
	if (err)
		return error_set(error, -EIO, "%s: cannot create the redaction key: %s", path,
		                 strerror(-err));
	if (read_key(path, &text, error))
		err = -EIO;
	else if (!parse(bytes_trim(buffer_bytes(&text)), key))
		err = error_set(error, -EIO,
		                "%s: a redaction key is 32 hexadecimal digits; remove the file to "
		                "get a new one",
		                path);
	buffer_free(&text);
	return err;
}
