#include "engine/inputs.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "source/logs/reader.h"

/* With more inputs than this, a file waits closed until its first item is due. */
#define KEEP_OPEN 8

static struct process *assume_process(const char *text)
{
	struct bytes command = bytes_trim(bytes_of(text)), rest = command;
	const struct process_facts facts = { .identity = command,
		                             .executable = bytes_split(&rest, ' '),
		                             .command_line = command };

	if (bytes_basename(facts.executable).len == facts.executable.len &&
	    bytes_find(facts.executable, '\\') == facts.executable.len)
		log_warning("--assume-process: rules expect the executable's whole path, such as "
		            "/usr/bin/%.*s",
		            BYTES_ARG(facts.executable));
	return process_new(&facts);
}

static int open_flows(struct file_set *set, const struct inputs_options *o, struct error *error)
{
	const char *assumed = o->settings->assume_process;

	if (assumed && !(set->logs.assumed = assume_process(assumed)))
		return error_no_memory(error);
	const struct flow_table_options options = {
		.events = o->events,
		.counters = o->counters,
		.assumed = set->logs.assumed,
		.want_responses = o->want_responses,
		.lazy_labeller = true,
	};
	return flow_table_open(&set->flows, &options, error);
}

static int check_usage(const struct input_settings *settings, struct ytree_texts paths,
                       struct error *error)
{
	size_t dashes = 0;

	for (size_t i = 0; i < paths.count; i++)
		dashes += strcmp(paths.items[i], "-") == 0;
	if (dashes > 1)
		return error_set(error, -EINVAL, "standard input ('-') can be read only once");
	return settings->logs.format ? log_reader_check_format(settings->logs.format, error) : 0;
}

static bool any_name(const char *name)
{
	(void)name;
	return true;
}

static int add_path(void *context, const char *path, struct error *error)
{
	struct inputs *in = context;
	const char *copy = arena_text(&in->arena, bytes_of(path));

	buffer_add(&in->paths, bytes_make(&copy, sizeof(copy)));
	return copy && !in->paths.failed ? 0 : error_no_memory(error);
}

/* Rotation leaves empty files in a folder of logs. */
static int add_unless_empty(void *context, const char *path, struct error *error)
{
	struct stat info;

	return stat(path, &info) == 0 && !info.st_size ? 0 : add_path(context, path, error);
}

/* A folder stands for the files below it. */
static int list_files(struct inputs *in, struct ytree_texts *paths, struct error *error)
{
	for (size_t i = 0; i < paths->count; i++) {
		size_t before = in->paths.len;
		struct stat info;
		bool is_folder = stat(paths->items[i], &info) == 0 && S_ISDIR(info.st_mode);
		int err = file_walk(paths->items[i], any_name,
		                    is_folder ? add_unless_empty : add_path, in, error);

		if (err)
			return err;
		if (in->paths.len == before)
			return error_set(error, -ENOENT,
			                 "%s: the folder holds no file with content",
			                 paths->items[i]);
	}
	*paths = (struct ytree_texts){ (const char **)(void *)in->paths.p,
		                       in->paths.len / sizeof(char *) };
	return 0;
}

static int by_live_path(const void *a, const void *b)
{
	struct bytes x = rotation_live_path((*(struct file_source *const *)a)->path);
	struct bytes y = rotation_live_path((*(struct file_source *const *)b)->path);

	return x.len != y.len ? (x.len < y.len ? -1 : 1) : memcmp(x.p, y.p, x.len);
}

/* False when memory runs out. */
static bool find_families(struct inputs *in)
{
	struct file_source **sorted =
		arena_array(&in->arena, in->count, sizeof(struct file_source *));

	if (!sorted)
		return false;
	for (size_t i = 0; i < in->count; i++)
		sorted[i] = &in->files[i];
	qsort(sorted, in->count, sizeof(struct file_source *), by_live_path);
	for (size_t i = 1; i < in->count; i++) {
		struct file_source *before = sorted[i - 1];

		if (by_live_path(&sorted[i - 1], &sorted[i]))
			continue;
		if (!before->family) {
			if (!(before->family = arena_alloc(&in->arena, sizeof(struct file_family))))
				return false;
			*before->family = (struct file_family){ .unfinished = 1 };
		}
		sorted[i]->family = before->family;
		before->family->unfinished++;
	}
	return true;
}

