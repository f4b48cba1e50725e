/* Compiles the declarations into the kernel's policy. */
#ifndef STRAYFLOW_ENFORCE_ADDRESS_RULES_H
#define STRAYFLOW_ENFORCE_ADDRESS_RULES_H

#include "enforce/settings.h"
#include "enrich/knowledge.h"
#include "kernel/gate.h"

/* What the host says of names. */
struct host_names {
	const struct address *resolvers;
	size_t resolver_count;
	struct bytes hosts; /* the text of /etc/hosts */
};

/* Fails if the kernel has no room for it. Free `out` in either case. */
int address_rules_compile(struct gate_policy *out, const struct knowledge *k, enum egress egress,
                          const struct host_names *host, struct error *error);
void address_rules_free(struct gate_policy *policy);

/* Whether every socket file is declared, so that a kernel need not judge them. */
bool address_rules_open_all_sockets(const struct knowledge *k);

#endif
