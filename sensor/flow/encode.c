#include "flow/encode.h"

#define HOP_LIMIT 64

/* Adds a number of `size` bytes, in network order. */
static void put(struct buffer *out, uint64_t value, unsigned size)
{
	while (size--)
		buffer_add_byte(out, (uint8_t)(value >> size * 8));
}

/* RFC 791 and RFC 8200. Checksums stay 0, as in packets whose device was to fill them in. */
static void put_ip(struct buffer *out, const struct decoded *d, size_t length)
{
	bool v4 = address_is_v4(&d->destination.address);
	size_t skipped = v4 ? 12 : 0;

	if (v4) {
		put(out, 0x4500, 2);
		put(out, length + 20 > UINT16_MAX ? 0 : length + 20, 2);
		put(out, (uint64_t)d->ip_id << 16, 4);
		put(out, HOP_LIMIT << 8 | d->transport, 2);
		put(out, 0, 2);
	} else {
		put(out, 0x60000000, 4);
		put(out, length, 2);
		put(out, d->transport << 8 | HOP_LIMIT, 2);
	}
	buffer_add(out, bytes_make(d->source.address.bytes + skipped, 16 - skipped));
	buffer_add(out, bytes_make(d->destination.address.bytes + skipped, 16 - skipped));
}

void encode_packet(struct buffer *out, const struct decoded *d, struct packet *packet)
{
	bool tcp = d->transport == TRANSPORT_TCP;
	size_t length = (tcp ? 20 : 8) + d->payload.len;

	buffer_clear(out);
	put_ip(out, d, length);
	put(out, d->source.port, 2);
	put(out, d->destination.port, 2);
	if (tcp) {
		put(out, (uint64_t)d->seq << 32 | d->ack, 8);
		put(out, 5 << 12 | d->flags, 2);
		put(out, (uint64_t)UINT16_MAX << 32, 6); /* window, checksum, urgent pointer */
	} else {
		put(out, length << 16, 4);
	}
	buffer_add(out, d->payload);
	packet->link = LINK_RAW;
	packet->data = buffer_bytes(out);
	packet->wire_length = (uint32_t)out->len;
}
