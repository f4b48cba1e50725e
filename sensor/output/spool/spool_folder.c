#include "output/spool/spool_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "output/format/terminal.h"
#include "output/spool/spool_state.h"

#define FOLDER "spool"
#define LABEL_FILE "destination"
#define MAX_LABEL 4096
#define ID_DIGITS 16
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static const struct counter_def orphaned_def[] = {
	{ "spool_orphaned", COUNTER_LOSS,
	  "spooled records that wait for an output which is no longer configured" },
};

/* A spool's folder is named by a hash of its label, "FORMAT DESTINATION". */
struct spool_place {
	char id[ID_DIGITS + 1];
	char label[MAX_LABEL];
	uint64_t records; /* set only if no claim names this spool */
};

struct spool_scan {
	const char *state_dir;
	int fd;
	struct spool_place *places; /* one for each claim */
	size_t count;
	struct counters *counters;
	struct counter *orphaned;
	struct spool_place orphan; /* the last found */
	size_t orphan_count;
};

static void place_claim(struct spool_place *place, const struct spool_claim *claim)
{
	snprintf(place->label, sizeof(place->label), "%s %s", claim->format, claim->destination);
	snprintf(place->id, sizeof(place->id), "%016jx",
	         (uintmax_t)hash_bytes(&(struct hash_key){ 0 }, bytes_of(place->label)));
}

static size_t find_place(const struct spool_scan *v, const char *id)
{
	size_t at = 0;

	while (at < v->count && strcmp(v->places[at].id, id) != 0)
		at++;
	return at;
}

static void read_label(int folder, char label[MAX_LABEL])
{
	int fd = spool_open_file(folder, LABEL_FILE, O_RDONLY);
	ssize_t n = fd < 0 ? 0 : read(fd, label, MAX_LABEL - 1);

	label[n > 0 ? n - 1 : 0] = '\0'; /* in place of its newline */
	if (fd >= 0)
		close(fd);
}

static int write_label(int folder, const char *label)
{
	char old[MAX_LABEL];

	read_label(folder, old);
	if (strcmp(old, label) == 0)
		return 0;
	unlinkat(folder, LABEL_FILE, 0);
	int fd = spool_open_file(folder, LABEL_FILE, O_WRONLY | O_CREAT | O_EXCL);
	if (fd < 0)
		return fd;
	int err = dprintf(fd, "%s\n", label) < 0 || fdatasync(fd) || fsync(folder) ? -errno : 0;
	close(fd);
	return err;
}

/* A descriptor, or a negative errno. */
static int enter_folder(int parent, const char *name, bool make)
{
	if (make && (mkdirat(parent, name, 0700) ? errno != EEXIST : fsync(parent) != 0))
		return -errno;
	int fd = openat(parent, name, FOLDER_FLAGS);
	return fd < 0 ? -errno : fd;
}

/* Takes over the descriptor. */
static int open_spool(const struct spool_scan *v, const char *id, struct spool_options options,
                      struct spool **out, struct error *error)
{
	struct buffer path = { 0 };

	buffer_printf(&path, "%s/" FOLDER "/%s", v->state_dir, id);
	options.path = buffer_text(&path);
	int err = spool_open(out, &options, error);
	buffer_free(&path);
	return err;
}

static void report_orphan(const struct spool_scan *v, const struct spool_place *orphan)
{
	counter_add(v->orphaned, orphan->records);
	log_warning("%s/" FOLDER "/%s keeps %ju record%s for '%s', which has no spool now; run "
	            "with that format and output to deliver them, or remove the folder",
	            v->state_dir, orphan->id, (uintmax_t)orphan->records, plural(orphan->records),
	            orphan->label);
}

/* Counts the records of a spool that no claim names, and removes it if there are none. */
static int inspect(const struct spool_scan *v, struct spool_place *orphan, struct error *error)
{
	struct spool_options options = { .max_bytes = SPOOL_MIN_BYTES };
	struct spool *s = NULL;

	if ((options.folder = enter_folder(v->fd, orphan->id, false)) < 0)
		return error_set(error, -EIO, "%s/" FOLDER "/%s: cannot open it: %s", v->state_dir,
		                 orphan->id, strerror(-options.folder));
	read_label(options.folder, orphan->label);
	if (counters_open(&options.counters)) {
		close(options.folder);
		return error_no_memory(error);
	}
	int err = open_spool(v, orphan->id, options, &s, error);
	if (!err && !(orphan->records = spool_records(s))) {
		unlinkat(options.folder, LABEL_FILE, 0);
		unlinkat(options.folder, SPOOL_CURSOR_FILE, 0);
		unlinkat(v->fd, orphan->id, AT_REMOVEDIR);
	}
	spool_close(s);
	counters_close(options.counters);
	return err;
}

