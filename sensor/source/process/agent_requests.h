/* What the sensor asks of the privileged process about agents. */
#ifndef STRAYFLOW_SOURCE_PROCESS_AGENT_REQUESTS_H
#define STRAYFLOW_SOURCE_PROCESS_AGENT_REQUESTS_H

#include "kernel/bpf/agent_records.h"
#include "privsep/privsep.h"

/*
 * Marks a process in the kernel. `pid` is its id as the sensor sees it. -ESRCH if it has ended, and
 * -EPERM if the privileged process finds no agent in it or among its ancestors.
 */
int agent_request_mark(uint32_t pid, const struct process_key *process,
                       const struct process_key *agent);

/* A file that the kernel saw a process open, and where to look for it. */
struct opened_file {
	struct open_key key;
	uint32_t pid, fd;   /* of the opener */
	uint32_t agent_pid; /* of a process that is likely to last longer, or 0 */
	struct bytes path;
};

/*
 * Replaces out's content with the file's first SECRET_FILE_MAX bytes. -EPERM unless an agent has
 * opened it for reading, and -ENOENT if it is not found as it was then.
 */
int agent_request_file(const struct opened_file *file, struct buffer *out);

/* Whether any of these processes is an agent. It runs in the privileged process. */
typedef bool agent_judge_fn(const uint32_t *pids, size_t count);
/* Without one, only the descendants of a marked agent are marked. */
void agent_requests_set_judge(agent_judge_fn *has_agent);

/* For handlers: -EPERM unless the process is marked, and -ESRCH unless it runs under this pid. */
int agent_requests_check_mark(uint64_t pid, const struct process_key *process);

/* The privileged halves of the two. */
extern const struct privsep_handler agent_mark_handler, agent_file_handler;

#endif
