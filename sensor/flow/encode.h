/* Makes a raw IP packet from a decoded TCP segment or UDP datagram. */
#ifndef STRAYFLOW_FLOW_ENCODE_H
#define STRAYFLOW_FLOW_ENCODE_H

#include "base/buffer.h"
#include "flow/decode.h"

/* Sets the packet's link type, data and length so that it decodes to `d`. `out` holds the data. */
void encode_packet(struct buffer *out, const struct decoded *d, struct packet *packet);

#endif
