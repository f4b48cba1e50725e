/* Starts the daemon's threads. */
#ifndef STRAYFLOW_BASE_THREAD_H
#define STRAYFLOW_BASE_THREAD_H

#include <pthread.h>

/*
 * The thread has every signal blocked, so a closed pipe is EPIPE and the main thread gets the
 * rest. Capabilities belong to a thread, and no other can take them away, so after
 * thread_start_powerless() it has given up its own when this returns. 0 or a negative errno.
 */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);

/* Keeps only these capabilities of the calling thread, a bit for each. 0 or a negative errno. */
int thread_keep_capabilities(unsigned long long kept);
/* Makes these capabilities ineffective until the next call, and all its others effective. */
int thread_suspend_capabilities(unsigned long long suspended);
unsigned long long thread_capabilities(void); /* the permitted ones */
/* Call it before the first thread starts. */
void thread_start_powerless(void);

#endif
