/* Follows the network interface that a packet socket is bound to. Needs no privileges. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_INTERFACE_H
#define STRAYFLOW_SOURCE_CAPTURE_INTERFACE_H

#include <net/if.h>

#include "base/counters.h"
#include "base/error.h"

enum interface_state {
	INTERFACE_UP,
	INTERFACE_DOWN,
	INTERFACE_GONE,
	INTERFACE_REPLACED, /* by one of the same name with other link headers */
};

struct interface_watch {
	char name[IF_NAMESIZE];
	int socket;
	unsigned short hardware_type; /* ARPHRD_ */
	enum interface_state state;
	struct counter *outages;
};

/* -ENODEV, with the names that do exist, if there is no such interface. */
int interface_check_name(const char *name, struct error *error);

int interface_watch_start(struct interface_watch *w, const char *name, int socket,
                          struct counter *outages, struct error *error);
/*
 * Logs a change of state, and binds the socket again if the interface was made anew. True if
 * the interface is out of service, or was until now.
 */
bool interface_watch_update(struct interface_watch *w);

#endif
