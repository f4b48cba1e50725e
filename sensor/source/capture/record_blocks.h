/* The pcapng blocks of a recording, in the host's byte order. See docs/inputs/recording.md. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_RECORD_BLOCKS_H
#define STRAYFLOW_SOURCE_CAPTURE_RECORD_BLOCKS_H

#include "base/buffer.h"
#include "event/packet.h"

void record_add_section(struct buffer *out);
void record_add_interface(struct buffer *out, uint16_t link);
/* `owner` is NULL for a packet that names no process. Otherwise it describes packet->process. */
void record_add_packet(struct buffer *out, uint32_t interface, const struct packet *packet,
                       const struct process_facts *owner);

#endif
