#include "engine/merge.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/log.h"
#include "engine/lateness.h"

/* With more inputs than this, a file waits closed until its first item is due. */
#define KEEP_OPEN 8

/* Several files that rotation has made of one log. */
struct family {
	struct log_history history;
	size_t unfinished;
};

struct lane {
	const char *path;
	struct family *family; /* or NULL */
	struct source *source; /* NULL while it waits, and once it has ended */
	int64_t time;          /* of its next item */
	uint64_t size, done;
	const char *failure;
};

struct merge {
	const struct source_target *target;
	struct lane *lanes;
	size_t lane_count;
	struct lane **heap; /* the lanes that have an item, earliest first */
	size_t heap_count;
	bool handed_on; /* the first lane's item was, and its next has not been read */
	struct input_progress progress;
	struct lateness lateness;
	struct arena arena;
};

static bool precedes(const struct lane *a, const struct lane *b)
{
	return a->time != b->time ? a->time < b->time : a < b;
}

static void sift_down(struct merge *m, size_t at)
{
	for (size_t child; (child = at * 2 + 1) < m->heap_count; at = child) {
		if (child + 1 < m->heap_count && precedes(m->heap[child + 1], m->heap[child]))
			child++;
		if (!precedes(m->heap[child], m->heap[at]))
			return;
		struct lane *lane = m->heap[at];
		m->heap[at] = m->heap[child];
		m->heap[child] = lane;
	}
}

static void close_lane(struct lane *lane)
{
	source_close(lane->source);
	lane->source = NULL;
}

static void end_lane(struct lane *lane)
{
	close_lane(lane);
	if (lane->family && !--lane->family->unfinished)
		log_history_clear(&lane->family->history);
	lane->family = NULL;
}

static void fail_lane(struct merge *m, struct lane *lane, const struct error *error)
{
	const char *text = arena_text(&m->arena, bytes_of(error->text));

	lane->failure = text ? text : "out of memory";
}

/* An item with no time keeps its place behind the one before it. As source_next(). */
static int read_ahead(struct merge *m, struct lane *lane)
{
	struct error error;
	int64_t time;
	int got = source_next(lane->source, &time, &error);

	if (got == 1 && time)
		lane->time = time;
	if (got < 0)
		fail_lane(m, lane, &error);
	if (got <= 0)
		end_lane(lane);
	return got;
}

static bool start_lane(struct merge *m, struct lane *lane)
{
	struct log_history *history = lane->family ? &lane->family->history : NULL;
	struct error error;

	if (source_open(&lane->source, lane->path, m->target, history, &error) == 0)
		return read_ahead(m, lane) > 0;
	fail_lane(m, lane, &error);
	return false;
}

/* Learns when the file starts, without counting anything, so that it can be opened again then. */
static int preview(struct merge *m, struct lane *lane, struct error *error)
{
	struct source_target quiet = *m->target;

	quiet.quiet = true;
	if (counters_open(&quiet.counters))
		return error_no_memory(error);
	int err = source_open(&lane->source, lane->path, &quiet, NULL, error);
	if (!err) {
		lane->size = source_progress(lane->source).size;
		if (source_next(lane->source, &lane->time, error) <= 0)
			lane->time = 0;
		m->heap[m->heap_count++] = lane;
	}
	close_lane(lane);
	counters_close(quiet.counters);
	return err;
}

static int open_lane(struct merge *m, struct lane *lane, struct error *error)
{
	struct stat info;

	/* A rotated log's first record must not be read before the files that precede it. */
	if ((m->lane_count > KEEP_OPEN || lane->family) && strcmp(lane->path, "-") != 0 &&
	    stat(lane->path, &info) == 0 && S_ISREG(info.st_mode))
		return preview(m, lane, error);
	int err = source_open(&lane->source, lane->path, m->target, NULL, error);
	if (err)
		return err;
	lane->size = source_progress(lane->source).size;
	if (read_ahead(m, lane) > 0)
		m->heap[m->heap_count++] = lane;
	return 0;
}

