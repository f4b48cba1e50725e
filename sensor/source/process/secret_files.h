/* Which paths are those of credential files, also after an agent has renamed or linked them. */
#ifndef STRAYFLOW_SOURCE_PROCESS_SECRET_FILES_H
#define STRAYFLOW_SOURCE_PROCESS_SECRET_FILES_H

#include "base/arena.h"
#include "base/lru.h"

#define SECRET_FILE_ALIASES_MAX 1024

/* A file is one if a path matches and no exception does. Borrowed. */
struct secret_file_row {
	const struct bytes *paths, *exceptions;
	size_t path_count, exception_count;
};

struct secret_files {
	struct secret_file_row *rows;
	size_t count;
	struct arena arena;
	/* The former path of each new one. Those of other files cannot crowd out credential files'.
	 */
	struct lru secret_aliases, other_aliases;
};

int secret_files_init(struct secret_files *t, struct counter *evictions);
void secret_files_free(struct secret_files *t); /* accepts a zeroed one */
/* Copies the rows. A pattern that starts with ~/ or is relative holds in any folder. */
int secret_files_set(struct secret_files *t, const struct secret_file_row *rows, size_t count);
/* Writes at most `max` hints, as kernel/bpf/agent_files.h takes them, and returns how many. */
size_t secret_files_hints(const struct secret_files *t, uint64_t *hints, size_t max);

/* The path, or the one that it had before, if that is a credential file's; otherwise empty. */
struct bytes secret_files_match(struct secret_files *t, struct arena *arena, struct bytes path);
void secret_files_note_alias(struct secret_files *t, struct arena *arena, struct bytes from,
                             struct bytes to);

/* The absolute path of a name in a folder, without empty names, . and .., by its spelling alone. */
struct bytes secret_files_absolute(struct arena *arena, struct bytes folder, struct bytes name);

#endif
