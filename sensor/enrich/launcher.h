/* What a command line says of the framework that it starts. */
#ifndef STRAYFLOW_ENRICH_LAUNCHER_H
#define STRAYFLOW_ENRICH_LAUNCHER_H

#include "enrich/knowledge.h"

struct launch {
	const struct framework *framework; /* or NULL */
	bool is_module;                    /* started by -m, not by a script */
	struct bytes name;                 /* the pattern of the table that fitted */
};

struct launch launcher_find(const struct knowledge *k, struct bytes executable,
                            struct bytes command_line);

/* A program that is an agent as a whole, whatever it loads: a native one, or one that Node runs. */
struct launch launcher_find_program(const struct knowledge *k, struct bytes executable,
                                    struct bytes command_line);

#endif
