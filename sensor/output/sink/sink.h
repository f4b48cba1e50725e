/* A kind of destination. After open(), only the destination's own thread calls it. */
#ifndef STRAYFLOW_OUTPUT_SINK_SINK_H
#define STRAYFLOW_OUTPUT_SINK_SINK_H

#include "base/counters.h"
#include "base/error.h"

struct sink_options {
	const char *destination; /* as typed */
	bool live;
	int cancel_fd;                /* readable once every wait must end */
	const atomic_bool *bar_shown; /* a progress bar is on the terminal's last line */
	struct counters *counters;
	uint64_t rotate_bytes; /* a file's cap, or 0 for none */
	unsigned rotate_count; /* the rotated files that are kept */
};

/* Each kind's own state starts with this. */
struct sink {
	const struct sink_ops *ops;
	const char *name; /* for messages: it holds no password */
	bool is_stdout;
	bool is_pipe;
	int terminal_fd; /* or -1 */
};

struct sink_ops {
	/* Does not touch the network. Only wrong usage is -EINVAL. */
	int (*open)(struct sink **out, const struct sink_options *options, struct error *error);
	/*
	 * Delivers records, which have no final newline, in order; with none, only gets ready to.
	 * `count` is at most QUEUE_MAX_BATCH.
	 * `sent` gets how many of the first are safe, on failure too. -EAGAIN may pass by itself,
	 * -EPIPE is a reader that wants no more, and any other failure needs a person.
	 */
	int (*send)(struct sink *sink, const struct bytes *records, size_t count, size_t *sent,
	            struct error *error);
	/* Opens the file by its name again; on failure the old one stays open. May be NULL. */
	int (*reopen)(struct sink *sink, struct error *error);
	void (*close)(struct sink *sink);
};

#endif
