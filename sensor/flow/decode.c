#include "flow/decode.h"

#include <netinet/in.h>

#include "base/cursor.h"

#define MAX_EXTENSION_HEADERS 16
#define MAX_MISSING (1U << 20)
#define SLL_OUTGOING 4
#define MAX_DEPTH 8
#define PORT_VXLAN 4789
#define PORT_VXLAN_LINUX 8472
#define PORT_GENEVE 6081

enum ether_type {
	ETHER_IPV4 = 0x0800,
	ETHER_ERSPAN_3 = 0x22eb,
	ETHER_BRIDGED = 0x6558,
	ETHER_ERSPAN = 0x88be,
	ETHER_VLAN = 0x8100,
	ETHER_IPV6 = 0x86dd,
	ETHER_QINQ = 0x88a8,
	ETHER_OLD_QINQ = 0x9100,
};

/* What is left of a frame: the captured bytes, then those that were only on the wire. */
struct frame {
	struct cursor at;
	size_t missing;
};

static enum decode_result cut_short(const struct frame *f)
{
	return f->missing ? DECODE_SNAPPED : DECODE_MALFORMED;
}

/*
 * Ends the frame after `length` more bytes, which drops the link's padding. False if the wire
 * never had that many: the receiver drops such a packet, so it must not advance a stream.
 */
static bool limit(struct frame *f, size_t length)
{
	if (length > f->at.left + f->missing)
		return false;
	if (length <= f->at.left) {
		f->at.left = length;
		f->missing = 0;
	} else {
		f->missing = length - f->at.left;
	}
	return true;
}

static enum decode_result decode_tunnelled(struct frame *f, uint16_t type, struct decoded *d);

/* RFC 2784 and 2890. ERSPAN puts a header of its own before the mirrored frame, except in type I.
 */
static enum decode_result decode_gre(struct frame *f, struct decoded *d)
{
	struct cursor *c = &f->at;
	uint16_t flags = cursor_be16(c), type = cursor_be16(c);
	bool checksum = flags & 0x8000, key = flags & 0x2000, sequence = flags & 0x1000;

	if (flags & 0x4007) /* source routes, or another version */
		return DECODE_OTHER;
	cursor_skip(c, 4 * (size_t)(checksum + key + sequence));
	if (type == ETHER_ERSPAN && sequence)
		cursor_skip(c, 8);
	if (type == ETHER_ERSPAN_3) {
		cursor_skip(c, 11);
		cursor_skip(c, cursor_u8(c) & 1 ? 8 : 0);
	}
	return decode_tunnelled(
		f, type == ETHER_ERSPAN || type == ETHER_ERSPAN_3 ? ETHER_BRIDGED : type, d);
}

static enum decode_result note_fragment(const struct frame *f, uint8_t protocol,
                                        struct fragment fragment, struct decoded *d)
{
	if (f->at.bad || f->missing)
		return cut_short(f);
	d->protocol = protocol;
	d->fragment = fragment;
	d->payload = cursor_rest(&f->at);
	return DECODE_FRAGMENT;
}

static enum decode_result decode_transport(struct frame *f, uint8_t protocol, struct decoded *d)
{
	struct cursor *c = &f->at;

	if (protocol == IPPROTO_GRE)
		return decode_gre(f, d);
	if (protocol == IPPROTO_IPIP || protocol == IPPROTO_IPV6)
		return decode_tunnelled(f, ETHER_IPV4, d);
	if (protocol != TRANSPORT_TCP && protocol != TRANSPORT_UDP)
		return DECODE_OTHER;
	d->transport = protocol;
	d->source.port = cursor_be16(c);
	d->destination.port = cursor_be16(c);
	if (protocol == TRANSPORT_TCP) {
		d->seq = cursor_be32(c);
		d->ack = cursor_be32(c);
		size_t header = (size_t)(cursor_u8(c) >> 4) * 4;
		d->flags = cursor_u8(c);
		if (c->bad)
			return cut_short(f);
		if (header < 20 || header - 14 > c->left + f->missing)
			return DECODE_MALFORMED;
		/* The options are of no use here, so a capture may have cut them. */
		size_t kept = bytes_first(cursor_rest(c), header - 14).len;
		cursor_skip(c, kept);
		f->missing -= header - 14 - kept;
	} else {
		size_t length = cursor_be16(c);
		cursor_skip(c, 2);
		if (c->bad)
			return cut_short(f);
		if (length && (length < 8 || !limit(f, length - 8)))
			return DECODE_MALFORMED;
	}
	d->payload = cursor_rest(c);
	d->missing = f->missing < MAX_MISSING ? (uint32_t)f->missing : MAX_MISSING;
	return DECODE_OK;
}

