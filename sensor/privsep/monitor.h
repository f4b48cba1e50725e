/* The privileged process. It assumes that the sensor has been taken over. */
#ifndef STRAYFLOW_PRIVSEP_MONITOR_H
#define STRAYFLOW_PRIVSEP_MONITOR_H

#include "privsep/grants.h"
#include "privsep/privsep.h"

/*
 * Parses a message, and holds it against the grants. It touches no file. -EBADMSG or -EINVAL if
 * it is malformed, -ENXIO for a path that is not granted, and -EPERM for a kind that is not.
 */
int monitor_admit(const struct grants *g, struct bytes message, struct privsep_request *out);

/* Answers requests until the other end of the socket is closed. It forks, so have no threads. */
void monitor_serve(const struct grants *g, int socket);

#endif
