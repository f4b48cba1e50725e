/*
 * Checks a Redis server. Redis accepts a connection even if it will refuse every record, so this
 * sends commands that show the permissions and change nothing.
 */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_REDIS_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_REDIS_H

#include "cmd/doctor/findings.h"

enum redis_role {
	REDIS_WRITER, /* the URL is an output */
	REDIS_WORKER  /* the URL is an input, named by --follow */
};

/* `text` is a URL that is known to be well formed. */
void doctor_check_redis(struct doctor *d, const char *text, enum redis_role role);

#endif
