/* Finds the places to probe in a program or library that holds OpenSSL, BoringSSL, GnuTLS or Go's.
 */
#ifndef STRAYFLOW_SOURCE_TLS_PROBE_PLAN_H
#define STRAYFLOW_SOURCE_TLS_PROBE_PLAN_H

#include "kernel/uprobes.h"

/* A site's cookie is an enum tls_function. */
struct probe_plan {
	struct uprobe_site sites[UPROBE_SITES_MAX];
	uint64_t count;
	uint64_t hides_tls; /* it has no sites, and yet implements TLS */
};

/* From the bytes of a file, which may be hostile. Every site lies within them. */
void probe_plan_make(struct bytes file, bool may_probe_returns, struct probe_plan *out);

#endif
