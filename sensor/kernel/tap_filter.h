/* A socket has room for one filter, so libpcap's classic one is rewritten to lead into another. */
#ifndef STRAYFLOW_KERNEL_TAP_FILTER_H
#define STRAYFLOW_KERNEL_TAP_FILTER_H

/*
 * Has the packets that the socket's classic filter accepts, or all if it has none, judged by
 * program 0 of the program array `next` as well. After a negative errno, the old filter stays.
 */
int tap_filter_extend(int socket, int next);

#endif
