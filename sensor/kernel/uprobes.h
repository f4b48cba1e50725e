/* Puts uprobes on a file in one process. Other processes that map the file meet no breakpoint. */
#ifndef STRAYFLOW_KERNEL_UPROBES_H
#define STRAYFLOW_KERNEL_UPROBES_H

#include "base/bytes.h"

#define UPROBE_SITES_MAX 32

struct bpf_program;

struct uprobe_program {
	int fd;
	bool multi; /* one link takes many sites, as from Linux 6.6; otherwise each has a perf event
	             */
	bool may_probe_returns;
};

struct uprobe_site {
	uint64_t offset; /* in the file */
	uint32_t cookie;
	uint32_t at_return; /* of the function that starts there */
};

bool uprobes_exist(void);
/* Whether return probes are safe on an x86-64 kernel of this release, such as "6.12.9-amd64". */
bool uprobes_return_safely(const char *release);
/* Finds what this kernel offers. Then uprobes_prepare() sets a program up for it, before its load.
 */
void uprobes_choose(struct uprobe_program *out);
void uprobes_prepare(const struct uprobe_program *chosen, struct bpf_program *program);

/*
 * Probes the returns first, and then the other sites in their order. `links` has room for one a
 * site; the probes last until those descriptors are closed, which takes milliseconds for each.
 * Gives how many there are, or a negative errno.
 */
int uprobes_attach(const struct uprobe_program *program, uint32_t pid, int file,
                   const struct uprobe_site *sites, size_t count, int *links);

#endif
