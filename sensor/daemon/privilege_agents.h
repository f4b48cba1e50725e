/*
 * How the privileged process tells an agent, whatever the sensor says. It reads the knowledge
 * tables for itself, and takes each process's facts from /proc.
 */
#ifndef STRAYFLOW_DAEMON_PRIVILEGE_AGENTS_H
#define STRAYFLOW_DAEMON_PRIVILEGE_AGENTS_H

#include "config/config.h"
#include "privsep/privsep.h"

/*
 * Call it after the agents' maps are made, and before the privileged process is forked. That
 * process borrows `config`, and the shipped rules' folder. If this fails, no process is marked.
 */
int privilege_agents_open(const struct config *config, const char *shipped, struct error *error);
void privilege_agents_close(void);

/* Has the privileged process read the configuration and the tables again. */
int privilege_agents_reload(struct error *error);
extern const struct privsep_handler agent_tables_handler;

#endif
