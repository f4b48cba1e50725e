/* Every setting. The options table (config/options.h) says how each is spelt. */
#ifndef STRAYFLOW_CONFIG_CONFIG_H
#define STRAYFLOW_CONFIG_CONFIG_H

#include "config/feed_options.h"
#include "detect/route.h"

#define CONFIG_MAX_OPTIONS 128
#define LEVEL_NEVER LEVEL_COUNT

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_FAIL_ON = 3,
};

/* Text lives in the arena, or in argv. NULL and empty stand for the default. */
struct config {
	const char *file;

	struct ytree_texts rules, added_rules;
	struct define *defines;
	struct routing routing;

	struct ytree_texts outputs;
	const char *format;
	bool events;
	bool no_redact;
	int64_t throttle;
	enum level min_level, fail_on;
	const char *stats;
	uint64_t spool_size, rotate_size;
	unsigned rotate_count;
	int64_t heartbeat;

	const char *assume_process;
	const char *log_format;
	const char *time_field;
	const char *encoding;
	bool local_time; /* --timezone has set the process's zone */
	int year;
	unsigned jobs;

	struct ytree_texts follow;
	bool no_capture;
	const char *interface;
	const char *filter;
	const char *cgroup;
	unsigned attribution; /* enum proc_backend */
	bool read_tls;
	const char *state_dir;
	const char *user;
	const char *metrics;
	bool self_test;
	const char *record;
	uint64_t record_size;

	struct feed_options feed;
	struct {
		const char *output;
		bool no_redact;
		enum level min_level;
		int64_t since;
		struct ytree_texts hosts, rules;
	} report;

	bool given[CONFIG_MAX_OPTIONS];    /* on the command line, by the option's row */
	const struct config *command_line; /* as it was before the file was read */
	const struct ytree *tree;          /* the file */
	struct arena arena;
};

/* The defaults, which differ between the daemon and the commands that read files. */
void config_init(struct config *c, bool live);
/* Reads c->file, if there is one. What the command line gave stays as it is. */
int config_load(struct config *c, struct error *error);
/*
 * Makes `fresh` from the command line of `first`, whose text it borrows, and the file as it is
 * now. It changes nothing else, so any thread may call it. Free `fresh` after a failure too.
 */
int config_load_again(struct config *fresh, const struct config *first, struct error *error);
void config_free(struct config *c);

#endif
