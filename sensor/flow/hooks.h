/* The callbacks by which a flow table uses parts of the sensor that it does not know. */
#ifndef STRAYFLOW_FLOW_HOOKS_H
#define STRAYFLOW_FLOW_HOOKS_H

#include "event/packet.h"

/* Finds the process that has a flow's socket, when neither the kernel nor a packet has named it. */
typedef bool flow_table_lookup_fn(void *context, int64_t now, enum transport transport,
                                  uint64_t netns, const struct endpoint *client,
                                  const struct endpoint *server, bool roles_certain,
                                  struct socket_owner *out);

/* Says that a TCP flow's packets are not needed from `since` on. A `since` of 0 takes that back. */
typedef void flow_table_bypass_fn(void *context, uint64_t netns, const struct endpoint ends[2],
                                  int64_t since);

/*
 * Why the encrypted data that a process has sent on a socket since this time was not read, as a
 * constant. NULL if it was read. With `sent`, the socket was found read before and has now ended
 * after so many bytes.
 */
typedef const char *flow_table_unread_fn(void *context, const struct process *process,
                                         enum transport transport, const struct endpoint *local,
                                         const struct endpoint *remote, int64_t since,
                                         uint32_t sent);

/*
 * Takes a packet to record, with its flow's process if that is known. *named_in is kept with the
 * flow for the callback, which notes there in which file it last named the process. It starts as
 * 0. The pointer may be NULL if the packet has no process.
 */
typedef void flow_table_record_fn(void *context, const struct packet *packet, uint32_t *named_in);

#endif
