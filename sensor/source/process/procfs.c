#include "source/process/procfs.h"

#include <unistd.h>

#include "base/timestamp.h"
#include "kernel/bpf/records.h"
#include "kernel/cgroup.h"
#include "source/process/inspect.h"

/* Numbers of the fields of /proc/PID/stat, as in proc(5). */
#define STAT_STATE 3
#define STAT_PARENT 4
#define STAT_START 22

uint64_t procfs_tick(void)
{
	return (uint64_t)(SECOND / sysconf(_SC_CLK_TCK));
}

/* Empty if it cannot be read. Borrowed until the reader's next use. */
static struct bytes read_file(struct procfs_reader *r, uint32_t pid, enum inspect_facts file)
{
	return inspect_facts(pid, file, &r->reply) ? BYTES("") : buffer_bytes(&r->reply.data);
}

static struct bytes read_link(struct procfs_reader *r, uint32_t pid, enum inspect_link link)
{
	inspect_link(pid, link, &r->reply);
	struct bytes text = buffer_bytes(&r->reply.data);

	if (bytes_ends(text, BYTES(" (deleted)")))
		text.len -= strlen(" (deleted)");
	return arena_copy(&r->arena, text);
}

/* The second field is a name of the process's own choosing, so it ends at the last bracket. */
bool procfs_parse_stat(struct bytes text, struct procfs_stat *out)
{
	struct bytes rest = bytes_after(text, bytes_find_last(text, ')') + strlen(") "));
	uint64_t parent = 0, ticks, tick = procfs_tick();

	for (int number = STAT_STATE; number < STAT_START; number++) {
		struct bytes field = bytes_split(&rest, ' ');

		if (number == STAT_PARENT && !bytes_to_number(field, UINT32_MAX, &parent))
			return false;
	}
	if (!bytes_to_number(bytes_split(&rest, ' '), (uint64_t)TIMESTAMP_MAX / tick, &ticks) ||
	    !rest.len)
		return false;
	*out = (struct procfs_stat){ (uint32_t)parent, ticks * tick };
	return true;
}

bool procfs_read_stat(struct procfs_reader *r, uint32_t pid, struct procfs_stat *out)
{
	return procfs_parse_stat(read_file(r, pid, INSPECT_STAT), out);
}

struct bytes procfs_join_arguments(struct arena *arena, struct bytes arguments)
{
	while (arguments.len && !arguments.p[arguments.len - 1])
		arguments.len--;
	uint8_t *line = arguments.len ? arena_alloc(arena, arguments.len) : NULL;
	if (!line)
		return bytes_make(NULL, 0);
	for (size_t i = 0; i < arguments.len; i++)
		line[i] = arguments.p[i] ? arguments.p[i] : ' ';
	return bytes_make(line, arguments.len);
}

void procfs_read_arguments(struct procfs_reader *r, uint32_t pid, struct process_facts *facts)
{
	struct bytes arguments = read_file(r, pid, INSPECT_ARGUMENTS);

	facts->truncated = arguments.len > ARGUMENTS_MAX;
	facts->command_line =
		procfs_join_arguments(&r->arena, bytes_first(arguments, ARGUMENTS_MAX));
}

struct bytes procfs_parse_cgroup(struct bytes text)
{
	struct bytes unified = { 0 }, contained = { 0 };

	while (text.len) {
		struct bytes line = bytes_split(&text, '\n');
		struct bytes hierarchy = bytes_split(&line, ':');

		bytes_split(&line, ':');
		if (bytes_equal(hierarchy, BYTES("0")))
			unified = line;
		else if (cgroup_container_id(line).len)
			contained = line;
	}
	return contained.len && !cgroup_container_id(unified).len ? contained : unified;
}

/* The line is "Uid:", then the real, effective, saved and file system ids, each after a tab. */
static void read_uid(struct procfs_reader *r, uint32_t pid, struct process_facts *facts)
{
	struct bytes status = read_file(r, pid, INSPECT_STATUS);
	struct bytes rest = bytes_after(status, bytes_search(status, BYTES("\nUid:\t")));
	uint64_t uid = 0;

	bytes_split(&rest, '\t');
	bytes_split(&rest, '\t');
	facts->has_uid = bytes_to_number(bytes_split(&rest, '\t'), UINT32_MAX, &uid);
	facts->uid = (uint32_t)uid;
}

void procfs_read_facts(struct procfs_reader *r, uint32_t pid, struct process_facts *facts)
{
	facts->pid = pid;
	facts->executable = read_link(r, pid, INSPECT_EXECUTABLE);
	facts->directory = read_link(r, pid, INSPECT_DIRECTORY);
	facts->cgroup =
		arena_copy(&r->arena, procfs_parse_cgroup(read_file(r, pid, INSPECT_CGROUP)));
	procfs_read_arguments(r, pid, facts);
	read_uid(r, pid, facts);
}

void procfs_reader_free(struct procfs_reader *r)
{
	arena_free(&r->arena);
	privsep_reply_free(&r->reply);
}
