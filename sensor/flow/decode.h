/* From a captured frame to its TCP segment or UDP datagram. Checksums are not looked at. */
#ifndef STRAYFLOW_FLOW_DECODE_H
#define STRAYFLOW_FLOW_DECODE_H

#include "event/packet.h"

enum tcp_flag {
	TCP_FIN = 0x01,
	TCP_SYN = 0x02,
	TCP_RST = 0x04,
	TCP_ACK = 0x10,
};

enum decode_result {
	DECODE_OK,
	DECODE_OTHER, /* sound, but neither TCP nor UDP, nor a tunnel that holds them */
	DECODE_MALFORMED,
	DECODE_SNAPPED, /* the capture kept too little of the headers */
	DECODE_UNSUPPORTED_LINK,
	DECODE_FRAGMENT,
};

struct fragment {
	uint32_t id, offset;
	bool more;
};

struct decoded {
	struct endpoint source, destination;
	enum transport transport;
	enum direction direction; /* the packet's own, or else its link header's */
	struct bytes ip;          /* from the IP header on */
	struct bytes payload;
	uint32_t missing; /* payload that the capture did not keep */
	uint32_t seq, ack;
	uint16_t ip_id;
	uint8_t flags;
	uint8_t depth; /* how many tunnels and reassemblies it came through */
	bool tunnelled;
	/* Of DECODE_FRAGMENT, beside the addresses and the payload. */
	uint8_t protocol;
	struct fragment fragment;
};

enum decode_result decode_packet(const struct packet *packet, struct decoded *out);

/* Goes on with the payload and protocol of a datagram that was put together from fragments. */
enum decode_result decode_reassembled(struct decoded *d);
/* Goes on into a UDP datagram that is VXLAN or GENEVE. DECODE_OTHER if it is neither. */
enum decode_result decode_overlay(struct decoded *d);

#endif