/* Inputs that overlap in time are open together. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int by_live_path(const void *a, const void *b)
{
	struct bytes x = rotation_live_path((*(struct lane *const *)a)->path);
	struct bytes y = rotation_live_path((*(struct lane *const *)b)->path);

	return x.len != y.len ? (x.len < y.len ? -1 : 1) : memcmp(x.p, y.p, x.len);
}

/* The heap is still empty, so it serves for sorting. */
static bool find_families(struct merge *m, struct ytree_texts paths)
{
	for (size_t i = 0; i < paths.count; i++) {
		m->lanes[i].path = paths.items[i];
		m->heap[i] = &m->lanes[i];
	}
	qsort(m->heap, paths.count, sizeof(*m->heap), by_live_path);
	for (size_t i = 1; i < paths.count; i++) {
		struct lane *before = m->heap[i - 1];

		if (by_live_path(&m->heap[i - 1], &m->heap[i]))
			continue;
		if (!before->family) {
			if (!(before->family = arena_array(&m->arena, 1, sizeof(struct family))))
				return false;
			*before->family = (struct family){ .unfinished = 1 };
		}
		m->heap[i]->family = before->family;
		before->family->unfinished++;
	}
	return true;
}

static int open_lanes(struct merge *m, struct ytree_texts paths)
{
	struct error error;
	bool sizes_known = true;
	int failure = 0;

	for (size_t i = 0; i < paths.count; i++) {
		struct lane *lane = &m->lanes[i];
		int err = open_lane(m, lane, &error);

		if (err) {
			log_error("%s", error.text);
			failure = err;
		}
		m->progress.size += lane->size;
		sizes_known &= lane->size != 0;
	}
	if (!sizes_known)
		m->progress.size = 0;
	for (size_t at = m->heap_count; at--;)
		sift_down(m, at);
	return failure;
}

int merge_open(struct merge **out, struct ytree_texts paths, const struct source_target *target)
{
	struct merge *m = calloc(1, sizeof(*m));

	if (!m || lateness_init(&m->lateness, target->counters) ||
	    !(m->lanes = arena_array(&m->arena, paths.count, sizeof(*m->lanes))) ||
	    !(m->heap = arena_array(&m->arena, paths.count, sizeof(*m->heap))) ||
	    !find_families(m, paths)) {
		log_error("out of memory");
		merge_close(m);
		return -ENOMEM;
	}
	m->target = target;
	m->lane_count = paths.count;
	if (paths.count > KEEP_OPEN)
		allow_many_files();
	int err = open_lanes(m, paths);
	if (err) {
		merge_close(m);
		return err;
	}
	*out = m;
	return 0;
}

void merge_close(struct merge *m)
{
	if (!m)
		return;
	for (size_t i = 0; m->lanes && i < m->lane_count; i++)
		end_lane(&m->lanes[i]);
	arena_free(&m->arena);
	free(m);
}

bool merge_refill(struct merge *m)
{
	if (!m->handed_on)
		return true;
	struct lane *lane = m->heap[0];
	int got = lane->source ? read_ahead(m, lane) : 0;
	if (got == LOG_READER_WAITS)
		return false;
	uint64_t done = got > 0 ? source_progress(lane->source).done : lane->size;
	if (done > lane->done) {
		m->progress.done += done - lane->done;
		lane->done = done;
	}
	if (got <= 0)
		m->heap[0] = m->heap[--m->heap_count];
	sift_down(m, 0);
	m->handed_on = false;
	return true;
}

bool merge_peek(struct merge *m, int64_t *time)
{
	merge_refill(m);
	if (m->heap_count)
		*time = m->heap[0]->time;
	return m->heap_count;
}

void merge_step(struct merge *m)
{
	struct lane *lane = m->heap[0];

	if (lane->source || start_lane(m, lane)) {
		lateness_note(&m->lateness, lane->path, lane->time);
		source_deliver(lane->source);
	}
	m->handed_on = true;
}

struct log_block *merge_cut(struct merge *m, bool waiting)
{
	return m->handed_on && m->heap[0]->source ? source_cut(m->heap[0]->source, waiting) : NULL;
}

struct input_progress merge_progress(const struct merge *m)
{
	return m->progress;
}

bool merge_report_failures(const struct merge *m)
{
	bool failed = false;

	for (size_t i = 0; i < m->lane_count; i++) {
		if (m->lanes[i].failure) {
			log_error("%s", m->lanes[i].failure);
			failed = true;
		}
	}
	return failed;
}