/* In both versions, a length of 0 marks a segment that the device is to cut up (TSO). */
static enum decode_result decode_ipv4(struct frame *f, struct decoded *d)
{
	struct cursor *c = &f->at;
	size_t header = (size_t)(cursor_u8(c) & 15) * 4;

	cursor_skip(c, 1);
	size_t length = cursor_be16(c);
	d->ip_id = cursor_be16(c);
	uint16_t fragment = cursor_be16(c);
	cursor_skip(c, 1);
	uint8_t protocol = cursor_u8(c);
	cursor_skip(c, 2);
	struct bytes addresses = cursor_take(c, 8);
	if (!c->bad && (header < 20 || (length && length < header)))
		return DECODE_MALFORMED;
	cursor_skip(c, header - 20);
	if (c->bad)
		return cut_short(f);
	d->source.address = address_v4(addresses.p);
	d->destination.address = address_v4(addresses.p + 4);
	if (length && !limit(f, length - header))
		return DECODE_MALFORMED;
	if (fragment & 0x3fff)
		return note_fragment(
			f, protocol,
			(struct fragment){ d->ip_id, (fragment & 0x1fffu) * 8, fragment & 0x2000 },
			d);
	return decode_transport(f, protocol, d);
}

static enum decode_result decode_extensions(struct frame *f, uint8_t next, struct decoded *d)
{
	struct cursor *c = &f->at;

	for (unsigned count = 0; count <= MAX_EXTENSION_HEADERS; count++) {
		uint8_t kind = next;

		if (kind != IPPROTO_HOPOPTS && kind != IPPROTO_ROUTING && kind != IPPROTO_DSTOPTS &&
		    kind != IPPROTO_FRAGMENT && kind != IPPROTO_AH)
			return decode_transport(f, kind, d);
		next = cursor_u8(c);
		size_t units = cursor_u8(c);
		if (kind == IPPROTO_FRAGMENT) {
			uint16_t offset = cursor_be16(c);
			const struct fragment fragment = { cursor_be32(c), offset & 0xfff8u,
				                           offset & 1 };

			/* With no offset and none to follow, it is a whole packet (RFC 6946). */
			if (fragment.offset || fragment.more)
				return note_fragment(f, next, fragment, d);
		} else {
			cursor_skip(c, 6 + units * (kind == IPPROTO_AH ? 4 : 8));
		}
		if (c->bad)
			return cut_short(f);
	}
	return DECODE_MALFORMED;
}

static enum decode_result decode_ipv6(struct frame *f, struct decoded *d)
{
	struct cursor *c = &f->at;

	cursor_skip(c, 4);
	size_t length = cursor_be16(c);
	uint8_t next = cursor_u8(c);
	cursor_skip(c, 1);
	struct bytes addresses = cursor_take(c, 32);
	if (c->bad)
		return cut_short(f);
	d->source.address = address_v6(addresses.p);
	d->destination.address = address_v6(addresses.p + 16);
	if (length && !limit(f, length))
		return DECODE_MALFORMED;
	return decode_extensions(f, next, d);
}

static enum decode_result decode_ip(struct frame *f, struct decoded *d)
{
	d->ip = cursor_rest(&f->at);
	if (!d->ip.len)
		return cut_short(f);
	if (d->ip.p[0] >> 4 == 4)
		return decode_ipv4(f, d);
	return d->ip.p[0] >> 4 == 6 ? decode_ipv6(f, d) : DECODE_MALFORMED;
}

static enum decode_result decode_ether_type(struct frame *f, uint16_t type, struct decoded *d)
{
	while (type == ETHER_VLAN || type == ETHER_QINQ || type == ETHER_OLD_QINQ) {
		cursor_skip(&f->at, 2);
		type = cursor_be16(&f->at);
	}
	if (f->at.bad)
		return cut_short(f);
	return type == ETHER_IPV4 || type == ETHER_IPV6 ? decode_ip(f, d) : DECODE_OTHER;
}

/* No tunnel delivers to loopback, and a forged packet must not pass for a local flow's. */
static enum decode_result decode_tunnelled(struct frame *f, uint16_t type, struct decoded *d)
{
	if (++d->depth > MAX_DEPTH)
		return DECODE_MALFORMED;
	*d = (struct decoded){ .direction = d->direction, .depth = d->depth, .tunnelled = true };
	if (type == ETHER_BRIDGED) {
		cursor_skip(&f->at, 12);
		type = cursor_be16(&f->at);
	}
	enum decode_result result = decode_ether_type(f, type, d);
	if (address_is_loopback(&d->source.address) || address_is_loopback(&d->destination.address))
		return DECODE_MALFORMED;
	return result;
}

