/* Gives the state folder to the user that the sensor runs as. */
#ifndef STRAYFLOW_DAEMON_PRIVILEGE_STATE_H
#define STRAYFLOW_DAEMON_PRIVILEGE_STATE_H

#include <sys/types.h>

#include "base/error.h"

/*
 * Makes the folder if it is missing. One that is another user's is handed over with its content,
 * but only if that is the daemon's: a slip in --state-dir must not give /etc away.
 */
int privilege_state_prepare(const char *folder, uid_t uid, gid_t gid, struct error *error);
/* Fails if the folder is there, and its content forbids that handover. It changes nothing. */
int privilege_state_check(const char *folder, uid_t uid, gid_t gid, struct error *error);

#endif
