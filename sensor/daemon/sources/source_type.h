/*
 * What the daemon needs of a live source. Each is one file of this folder, which passes the
 * settings to the modules that do the work, and one row of the table in daemon/sources.c.
 */
#ifndef STRAYFLOW_DAEMON_SOURCES_SOURCE_TYPE_H
#define STRAYFLOW_DAEMON_SOURCES_SOURCE_TYPE_H

#include "config/config.h"
#include "event/source.h"

/* What the sources share. Each may use what those before it in the table have set. */
struct sensor {
	const struct config *config;
	struct counters *counters;
	struct pipeline *pipeline;
	int64_t woke_at;        /* the wall clock at the end of the last wait */
	int64_t captured_until; /* every packet that was captured before it has been handed on */

	struct capture_live *capture;       /* NULL with --no-capture */
	struct flow_table *flows;           /* likewise */
	struct proc *proc;                  /* likewise */
	struct inventory_source *inventory; /* likewise */
	struct plaintext *plaintext;        /* NULL unless TLS is read */
	struct hold *hold;                  /* NULL unless sends are held */
};

/* All but `open` and `close` may be left out. */
struct source_type {
	/* Refuses wrong usage with -EINVAL, before anything is opened. */
	int (*check)(const struct config *config, struct error *error);
	/*
	 * Has root's rights, so it reads nothing that others wrote. It leaves *out NULL if the
	 * settings ask for no such source, and otherwise sets it even if it fails halfway.
	 */
	int (*open)(void **out, struct sensor *sensor, struct error *error);
	/* After the rights are dropped. */
	int (*start)(void *source, struct error *error);
	/* The rules and tables have changed. */
	void (*reloaded)(void *source);
	/* The run has ended, and the outputs have taken what they could: gives up the input read.
	 */
	void (*commit)(void *source);
	void (*close)(void *source);
	/* Once it tells an item's time, that item and the rings' earlier ones overtake capture. */
	bool is_urgent;
	struct source_ops ops;
};

/* Packets reach the sensor in batches, so whatever is merged with them by time waits this long. */
#define PACKET_DELAY (30 * MILLISECOND)

#endif
