/*
 * The processes that a capture names. A capture has no start times, so a process is known by
 * its pid, executable and arguments, and its GUID follows from those alone: it is the same as a
 * parent, in the next file, and after the cache forgot it.
 */
#ifndef STRAYFLOW_SOURCE_CAPTURE_PROCESS_CACHE_H
#define STRAYFLOW_SOURCE_CAPTURE_PROCESS_CACHE_H

#include "base/counters.h"
#include "event/process.h"

/* Beyond either cap, the process that was named longest ago is forgotten. */
#define PROCESS_CACHE_MAX_COUNT 8192
#define PROCESS_CACHE_MAX_BYTES ((size_t)16 << 20)

struct process_cache;

int process_cache_open(struct process_cache **out, struct counters *counters);
/* Accepts NULL. */
void process_cache_close(struct process_cache *cache);

/*
 * The process, borrowed until the next call; NULL when memory runs out. It is the same object
 * as before unless something new is stated, such as a framework that it has since imported.
 * `parent` may be NULL; `stated->parent` and the identities are ignored.
 */
struct process *process_cache_get(struct process_cache *cache, const struct process_facts *stated,
                                  const struct process_facts *parent);

#endif
