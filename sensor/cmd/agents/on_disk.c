#include "cmd/agents/on_disk.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "packages/advisories.h"
#include "packages/installed.h"
#include "packages/lock_file.h"

#define MAX_DEPTH 64
#define MAX_INCLUDES 256 /* of one file, with those of the files that it includes */

struct search {
	struct listing *listing;
	const struct knowledge *knowledge;
	int root;           /* no link leads out of it */
	struct buffer path; /* as it is shown */
	size_t root_length; /* of that */
	struct buffer version;
	struct event event;
	bool has_project; /* a file that states dependencies, and is not read */
	bool has_source;  /* a lock file or an installed package, of any kind */
	bool failed;
};

/* One lock file, and those that it includes. */
struct reading {
	struct search *search;
	struct bytes path;
	struct buffer *seen; /* the packages, as a list */
	unsigned *includes;
	size_t room; /* the files that are open at once share LOCK_FILE_MAX */
};

static void complain(struct search *s, struct bytes path, const char *cause)
{
	struct buffer safe = { 0 };

	text_add_printable(&safe, path);
	log_error("%s: %s", buffer_text(&safe), cause);
	buffer_free(&safe);
	s->failed = true;
}

static const struct known_package *row_of(const struct knowledge *k, const struct package *p)
{
	EACH_ROW(row, k->packages)
		if (package_is_same(&row->package, p))
			return row;
	return NULL;
}

static bool is_of_interest(const struct knowledge *k, const struct package *p)
{
	for (const struct advisory *a = k->advisories; a; a = a->next)
		if (package_is_same(&a->package, p))
			return true;
	return row_of(k, p);
}

static void list_package(struct search *s, struct package p, struct bytes path)
{
	const struct known_package *row = row_of(s->knowledge, &p);
	struct buffer list = { 0 };
	struct event *e = &s->event;

	p.name = row ? row->package.name : p.name;
	event_begin(e, ACTION_AGENT, timestamp_now(), (struct origin){ 0 });
	event_set_text(e, FIELD_PACKAGE_NAME, p.name);
	event_set_text(e, FIELD_PACKAGE_PATH, path);
	if (p.version.len)
		event_set_text(e, FIELD_PACKAGE_VERSION, p.version);
	if (row)
		event_set_text(e, FIELD_AGENT_FRAMEWORK, row->framework);
	package_list_add(&list, &p);
	listing_add(s->listing, e, buffer_bytes(&list));
	buffer_free(&list);
}

/* A lock file may name a package once for each platform. */
static void take_locked(void *context, const struct package *p)
{
	struct reading *r = context;
	struct package seen;

	if (!is_of_interest(r->search->knowledge, p))
		return;
	for (struct bytes rest = buffer_bytes(r->seen); package_list_next(&rest, &seen);)
		if (package_is_same(&seen, p) && bytes_equal(seen.version, p->version))
			return;
	package_list_add(r->seen, p);
	list_package(r->search, *p, r->path);
}

static void read_lock_file(struct reading *r, int err, struct buffer *text);

/* It is resolved as pip would, so it may lie outside the folder that is searched. */
static void take_include(void *context, struct bytes name)
{
	struct reading inner = *(struct reading *)context;
	struct buffer path = { 0 }, text = { 0 };

	if (++*inner.includes > MAX_INCLUDES) {
		if (*inner.includes == MAX_INCLUDES + 1)
			complain(inner.search, inner.path,
			         "its -r and -c lines go round in a circle");
		return;
	}
	if (!bytes_starts(name, BYTES("/")))
		buffer_add(&path, bytes_first(inner.path,
		                              inner.path.len - bytes_basename(inner.path).len));
	buffer_add(&path, name);
	char *resolved = realpath(buffer_text(&path), NULL);
	int root = resolved ? open("/", O_PATH | O_CLOEXEC) : -1;
	int err = root < 0 ? -errno : installed_read(root, bytes_of(resolved), inner.room, &text);

	inner.path = buffer_bytes(&path);
	read_lock_file(&inner, err, &text);
	if (root >= 0)
		close(root);
	free(resolved);
	buffer_free(&path);
}

/* `err` is the outcome of reading `text`, which is freed. */
static void read_lock_file(struct reading *r, int err, struct buffer *text)
{
	const struct lock_visitor visitor = { take_locked, take_include, r };
	struct error error;

	r->room -= err ? 0 : text->len;
	if (err)
		complain(r->search, r->path,
		         err == -EINVAL ? "it is no regular file" : strerror(-err));
	else if (encoding_convert_file(text, "its text", &error) ||
	         lock_file_parse(buffer_bytes(text), &visitor, &error))
		complain(r->search, r->path, error.text);
	buffer_free(text);
}

static void begin_reading(struct search *s, int err, struct buffer *text)
{
	struct buffer seen = { 0 };
	unsigned includes = 0;
	struct reading r = { s, buffer_bytes(&s->path), &seen, &includes, LOCK_FILE_MAX };

	s->has_source = true;
	read_lock_file(&r, err, text);
	buffer_free(&seen);
}

static struct bytes path_in_root(const struct search *s)
{
	return bytes_after(buffer_bytes(&s->path), s->root_length);
}

