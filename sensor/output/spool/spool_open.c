/* Opens a spool, and recovers what an earlier run left in it. */
#include "output/spool/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "output/spool/spool_state.h"

#define MAX_FILE_BYTES (SEGMENT_MAX_BYTES + SPOOL_HEAD_BYTES + SPOOL_MAX_TEXT)
/* A full spool gives up one file at a time, so it has at least this many. */
#define MIN_SEGMENTS 64

static int fail(const struct spool *s, const char *name, int err, struct error *error)
{
	const char *cause = err == -EPROTO   ? "another version of Strayflow wrote it; let that "
	                                       "version deliver it, or remove the folder"
	                    : err == -EMLINK ? "it is a link or a special file"
	                                     : strerror(-err);

	return error_set(error, err == -EINVAL ? -EIO : err, "%s/%s: cannot use it: %s",
	                 spool_path(s), name, cause);
}

static int read_cursor(struct spool *s)
{
	uint8_t stored[SPOOL_HEAD_BYTES];
	struct spool_frame frame;

	if ((s->cursor_fd = spool_open_file(s->folder, SPOOL_CURSOR_FILE, O_RDWR | O_CREAT)) < 0)
		return s->cursor_fd;
	ssize_t n = pread(s->cursor_fd, stored, sizeof(stored), 0);
	struct cursor c = cursor_over(bytes_make(stored, n > 0 ? (size_t)n : 0));
	enum spool_reading reading = spool_frame_read(&c, &frame);
	if (reading == SPOOL_OTHER_VERSION)
		return -EPROTO;
	if (reading == SPOOL_FRAME) {
		s->first_free = s->first_cursor = s->cursor = frame.sequence;
		return 0;
	}
	if (reading != SPOOL_END)
		log_warning("%s/" SPOOL_CURSOR_FILE " is damaged; some records may be sent again",
		            spool_path(s));
	/* Writing the cursor now allocates its block, so that it can be updated on a full disk. */
	return spool_store_cursor(s);
}

static void cut_tail(struct spool *s, const char *name, size_t size)
{
	int fd = spool_open_file(s->folder, name, O_WRONLY);

	counter_add(&s->counters[SPOOL_TORN_TAILS], 1);
	if (fd < 0 || ftruncate(fd, (off_t)size))
		log_warning("%s/%s: cannot cut off its torn tail", spool_path(s), name);
	if (fd >= 0)
		close(fd);
}

static void note_frame(struct spool *s, struct segment *segment, struct spool_frame frame)
{
	if (frame.sequence >= s->first_free)
		s->first_free = frame.sequence + 1;
	if (frame.sequence < s->cursor)
		return;
	segment->last = frame.sequence;
	segment->unread++;
	segment->unread_bytes += SPOOL_HEAD_BYTES + frame.text.len;
}

static int check_frames(struct spool *s, struct segment *segment, const char *name,
                        struct bytes content)
{
	struct cursor c = cursor_over(content);
	struct spool_frame frame;

	while (c.left) {
		size_t at = content.len - c.left;
		enum spool_reading reading = spool_frame_read(&c, &frame);

		if (reading == SPOOL_OTHER_VERSION)
			return -EPROTO;
		if (reading == SPOOL_FRAME) {
			note_frame(s, segment, frame);
		} else if (reading == SPOOL_TORN) {
			cut_tail(s, name, at);
		} else {
			counter_add(&s->counters[SPOOL_DAMAGED_PLACES], 1);
			log_warning("%s/%s: %zu bytes at offset %zu are damaged, and left out",
			            spool_path(s), name, content.len - c.left - at, at);
		}
	}
	return 0;
}

static bool parse_name(const char *name, unsigned *rank, uint64_t *first)
{
	struct bytes rest = bytes_of(name);
	char expected[SEGMENT_NAME_SIZE];
	uint64_t number;

	if (!bytes_to_number(bytes_split(&rest, '-'), RANK_COUNT - 1, &number) ||
	    !bytes_to_number(bytes_split(&rest, '.'), SPOOL_MAX_SEQUENCE, first))
		return false;
	*rank = (unsigned)number;
	return strcmp(name, segment_name(expected, *rank, *first)) == 0;
}

