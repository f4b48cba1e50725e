/*
 * The TLS programs, of which a process has one set. They are loaded before the privileged process
 * starts. That alone keeps the program for uprobes, so the sensor cannot attach it to anything.
 */
#ifndef STRAYFLOW_KERNEL_TLS_HOOKS_H
#define STRAYFLOW_KERNEL_TLS_HOOKS_H

#include "base/error.h"
#include "kernel/bpf/tls_records.h"
#include "kernel/ring.h"
#include "kernel/uprobes.h"

#define TLS_HOST_HOOKS 3

/* After agent_maps_create(). If it fails, tls_hooks_open() says why. */
void tls_hooks_load(bool whole_host);
/* Leaves the sensor only the rings and maps that it uses. */
void tls_hooks_drop_programs(void);

/* For the privileged process: whether it needs the descriptor, and the highest such, or -1. */
bool tls_hooks_hold(int fd);
int tls_hooks_last_fd(void);
const struct uprobe_program *tls_hooks_program(void);
/* A cache of what files hold, which its children share. */
#define TLS_CACHE_KEY_SIZE 32
#define TLS_CACHE_VALUE_SIZE 528
bool tls_hooks_recall(const void *key, void *value);
void tls_hooks_remember(const void *key, const void *value);

/* For the sensor. All zeroes is a closed one. */
struct tls_hooks {
	int links[TLS_HOST_HOOKS];
	size_t link_count;
	struct kernel_ring plaintext, requests, questions;
	int requests_fd, questions_fd;
	struct tls_shared *shared;
};

/* Watches below a cgroup2 folder, or the whole host if NULL. Close it after a failure too. */
int tls_hooks_open(struct tls_hooks *h, const char *cgroup, struct error *error);
void tls_hooks_close(struct tls_hooks *h);

/* Lets the process's handshakes go on, until its code changes again. */
void tls_hooks_set_probed(const struct process_key *process, uint64_t version);
/* From now on, only the start of each of the session's answers is copied. */
void tls_hooks_set_outside(uint64_t session);

#endif