static void visit(struct spool_scan *v, const char *name)
{
	struct spool_place orphan = { 0 };
	struct error why;

	if (strlen(name) != ID_DIGITS || strspn(name, "0123456789abcdef") != ID_DIGITS ||
	    find_place(v, name) < v->count)
		return;
	memcpy(orphan.id, name, ID_DIGITS);
	int err = inspect(v, &orphan, &why);
	if (err && err != -EBUSY)
		log_warning("%s", why.text);
	if (!orphan.records)
		return;
	if (v->orphan_count++)
		report_orphan(v, &v->orphan);
	v->orphan = orphan;
}

/*
 * Whether two labels have the same format, and are both URLs or both files. So a trial run with a
 * file does not take over the records for a server.
 */
static bool are_alike(const char *a, const char *b)
{
	return strncmp(a, b, strcspn(a, " ") + 1) == 0 && !strstr(a, "://") == !strstr(b, "://");
}

/*
 * If exactly one destination was removed and one added, as when a host's name is corrected, gives
 * the old spool to the new one.
 */
static bool hand_over(const struct spool_scan *v)
{
	const struct spool_place *successor = NULL;
	struct stat info;

	for (const struct spool_place *p = v->places; p < v->places + v->count; p++) {
		if (fstatat(v->fd, p->id, &info, AT_SYMLINK_NOFOLLOW) == 0)
			continue;
		if (successor)
			return false;
		successor = p;
	}
	if (v->orphan_count != 1 || !successor || !are_alike(successor->label, v->orphan.label) ||
	    renameat(v->fd, v->orphan.id, v->fd, successor->id))
		return false;
	log_warning("the output has changed: '%s' gets the %ju record%s spooled for '%s'",
	            successor->label, (uintmax_t)v->orphan.records, plural(v->orphan.records),
	            v->orphan.label);
	return true;
}

static void handle_orphans(struct spool_scan *v)
{
	struct dirent **entries;
	int count = scandirat(v->fd, ".", &entries, NULL, NULL);

	if (count < 0) {
		log_warning("%s/" FOLDER ": cannot list it: %m", v->state_dir);
		return;
	}
	for (int i = 0; i < count; i++) {
		visit(v, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	if (v->orphan_count && !hand_over(v))
		report_orphan(v, &v->orphan);
}

static int open_claim(const struct spool_scan *v, const struct spool_place *place,
                      uint64_t max_bytes, struct spool **out, struct error *error)
{
	int fd = enter_folder(v->fd, place->id, true);
	int err = fd < 0 ? fd : write_label(fd, place->label);

	if (!err)
		return open_spool(v, place->id,
		                  (struct spool_options){ fd, NULL, max_bytes, v->counters }, out,
		                  error);
	if (fd >= 0)
		close(fd);
	return error_set(error, err == -EINVAL ? -EIO : err,
	                 "%s/" FOLDER "/%s: cannot make a spool: %s", v->state_dir, place->id,
	                 strerror(-err));
}

/* A full disk must not keep the sensor from starting. */
static int tolerate_full_disk(int err, const struct error *error)
{
	if (err != -ENOSPC && err != -EDQUOT)
		return err;
	log_warning("%s; until the next start, records wait only in memory", error->text);
	return 0;
}

static int open_claims(struct spool_scan *v, int state, struct spool_claim *claims,
                       uint64_t max_bytes, struct error *error)
{
	int err = 0;

	v->fd = state < 0 ? state : enter_folder(state, FOLDER, v->count > 0);
	if (v->fd < 0) {
		error_format(error, "%s/" FOLDER ": cannot open it: %s", v->state_dir,
		             strerror(-v->fd));
		return v->count && tolerate_full_disk(v->fd, error) ? -EIO : 0;
	}
	handle_orphans(v);
	for (size_t i = 0; !err && i < v->count; i++)
		err = tolerate_full_disk(
			open_claim(v, &v->places[i], max_bytes / v->count, &claims[i].spool, error),
			error);
	close(v->fd);
	return err;
}

int spool_folder_open(int state, const char *state_dir, struct spool_claim *claims, size_t count,
                      uint64_t max_bytes, struct counters *counters, struct error *error)
{
	struct spool_scan v = { .state_dir = state_dir, .count = count, .counters = counters };
	int err = 0;

	if (count && max_bytes / count < SPOOL_MIN_BYTES)
		return error_set(error, -EINVAL,
		                 "--spool-size must be at least %zuM: 1M for each output", count);
	v.orphaned = counters_register(counters, orphaned_def, COUNT_OF(orphaned_def));
	v.places = calloc(count + 1, sizeof(*v.places));
	if (!v.orphaned || !v.places || !spool_register(counters))
		err = error_no_memory(error);
	for (size_t i = 0; !err && i < count; i++) {
		place_claim(&v.places[i], &claims[i]);
		if (find_place(&v, v.places[i].id) < i)
			err = error_set(error, -EINVAL, "the output %s is given twice",
			                claims[i].destination);
	}
	if (!err)
		err = open_claims(&v, state, claims, max_bytes, error);
	free(v.places);
	return err;
}
