#include "packages/installed.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/timestamp.h"
#include "packages/version.h"

#define METADATA_HEAD 8192 /* the version is among the first three fields */
#define MAX_PACKAGE_JSON ((size_t)1 << 20)
#define TRIES 8 /* a rename anywhere on the host can make openat2() ask for another */

int installed_open(int root, struct bytes path, int flags)
{
	const struct open_how how = { .flags = (uint64_t)(flags | O_CLOEXEC),
		                      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	char name[PATH_MAX];

	if (snprintf(name, sizeof(name), "/%.*s", BYTES_ARG(path)) >= PATH_MAX)
		return -ENAMETOOLONG;
	for (int i = 0; i < TRIES; i++) {
		int fd = (int)syscall(SYS_openat2, root, name, &how, sizeof(how));

		if (fd >= 0 || errno != EAGAIN)
			return fd < 0 ? -errno : fd;
	}
	return -EAGAIN;
}

/* Opening a device has effects, and so has reading some files of /proc, which have no size. */
int installed_read(int root, struct bytes path, size_t max, struct buffer *out)
{
	char name[sizeof("/proc/self/fd/-2147483648")];
	int found = installed_open(root, path, O_PATH), err = 0;
	struct stat info;

	buffer_clear(out);
	if (found < 0)
		return found;
	snprintf(name, sizeof(name), "/proc/self/fd/%d", found);
	if (fstat(found, &info) || !S_ISREG(info.st_mode)) {
		err = -EINVAL;
	} else if (info.st_size) {
		int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		err = fd < 0 ? -errno : file_read_fd(fd, max, out);
		if (fd >= 0)
			close(fd);
	}
	close(found);
	return err;
}

/* Installers write a name's hyphens as underscores, so the first hyphen ends it. */
bool installed_parse_entry(struct bytes entry, struct package *out)
{
	if (!bytes_ends(entry, BYTES(".dist-info")) && !bytes_ends(entry, BYTES(".egg-info")))
		return false;
	entry.len = bytes_find_last(entry, '.');
	out->ecosystem = ECOSYSTEM_PYPI;
	out->name = bytes_split(&entry, '-');
	out->version = bytes_split(&entry, '-');
	return package_name_is_valid(out->name);
}

struct bytes installed_parse_metadata(struct bytes text)
{
	/* A line with no end may have been cut short. */
	while (bytes_find(text, '\n') < text.len) {
		struct bytes line = bytes_split(&text, '\n');

		if (!line.len || line.p[0] == '\r')
			break;
		if (bytes_equal_nocase(bytes_split(&line, ':'), BYTES("Version")))
			return bytes_trim(line);
	}
	return BYTES("");
}

/* By the folder's time: installers unpack or link the files with times of their own. */
static bool is_newer(int root, struct bytes path, int64_t time)
{
	int fd = installed_open(root, path, O_PATH);
	struct stat info;
	bool newer = fd < 0 || fstat(fd, &info) || info.st_mtime > time / SECOND + 1;

	if (fd >= 0)
		close(fd);
	return newer;
}

void installed_entry_version(int root, struct bytes folder, struct bytes entry, int64_t not_after,
                             struct buffer *version)
{
	/* An old .egg-info is itself the file. */
	static const char *const files[] = { "/METADATA", "/PKG-INFO", "" };
	struct buffer path = { 0 }, text = { 0 };
	struct bytes stated = { 0 };
	struct package named;

	buffer_clear(version);
	for (size_t i = 0; i < COUNT_OF(files) && !stated.len; i++) {
		buffer_clear(&path);
		buffer_printf(&path, "%.*s/%.*s%s", BYTES_ARG(folder), BYTES_ARG(entry), files[i]);
		if (installed_read(root, buffer_bytes(&path), METADATA_HEAD, &text) != -EFBIG)
			buffer_add_byte(&text, '\n');
		stated = installed_parse_metadata(buffer_bytes(&text));
	}
	if (!stated.len && installed_parse_entry(entry, &named))
		stated = named.version;
	path.len = path.failed ? 0 : folder.len + 1 + entry.len;
	if (version_is_valid(ECOSYSTEM_PYPI, stated) &&
	    !is_newer(root, buffer_bytes(&path), not_after))
		buffer_add(version, stated);
	buffer_free(&path);
	buffer_free(&text);
}

/* Of two entries that disagree, as a broken upgrade leaves them, neither can be trusted. */
bool installed_python_version(int root, struct bytes folder, struct bytes name, int64_t not_after,
                              struct buffer *version)
{
	const struct package wanted = { .ecosystem = ECOSYSTEM_PYPI, .name = name };
	int fd = installed_open(root, folder, O_RDONLY | O_DIRECTORY);
	struct buffer names = { 0 }, other = { 0 };
	bool found = false;

	buffer_clear(version);
	if (fd < 0 || file_list_fd(fd, &names))
		buffer_clear(&names);
	for (struct bytes rest = buffer_bytes(&names); rest.len && (!found || version->len);) {
		struct bytes entry = bytes_split(&rest, 0);
		struct package named;

		if (!installed_parse_entry(entry, &named) || !package_is_same(&named, &wanted))
			continue;
		installed_entry_version(root, folder, entry, not_after, found ? &other : version);
		if (found && !bytes_equal(buffer_bytes(&other), buffer_bytes(version)))
			buffer_clear(version);
		found = true;
	}
	buffer_free(&names);
	buffer_free(&other);
	return found;
}

bool installed_npm_version(int root, struct bytes folder, struct bytes name, int64_t not_after,
                           struct buffer *version)
{
	struct buffer path = { 0 }, text = { 0 };
	const struct json_node *json = NULL;
	struct json_parser parser = { 0 };

	buffer_clear(version);
	buffer_printf(&path, "%.*s/package.json", BYTES_ARG(folder));
	if (installed_read(root, buffer_bytes(&path), MAX_PACKAGE_JSON, &text) ||
	    json_parse(&parser, buffer_bytes(&text), &json))
		json = NULL;
	const struct json_node *named = json_member(json, BYTES("name"));
	const struct json_node *stated = json_member(json, BYTES("version"));
	bool found = named && bytes_equal(named->text, name);

	if (found && stated && version_is_valid(ECOSYSTEM_NPM, stated->text) &&
	    !is_newer(root, folder, not_after))
		buffer_add(version, stated->text);
	json_parser_free(&parser);
	buffer_free(&path);
	buffer_free(&text);
	return found;
}
