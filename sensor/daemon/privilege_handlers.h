/* Every request that the privileged process can serve. A new kind of request is a new row. */
#ifndef STRAYFLOW_DAEMON_PRIVILEGE_HANDLERS_H
#define STRAYFLOW_DAEMON_PRIVILEGE_HANDLERS_H

#include "privsep/monitor.h"

/* The parts of the daemon that have requests of their own. */
enum privilege_feature {
	PRIVILEGE_PROCESSES = 1,
	PRIVILEGE_TLS = 2,
	PRIVILEGE_HOLD = 8,
};

extern const struct monitor_row privilege_handlers[];

#endif