static int recover_segment(struct spool *s, const char *name)
{
	struct stat info;
	uint64_t first;
	unsigned rank;

	if (!parse_name(name, &rank, &first))
		return 0;
	if (fstatat(s->folder, name, &info, AT_SYMLINK_NOFOLLOW))
		return -errno;
	if ((uint64_t)info.st_size > MAX_FILE_BYTES)
		return -EFBIG;
	struct segment *segment = segment_add(s, rank, first);
	if (!segment)
		return -ENOMEM;
	segment_grow(s, segment, (uint64_t)info.st_size);
	if (first >= s->first_free)
		s->first_free = first + 1;

	/* A file that the disk cannot give does not keep the daemon from starting. */
	int err = segment_load(s, rank, segment, &s->frames);
	if (err == -EIO) {
		counter_add(&s->counters[SPOOL_DAMAGED_PLACES], 1);
		log_warning("%s/%s: cannot read it: %s", spool_path(s), name, strerror(EIO));
	} else if (err) {
		return err;
	}
	err = check_frames(s, segment, name, buffer_bytes(&s->frames));
	spool_count_waiting(s, (int64_t)segment->unread, (int64_t)segment->unread_bytes);
	counter_add(&s->counters[SPOOL_RECOVERED], segment->unread);
	/* A run that was killed may not have synced it. */
	segment->dirty = s->folder_dirty = true;
	return err;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int recover(struct spool *s, struct error *error)
{
	struct dirent **entries;
	int err = read_cursor(s);

	if (err)
		return fail(s, SPOOL_CURSOR_FILE, err, error);
	int count = scandirat(s->folder, ".", &entries, NULL, by_name);
	if (count < 0)
		return fail(s, ".", -errno, error);
	for (int i = 0; i < count; i++) {
		if (!err && (err = recover_segment(s, entries[i]->d_name)))
			err = fail(s, entries[i]->d_name, err, error);
		free(entries[i]);
	}
	free(entries);
	return err;
}

/* Leaves the files as they are. */
static void release(struct spool *s)
{
	for (struct spool_lane *lane = s->lanes; lane < s->lanes + RANK_COUNT; lane++) {
		while (lane->first) {
			struct segment *segment = lane->first;

			lane->first = segment->next;
			free(segment);
		}
		if (lane->fd >= 0)
			close(lane->fd);
		buffer_free(&lane->buffer);
	}
	if (s->cursor_fd >= 0)
		close(s->cursor_fd);
	close(s->folder);
	pthread_mutex_destroy(&s->lock);
	buffer_free(&s->path);
	buffer_free(&s->frames);
	buffer_free(&s->batch_text);
	free(s);
}

int spool_open(struct spool **out, const struct spool_options *options, struct error *error)
{
	uint64_t share = options->max_bytes / MIN_SEGMENTS;
	struct spool *s = calloc(1, sizeof(*s));
	int err;

	if (!s) {
		close(options->folder);
		return error_no_memory(error);
	}
	pthread_mutex_init(&s->lock, NULL);
	s->folder = options->folder;
	s->cursor_fd = -1;
	for (size_t i = 0; i < RANK_COUNT; i++)
		s->lanes[i].fd = -1;
	s->max_bytes = options->max_bytes;
	s->segment_bytes = share < SEGMENT_MAX_BYTES ? share : SEGMENT_MAX_BYTES;
	s->counters = spool_register(options->counters);
	buffer_add_text(&s->path, options->path);
	buffer_add_byte(&s->path, '\0');
	if (!s->counters || s->path.failed)
		err = error_no_memory(error);
	else if (flock(s->folder, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		err = error_set(error, -EBUSY,
		                "%s: another daemon keeps its spool here; give each its own "
		                "--state-dir",
		                options->path);
	else
		err = recover(s, error);
	if (err) {
		release(s);
		return err;
	}
	spool_reap(s, true);
	*out = s;
	return 0;
}

void spool_close(struct spool *s)
{
	if (!s)
		return;
	spool_reap(s, true);
	release(s);
}
