/* The one table of options and configuration keys. */
#ifndef STRAYFLOW_CONFIG_OPTIONS_H
#define STRAYFLOW_CONFIG_OPTIONS_H

#include "config/config.h"

enum option_commands {
	FOR_RUN = 1 << 0,
	FOR_REPLAY = 1 << 1,
	FOR_RULES = 1 << 2,
	FOR_EXPLAIN = 1 << 3,
	FOR_LEARN = 1 << 4,
	FOR_DOCTOR = 1 << 5,
	FOR_TAIL = 1 << 6,
	FOR_FORWARD = 1 << 7,
	FOR_REPORT = 1 << 8,
	FOR_CONTROL = 1 << 9, /* the commands that ask a running daemon */
	FOR_AGENTS = 1 << 10,
};

enum option_type {
	OPTION_FLAG,      /* bool */
	OPTION_NO_FLAG,   /* bool, which the key's `false` sets */
	OPTION_TEXT,      /* const char * */
	OPTION_PATH,      /* the same; in a file, relative to that file */
	OPTION_PATHS,     /* struct ytree_texts */
	OPTION_OUTPUTS,   /* the same, of paths, URLs and "-" */
	OPTION_TEXTS,     /* the same, of any text */
	OPTION_CHOICE,    /* unsigned: the position among the words of `value` */
	OPTION_DURATION,  /* int64_t */
	OPTION_SIZE,      /* uint64_t: bytes, at least 1 MiB */
	OPTION_ZONE,      /* bool: whether the process's zone was set */
	OPTION_ENCODING,  /* const char *: a character set that iconv knows */
	OPTION_JOBS,      /* unsigned */
	OPTION_COUNT,     /* unsigned: of files, at least 1 */
	OPTION_YEAR,      /* int */
	OPTION_LEVEL,     /* enum level */
	OPTION_DEFINE,    /* struct define * */
	OPTION_LOGSOURCE, /* struct sigma_logsource */
};

struct option_def {
	const char *name; /* without its two dashes */
	char letter;      /* or 0 */
	const char *key;  /* in the configuration file, or NULL */
	enum option_type type;
	size_t offset; /* in struct config */
	unsigned commands;
	const char *value; /* how help shows the argument; NULL for a flag */
	const char *help;
};

/* NULL past the last. */
const struct option_def *option_at(size_t row);

/* Applies one value, which must outlive the configuration. A message does not name the option. */
int option_set(struct config *c, const struct option_def *o, const char *value,
               struct error *error);
/* As --add-rules does. */
int option_add_rules(struct config *c, const char *path, struct error *error);
/* Sets the values of a name, in place of earlier ones. */
int option_define(struct config *c, const char *name, struct ytree_texts values,
                  struct error *error);
/* Sets the category, product or service. */
int option_logsource_part(struct config *c, struct bytes part, struct bytes value,
                          struct error *error);

#endif
