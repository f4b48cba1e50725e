/* --read-tls: joins the probes on libssl to the pipeline. With the option off, it is NULL. */
#ifndef STRAYFLOW_SOURCE_TLS_TLS_SOURCE_H
#define STRAYFLOW_SOURCE_TLS_TLS_SOURCE_H

#include "engine/pipeline.h"
#include "source/process/proc.h"

struct tls_reader;

int tls_source_open(struct tls_reader **out, const struct config *config, struct proc *proc,
                    struct pipeline *pipeline, struct counters *counters, struct error *error);

/* The rest accept NULL. */
void tls_source_close(struct tls_reader *r);
/* When it is readable, and at each turn of the loop, call tls_source_find_agents(). Or -1. */
int tls_source_fd(const struct tls_reader *r);
void tls_source_find_agents(struct tls_reader *r);
/* Hands on what was read up to that time. Call it before proc_poll() for the same time. */
void tls_source_poll(struct tls_reader *r, int64_t until);
/* Hands on all that is left. */
void tls_source_finish(struct tls_reader *r);

#endif
