/* The syntax of a DNS message (RFC 1035, 4). */
#ifndef STRAYFLOW_PROTO_DNS_MESSAGE_H
#define STRAYFLOW_PROTO_DNS_MESSAGE_H

#include "base/arena.h"
#include "base/cursor.h"
#include "event/address.h"

#define DNS_HEADER_SIZE 12
#define DNS_FLAG_RESPONSE 0x8000
#define DNS_NAME_SIZE 255

struct dns_reader {
	struct bytes message;
	struct cursor at; /* bad once anything was malformed */
	uint16_t id, flags;
	uint16_t questions, answers, authorities, additionals;
};

/* Labels joined by dots; the root is a dot. */
struct dns_name {
	uint8_t text[DNS_NAME_SIZE];
	size_t len;
};

/* A question is a record without data. */
struct dns_record {
	struct dns_name name;
	uint16_t type, class;
	struct bytes data;
};

/* Each is false if the message is malformed there. */
bool dns_read_header(struct dns_reader *r, struct bytes message);
bool dns_read_question(struct dns_reader *r, struct dns_record *out);
bool dns_read_record(struct dns_reader *r, struct dns_record *out);

/* True for a well-formed A or AAAA record. */
bool dns_record_address(const struct dns_record *record, struct address *out);
/* True for a record that gives an address or another name, or EDNS's options. */
bool dns_record_is_pointer(const struct dns_record *record);
/* The record's address, name or text, in the arena. Empty for a type that has none. */
struct bytes dns_record_text(const struct dns_reader *r, const struct dns_record *record,
                             struct arena *arena);
/* The mnemonic, or one such as TYPE65280 (RFC 3597, 5), in the arena. */
struct bytes dns_type_name(uint16_t type, struct arena *arena);
struct bytes dns_response_code_name(uint16_t flags);

#endif
