/* Tells a service manager how the daemon fares, in the protocol of sd_notify(3). */
#ifndef STRAYFLOW_DAEMON_NOTIFY_H
#define STRAYFLOW_DAEMON_NOTIFY_H

#include "base/bytes.h"

/* All zeroes is one that tells nobody. No call blocks. */
struct notify {
	bool connected;
	int socket;
	int64_t watchdog_every, next_watchdog;
};

/* Connects to $NOTIFY_SOCKET, if that is set, so call it before privileges are dropped. Only warns.
 */
void notify_open(struct notify *n);
void notify_close(struct notify *n);

/* Also ends a reload, failed or not. The status is a line for `systemctl status`. */
void notify_ready(struct notify *n, const char *status);
void notify_reloading(struct notify *n);
void notify_stopping(struct notify *n);
/* Feeds the watchdog when it is due. Call it from the loop whose death it should show. */
void notify_alive(struct notify *n);

#endif
