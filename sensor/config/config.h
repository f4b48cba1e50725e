/* Every module's settings, side by side. The options table (config/options.h) says how each is
 * spelt. */
#ifndef STRAYFLOW_CONFIG_CONFIG_H
#define STRAYFLOW_CONFIG_CONFIG_H

#include "config/feed_options.h"
#include "engine/inputs.h"
#include "engine/pipeline.h"

#define CONFIG_MAX_OPTIONS 128

/* What the daemon watches. */
struct sensor_settings {
	bool no_capture;
	const char *interface;
	const char *cgroup;
	unsigned attribution;       /* enum proc_backend */
	bool read_tls, no_read_tls; /* with neither, TLS is read where it can be */
	bool inventory;
	const char *record;
	uint64_t record_bytes;
	struct ytree_texts follow;
};

/* How the daemon runs. */
struct daemon_settings {
	const char *state_dir;
	const char *user;
	const char *metrics; /* where to serve them */
};

/* What `agents` prints, and when it fails. */
struct agents_settings {
	unsigned format; /* enum agents_format */
	enum level fail_on;
};

enum agents_format {
	AGENTS_TEXT,
	AGENTS_ECS
};

/* Text lives in the arena, or in argv. NULL and empty stand for the default. */
struct config {
	const char *file;
	struct detection_settings detection;
	struct output_settings output;
	struct input_settings input;
	struct sensor_settings sensor;
	struct daemon_settings daemon;
	struct feed_options feed;
	struct report_settings report;
	struct agents_settings agents;
	bool self_test;

	bool given[CONFIG_MAX_OPTIONS];    /* on the command line, by the option's row */
	const struct config *command_line; /* as it was before the file was read */
	const struct ytree *tree;          /* the file */
	struct arena arena;
};

/* The defaults, which differ between the daemon and the commands that read files. */
void config_init(struct config *c, bool live);
void config_free(struct config *c);

static inline bool config_reads_tls(const struct config *c)
{
	return !c->sensor.no_read_tls && !c->sensor.no_capture;
}

#endif