static void look_at_folder(struct search *s)
{
	struct bytes path = path_in_root(s), entry = bytes_basename(path);
	struct package p;
	bool is_python = installed_parse_entry(entry, &p);

	s->has_source |= (is_python && bytes_ends(entry, BYTES(".dist-info"))) ||
	                 bytes_equal(entry, BYTES("node_modules"));
	if (is_python && is_of_interest(s->knowledge, &p)) {
		s->has_source = true;
		installed_entry_version(s->root, bytes_first(path, path.len - entry.len), entry,
		                        INT64_MAX, &s->version);
		p.version = buffer_bytes(&s->version);
		list_package(s, p, buffer_bytes(&s->path));
		return;
	}
	p = (struct package){ .ecosystem = ECOSYSTEM_NPM, .name = buffer_bytes(&s->path) };
	for (size_t at; (at = bytes_search(p.name, BYTES("node_modules/"))) < p.name.len;)
		p.name = bytes_after(p.name, at + strlen("node_modules/"));
	if (p.name.len < s->path.len && is_of_interest(s->knowledge, &p) &&
	    installed_npm_version(s->root, path, p.name, INT64_MAX, &s->version)) {
		s->has_source = true;
		p.version = buffer_bytes(&s->version);
		list_package(s, p, buffer_bytes(&s->path));
	}
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void search_folder(struct search *s, unsigned depth);

/* A file in an installed package, such as its own requirements.txt, says nothing of this host. */
static bool is_lock_file(const struct search *s)
{
	struct bytes path = buffer_bytes(&s->path);

	return lock_file_wanted(path) && !bytes_glob(BYTES("*-packages/*"), path_in_root(s)) &&
	       !bytes_glob(BYTES("*node_modules/*"), path_in_root(s));
}

static bool marks_project(const char *name)
{
	static const char *const names[] = { "pyproject.toml", "setup.py", "Pipfile",
		                             "package.json" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* A link to a folder is not followed: what it leads to is found under its own name. */
static void search_entry(struct search *s, int folder, const char *name, unsigned depth)
{
	struct buffer text = { 0 };
	struct stat info;

	if (fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW))
		return;
	s->has_project |= marks_project(name);
	if (S_ISDIR(info.st_mode) || bytes_ends(bytes_of(name), BYTES("-info")))
		look_at_folder(s);
	if (S_ISDIR(info.st_mode) && strcmp(name, ".git") != 0)
		search_folder(s, depth + 1);
	else if (is_lock_file(s))
		begin_reading(s, installed_read(s->root, path_in_root(s), LOCK_FILE_MAX, &text),
		              &text);
}

static void search_folder(struct search *s, unsigned depth)
{
	int folder = depth > MAX_DEPTH
	                     ? -ELOOP
	                     : installed_open(s->root, path_in_root(s), O_RDONLY | O_DIRECTORY);
	struct buffer names = { 0 }, order = { 0 };
	int err = folder < 0 ? folder : file_list_fd(dup(folder), &names);
	size_t length = s->path.len;

	for (struct bytes rest = buffer_bytes(&names); !err && rest.len;) {
		const uint8_t *name = bytes_split(&rest, 0).p;

		buffer_add(&order, bytes_make(&name, sizeof(name)));
	}
	const char **sorted = (const char **)(void *)order.p;
	size_t count = order.len / sizeof(*sorted);
	if (err || order.failed)
		complain(s, buffer_bytes(&s->path), strerror(err ? -err : ENOMEM));
	if (count)
		qsort(sorted, count, sizeof(*sorted), by_name);
	for (size_t i = 0; i < count; i++, s->path.len = length) {
		buffer_printf(&s->path, "/%s", sorted[i]);
		if (strcmp(sorted[i], ".") != 0 && strcmp(sorted[i], "..") != 0 && !s->path.failed)
			search_entry(s, folder, sorted[i], depth);
	}
	if (folder >= 0)
		close(folder);
	buffer_free(&names);
	buffer_free(&order);
}

bool on_disk_list(struct listing *listing, const struct knowledge *k, const char *path)
{
	struct search s = { .listing = listing,
		            .knowledge = k,
		            .root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) };
	struct buffer text = { 0 };

	buffer_add_text(&s.path, path);
	if (s.root >= 0) {
		s.root_length = s.path.len -= bytes_ends(buffer_bytes(&s.path), BYTES("/"));
		search_folder(&s, 0);
		close(s.root);
		/* A project with only a pyproject.toml must not pass for one that is not affected.
		 */
		if (s.has_project && !s.has_source)
			complain(&s, bytes_of(path),
			         "the project has no environment, and no lock file of uv, Poetry, "
			         "PDM, "
			         "Pipenv, pip, conda or npm, so its versions are unknown");
	} else {
		/* A file that the user names may be a pipe, as from `pip freeze`. */
		begin_reading(&s,
		              file_read_at(AT_FDCWD, strcmp(path, "-") ? path : "/dev/stdin",
		                           LOCK_FILE_MAX, &text),
		              &text);
	}
	s.failed |= s.path.failed;
	buffer_free(&s.path);
	buffer_free(&s.version);
	event_free(&s.event);
	return !s.failed;
}