static int make_sources(struct inputs *in, struct ytree_texts paths, struct error *error)
{
	if (lateness_init(&in->set.lateness, in->set.logs.counters) ||
	    merge_init(&in->merge, paths.count) ||
	    !(in->files = calloc(paths.count + 1, sizeof(*in->files))))
		return error_no_memory(error);
	for (; in->count < paths.count; in->count++) {
		struct file_source *file = &in->files[in->count];

		*file = (struct file_source){ .set = &in->set, .path = paths.items[in->count] };
		merge_add(&in->merge, (struct source){ &file_source_ops, file });
	}
	return find_families(in) ? 0 : error_no_memory(error);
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

/* Logs each file that cannot be read, and then returns false. */
static bool open_sources(struct inputs *in)
{
	bool many = in->count > KEEP_OPEN, sizes_known = true, opened = true;
	struct error error;

	if (many)
		allow_many_files();
	for (struct file_source *file = in->files; file < in->files + in->count; file++) {
		/* A rotated log's first record must not be read before the files that precede it.
		 */
		if (file_source_open(file, many || file->family, &error)) {
			log_error("%s", error.text);
			opened = false;
		}
		in->set.progress.size += file->progress.size;
		sizes_known &= file->progress.size != 0;
	}
	if (!sizes_known)
		in->set.progress.size = 0;
	return opened;
}

enum exit_status inputs_open(struct inputs *in, const struct inputs_options *o)
{
	struct ytree_texts paths = o->paths;
	struct error error;

	in->set.logs = o->settings->logs;
	in->set.logs.counters = o->counters;
	in->set.events = o->events;
	bool misused =
		check_usage(o->settings, paths, &error) ||
		capture_filter_open(&in->set.filter, o->settings->filter, o->counters, &error);
	if (misused || list_files(in, &paths, &error) || open_flows(&in->set, o, &error) ||
	    make_sources(in, paths, &error)) {
		log_error("%s", error.text);
		return misused ? EXIT_USAGE : EXIT_FAILED;
	}
	if (!open_sources(in))
		return EXIT_FAILED;
	merge_start(&in->merge, MERGE_ALL);
	return EXIT_DONE;
}

void inputs_close(struct inputs *in)
{
	for (size_t i = 0; i < in->count; i++)
		file_source_close(&in->files[i]);
	free(in->files);
	merge_free(&in->merge);
	flow_table_close(in->set.flows);
	process_release(in->set.logs.assumed);
	buffer_free(&in->paths);
	arena_free(&in->arena);
	capture_filter_close(in->set.filter);
}

enum merge_result inputs_step(struct inputs *in, int64_t *time)
{
	struct error unused; /* a file that breaks off keeps its failure, and fails no step */
	enum merge_result result =
		(enum merge_result)merge_step(&in->merge, INT64_MAX, time, &unused);

	if (result == MERGE_ENDED)
		flow_table_finish(in->set.flows);
	return result;
}

void inputs_abandon(struct inputs *in)
{
	flow_table_finish(in->set.flows);
}

struct log_block *inputs_cut(struct inputs *in, bool waiting)
{
	struct file_source *file = merge_current(&in->merge);

	return file ? file_source_cut(file, waiting) : NULL;
}

bool inputs_report_failures(const struct inputs *in)
{
	bool failed = false;

	for (const struct file_source *file = in->files; file < in->files + in->count; file++) {
		if (file->failed)
			log_error("%s", file->failure ? file->failure : "out of memory");
		failed |= file->failed;
	}
	return failed;
}
