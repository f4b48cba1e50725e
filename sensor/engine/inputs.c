#include "engine/inputs.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "source/logs/reader.h"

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

static int open_net(struct source_target *target, bool want_responses, struct error *error)
{
	const char *assumed = target->config->assume_process;
	const struct flow_table_options options = {
		.events = target->events,
		.counters = target->counters,
		.assumed = assumed ? assume_process(assumed) : NULL,
		.want_responses = want_responses,
	};
	int err = assumed && !options.assumed ? error_no_memory(error)
	                                      : flow_table_open(&target->net, &options, error);

	process_release(options.assumed);
	return err;
}

static int check_usage(const struct config *config, struct ytree_texts paths, struct error *error)
{
	size_t dashes = 0;

	for (size_t i = 0; i < paths.count; i++)
		dashes += strcmp(paths.items[i], "-") == 0;
	if (dashes > 1)
		return error_set(error, -EINVAL, "standard input ('-') can be read only once");
	return config->log_format ? log_reader_check_format(config->log_format, error) : 0;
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

enum exit_status inputs_open(struct inputs *in, struct ytree_texts paths, bool want_responses)
{
	struct error error;
	int misused = check_usage(in->target.config, paths, &error) ||
	              capture_filter_open(&in->target.filter, in->target.config->filter,
	                                  in->target.counters, &error);

	if (misused || list_files(in, &paths, &error) ||
	    open_net(&in->target, want_responses, &error)) {
		log_error("%s", error.text);
		return misused ? EXIT_USAGE : EXIT_FAILED;
	}
	return merge_open(&in->merge, paths, &in->target) ? EXIT_FAILED : EXIT_DONE;
}

bool inputs_step(struct inputs *in, int64_t *time)
{
	bool more = merge_peek(in->merge, time);

	if (more)
		merge_step(in->merge);
	else
		flow_table_finish(in->target.net);
	return more;
}

void inputs_close(struct inputs *in)
{
	merge_close(in->merge);
	flow_table_close(in->target.net);
	buffer_free(&in->paths);
	arena_free(&in->arena);
	capture_filter_close(in->target.filter);
}
