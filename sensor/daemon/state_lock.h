/* Who uses a state folder. The locks end with the process, and not every file system has them. */
#ifndef STRAYFLOW_DAEMON_STATE_LOCK_H
#define STRAYFLOW_DAEMON_STATE_LOCK_H

#include "base/error.h"

/*
 * Marks the folder as in use, until the returned descriptor is closed. Daemons may share it, but
 * a second that `follows` logs gets -EBUSY: it would overwrite the first one's checkpoints.
 */
int state_lock_take(const char *folder, bool follows, struct error *error);
/* Whether any daemon has marked it. */
bool state_lock_is_held(int folder);

#endif
