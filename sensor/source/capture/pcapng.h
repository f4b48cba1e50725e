/* The numbers of the pcapng format (draft-ietf-opsawg-pcapng). */
#ifndef STRAYFLOW_SOURCE_CAPTURE_PCAPNG_H
#define STRAYFLOW_SOURCE_CAPTURE_PCAPNG_H

#define PCAPNG_BYTE_ORDER_MAGIC 0x1a2b3c4d
#define PCAPNG_MAJOR_VERSION 1
/* Our cap on the interfaces of one section. Packets on further ones are counted as unusable. */
#define PCAPNG_MAX_INTERFACES 65536

enum pcapng_block {
	PCAPNG_INTERFACE = 1,
	PCAPNG_OBSOLETE_PACKET = 2,
	PCAPNG_SIMPLE_PACKET = 3,
	PCAPNG_ENHANCED_PACKET = 6,
	PCAPNG_SECTION = 0x0a0d0d0a, /* the same in both byte orders */
};

enum pcapng_option {
	PCAPNG_END_OF_OPTIONS = 0,
	PCAPNG_COMMENT = 1,
	PCAPNG_PACKET_FLAGS = 2,
	PCAPNG_APPLICATION = 4, /* of a section */
	PCAPNG_TIME_RESOLUTION = 9,
	PCAPNG_TIME_OFFSET = 14,
};

/* The lowest two bits of PCAPNG_PACKET_FLAGS. */
enum pcapng_direction {
	PCAPNG_INBOUND = 1,
	PCAPNG_OUTBOUND = 2,
	PCAPNG_DIRECTION_MASK = 3,
};

#endif
