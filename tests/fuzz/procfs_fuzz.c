/* The text of /proc, in which a process chooses its own name, arguments and cgroup. */
#include "fuzz.h"
#include "kernel/cgroup.h"
#include "source/process/procfs.h"

static size_t procfs(struct bytes input)
{
	struct arena arena = { 0 };
	struct procfs_stat stat;
	struct bytes container = cgroup_container_id(procfs_parse_cgroup(input));

	fuzz_free(fuzz_copy(container));
	fuzz_free(fuzz_copy(procfs_join_arguments(&arena, input)));
	arena_free(&arena);
	return procfs_parse_stat(input, &stat) + container.len;
}
FUZZ_TARGET("procfs", procfs, "sensor/source/process/procfs.c sensor/kernel/cgroup.c")
