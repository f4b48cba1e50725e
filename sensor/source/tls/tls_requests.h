/*
 * The requests that reading TLS makes of the privileged process. The sensor names a process and no
 * more. Unless the kernel has marked that as an agent's, the request fails with -EPERM.
 */
#ifndef STRAYFLOW_SOURCE_TLS_TLS_REQUESTS_H
#define STRAYFLOW_SOURCE_TLS_TLS_REQUESTS_H

#include "kernel/bpf/records.h"
#include "source/tls/tls_files.h"

#define TLS_FILES_MAX 16 /* that are probed in one process */

/* What is probed in a process. */
struct tls_probed {
	struct tls_file_id files[TLS_FILES_MAX];
	uint32_t count;
	uint32_t cause;      /* enum tls_cause */
	uint32_t unfinished; /* the reply had no room for more links: ask again */
};

/* Probes the files that are not yet in `probed`, and adds them. The reply gets their links. */
int tls_request_probes(uint32_t pid, const struct process_key *process, struct tls_probed *probed,
                       struct privsep_reply *reply);
/* Has one of the process's TCP sockets send what it has queued. */
int tls_request_push(uint32_t pid, const struct process_key *process, uint32_t fd);

extern const struct privsep_handler tls_probe_handler, tls_push_handler;

#endif
