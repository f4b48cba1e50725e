/* The streams of TLS sessions or Unix sockets in; events out. Feed it in order of time. Not
 * thread-safe. */
#ifndef STRAYFLOW_FLOW_PLAINTEXT_H
#define STRAYFLOW_FLOW_PLAINTEXT_H

#include "base/counters.h"
#include "event/plaintext.h"

/* At either cap, the session that has been silent the longest gives way. */
#define PLAINTEXT_MAX_SESSIONS 4096
#define PLAINTEXT_MAX_HELD ((size_t)16 << 20) /* bytes in unfinished messages */

#define PLAINTEXT_MAX_SOCKETS 16384 /* remembered as read */

struct flow_table;
struct plaintext;

int plaintext_open(struct plaintext **out, struct event_sink events, struct counters *counters);
/* Each session is a client's, and makes a connection event too. A piece with no data tells an
 * offset. */
int plaintext_open_unix(struct plaintext **out, struct event_sink events,
                        struct counters *counters);
/* Makes no events: call plaintext_finish() first. Accepts NULL. */
void plaintext_close(struct plaintext *p);

/* Where the sessions' sockets get their names and roles from. It is borrowed. */
void plaintext_set_flows(struct plaintext *p, struct flow_table *flows);
/* Whether a request is handed on a second time, with its response. Holds for later requests. */
void plaintext_set_want_responses(struct plaintext *p, bool wanted);
void plaintext_take(struct plaintext *p, const struct plaintext_piece *piece);
/* Whether plaintext has been written to this TCP socket at or after `since`. */
bool plaintext_reads_socket(struct plaintext *p, const struct endpoint *local,
                            const struct endpoint *remote, int64_t since);
/* Reports what has been written to this TCP socket so far, even if it ends inside a message. */
void plaintext_settle(struct plaintext *p, const struct endpoint *local,
                      const struct endpoint *remote);
/* Whether the plaintext of a socket that is known as read is too little to make `sent` bytes. */
bool plaintext_falls_short(struct plaintext *p, const struct endpoint *local,
                           const struct endpoint *remote, uint64_t sent);
/* Reports what silent sessions have said so far, and ends those that have been silent for hours. */
void plaintext_advance(struct plaintext *p, int64_t now);
/* Reports what is pending, and forgets all sessions. */
void plaintext_finish(struct plaintext *p);

#endif
