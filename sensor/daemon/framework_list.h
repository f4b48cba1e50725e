/* The knowledge's frameworks, in the form that process attribution takes. */
#ifndef STRAYFLOW_DAEMON_FRAMEWORK_LIST_H
#define STRAYFLOW_DAEMON_FRAMEWORK_LIST_H

#include "enrich/knowledge.h"
#include "source/process/frameworks.h"

/* The caller frees it; its texts are borrowed. NULL when memory runs out. */
struct proc_framework *framework_list(const struct knowledge *k, size_t *count);

/*
 * Adds to a list of packages those that a process of an agent has loaded, and that the list lacks.
 * `framework` is the agent's.
 */
int framework_list_packages(const struct knowledge *k, struct bytes framework,
                            const struct process *p, struct buffer *list);

#endif