enum decode_result decode_reassembled(struct decoded *d)
{
	struct frame f = { .at = cursor_over(d->payload) };

	if (++d->depth > MAX_DEPTH)
		return DECODE_MALFORMED;
	d->ip = bytes_make(NULL, 0);
	d->ip_id = (uint16_t)d->fragment.id;
	return address_is_v4(&d->source.address) ? decode_transport(&f, d->protocol, d)
	                                         : decode_extensions(&f, d->protocol, d);
}

/* RFC 7348 and RFC 8926. */
enum decode_result decode_overlay(struct decoded *d)
{
	struct frame f = { cursor_over(d->payload), d->missing };
	uint16_t port = d->transport == TRANSPORT_UDP ? d->destination.port : 0;

	if (port != PORT_VXLAN && port != PORT_VXLAN_LINUX && port != PORT_GENEVE)
		return DECODE_OTHER;
	uint8_t first = cursor_u8(&f.at);
	cursor_skip(&f.at, 1);
	uint16_t type = cursor_be16(&f.at);
	cursor_skip(&f.at, 4 + (port == PORT_GENEVE ? (first & 0x3fu) * 4 : 0));
	if (f.at.bad || (port == PORT_GENEVE ? first >> 6 : !(first & 0x08)))
		return DECODE_OTHER;
	return decode_tunnelled(&f, port == PORT_GENEVE ? type : ETHER_BRIDGED, d);
}

/* The family is in its writer's byte order, and each system has its own number for IPv6. */
static enum decode_result decode_loopback(struct frame *f, struct decoded *d)
{
	uint32_t family = cursor_be32(&f->at);

	if (f->at.bad)
		return cut_short(f);
	if (family > UINT16_MAX)
		family = __builtin_bswap32(family);
	if (family == 2 || family == 10 || family == 23 || family == 24 || family == 28 ||
	    family == 30)
		return decode_ip(f, d);
	return DECODE_OTHER;
}

/*
 * LINKTYPE_NFLOG: a family, a version and a group, then attributes padded to four bytes, one of
 * which is the packet. Their heads are in the capturing host's byte order; every type is small.
 */
static enum decode_result decode_nflog(struct frame *f, struct decoded *d)
{
	const uint16_t payload = 9; /* NFULA_PAYLOAD */

	cursor_skip(&f->at, 4);
	for (;;) {
		uint16_t length = cursor_le16(&f->at), type = cursor_le16(&f->at);

		if (f->at.bad)
			return cut_short(f);
		if (!(type & 0x3f)) {
			length = __builtin_bswap16(length);
			type = __builtin_bswap16(type);
		}
		if (type == payload)
			return decode_ip(f, d);
		if (length < 4)
			return DECODE_MALFORMED;
		cursor_skip(&f->at, (length - 1u) & ~3u);
	}
}

static enum decode_result decode_cooked(struct frame *f, bool version_2, struct decoded *d)
{
	struct cursor *c = &f->at;
	uint16_t type, packet_type;

	if (version_2) {
		type = cursor_be16(c);
		cursor_skip(c, 8);
		packet_type = cursor_u8(c);
		cursor_skip(c, 9);
	} else {
		packet_type = cursor_be16(c);
		cursor_skip(c, 12);
		type = cursor_be16(c);
	}
	if (d->direction == DIRECTION_UNKNOWN && packet_type == SLL_OUTGOING)
		d->direction = DIRECTION_OUTBOUND;
	else if (d->direction == DIRECTION_UNKNOWN && packet_type < SLL_OUTGOING - 1)
		d->direction = DIRECTION_INBOUND; /* to this host, to all, or to a group */
	return decode_ether_type(f, type, d);
}

enum decode_result decode_packet(const struct packet *packet, struct decoded *out)
{
	struct frame f = { .at = cursor_over(packet->data) };

	if (packet->wire_length > packet->data.len)
		f.missing = packet->wire_length - packet->data.len;
	*out = (struct decoded){ .direction = packet->direction };
	switch (packet->link) {
	case LINK_ETHERNET:
		cursor_skip(&f.at, 12);
		return decode_ether_type(&f, cursor_be16(&f.at), out);
	case LINK_SLL:
	case LINK_SLL2:
		return decode_cooked(&f, packet->link == LINK_SLL2, out);
	case LINK_NFLOG:
		return decode_nflog(&f, out);
	case LINK_NULL:
	case LINK_LOOP:
		return decode_loopback(&f, out);
	case LINK_RAW:
	case LINK_IPV4:
	case LINK_IPV6:
		return decode_ip(&f, out);
	default:
		return DECODE_UNSUPPORTED_LINK;
	}
}
