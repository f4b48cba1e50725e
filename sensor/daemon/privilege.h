/* Takes the daemon from root to an unprivileged user, in two steps (docs/operate/security.md). */
#ifndef STRAYFLOW_DAEMON_PRIVILEGE_H
#define STRAYFLOW_DAEMON_PRIVILEGE_H

#include "config/config.h"

/*
 * Starts the privileged process, and becomes the user, who gets the state folder. Only this
 * thread keeps its capabilities, to open what needs them. Call it before any other thread starts.
 * -EINVAL for a --user that does not exist.
 */
int privilege_begin(const struct config *config, struct error *error);
/* The user that privilege_begin() would become. It changes nothing. */
int privilege_user(const struct config *config, unsigned *uid, struct error *error);
/* Fails if privilege_begin() would refuse the state folder for its content. It changes nothing. */
int privilege_check_state_folder(const struct config *config, struct error *error);
/* Gives up the capabilities, and filters system calls. Call it before any input is read. */
int privilege_drop(struct error *error);
/* Fails if the privileged process has ended; the daemon needs it to see other users. */
int privilege_check(struct error *error);
/* Ends the privileged process. Call it last. */
void privilege_end(void);

#endif
