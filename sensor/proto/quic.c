#include "proto/quic.h"

#include <openssl/sha.h>

#include "base/cursor.h"
#include "proto/dns.h"
#include "proto/quic_initial.h"
#include "proto/tls.h"

/*
 * A packet may end one ClientHello and start the next. Starting anew is costly, and no valid packet
 * needs more.
 */
#define HELLOS_IN_PACKET 2
#define LONG_HEADER 0x80 /* in a packet's first byte */

enum frame_type {
	FRAME_PADDING,
	FRAME_PING,
	FRAME_ACK,
	FRAME_ACK_ECN,
	FRAME_CRYPTO = 6
};

/* One socket may carry connection after connection, so the conversation never finishes. */
struct quic {
	struct quic_keys keys;
	bool has_keys;
	bool reported;             /* these keys have given a hello; later pieces repeat it */
	struct buffer hello, have; /* a byte of `have` for each of `hello` */
	size_t contiguous;
	uint8_t last_digest[SHA256_DIGEST_LENGTH];
};

static void quic_release(void *state)
{
	struct quic *q = state;

	buffer_free(&q->hello);
	buffer_free(&q->have);
	q->contiguous = 0;
}

static bool is_whole(const struct quic *q)
{
	return q->contiguous == HELLO_MAX_BYTES ||
	       tls_message_length(bytes_make(q->hello.p, q->contiguous)) <= q->contiguous;
}

/*
 * The same hello comes again after a loss, and under new keys after a Retry. Neither the keys nor
 * its random tell it from another, because the client chooses both.
 */
static void report(struct conversation *c, struct quic *q)
{
	if (q->hello.len && (!q->reported || is_whole(q))) {
		struct bytes hello = bytes_make(q->hello.p, q->contiguous);
		uint8_t digest[sizeof(q->last_digest)];

		hello = bytes_first(hello, tls_message_length(hello));
		if (!SHA256(hello.p, hello.len, digest) ||
		    memcmp(digest, q->last_digest, sizeof(digest)) != 0)
			tls_report_hello(c, "quic", hello);
		memcpy(q->last_digest, digest, sizeof(digest));
		q->reported = true;
		conversation_pass_text(c, SIDE_CLIENT,
		                       bytes_after(buffer_bytes(&q->hello), hello.len));
	} else {
		conversation_pass_text(c, SIDE_CLIENT, buffer_bytes(&q->hello));
	}
	quic_release(q);
}

static bool contradicts(const struct quic *q, size_t offset, struct bytes data)
{
	for (size_t i = 0; i < data.len && offset + i < q->have.len; i++)
		if (q->have.p[offset + i] && q->hello.p[offset + i] != data.p[i])
			return true;
	return false;
}

static bool extend(struct buffer *b, size_t len)
{
	if (len > b->len && buffer_reserve(b, len - b->len)) {
		memset(b->p + b->len, 0, len - b->len);
		b->len = len;
	}
	return !b->failed;
}

/* True if it ended a hello. */
static bool add_crypto(struct conversation *c, struct quic *q, uint64_t offset, struct bytes data)
{
	if (offset + data.len > HELLO_MAX_BYTES)
		conversation_pass(c, SIDE_CLIENT, data);
	if (offset >= HELLO_MAX_BYTES || !data.len)
		return false;
	data = bytes_first(data, HELLO_MAX_BYTES - offset);
	/* The server may have dropped what came first, so this starts another hello. */
	bool ended = contradicts(q, offset, data);
	if (ended)
		report(c, q);
	if (!extend(&q->hello, offset + data.len) || !extend(&q->have, offset + data.len)) {
		protocol_count(c, PROTO_NO_MEMORY);
		quic_release(q);
		return true;
	}
	memcpy(q->hello.p + offset, data.p, data.len);
	memset(q->have.p + offset, 1, data.len);
	while (q->contiguous < q->have.len && q->have.p[q->contiguous])
		q->contiguous++;
	if (!is_whole(q))
		return ended;
	report(c, q);
	return true;
}

static void skip_ack(struct cursor *frames, bool has_ecn)
{
	quic_varint(frames);
	quic_varint(frames);
	uint64_t numbers = quic_varint(frames) * 2 + 1 + (has_ecn ? 3 : 0);
	while (numbers-- && !frames->bad)
		quic_varint(frames);
}

static void read_frames(struct conversation *c, struct quic *q, struct bytes text)
{
	struct cursor frames = cursor_over(text);

	for (unsigned hellos = 0; frames.left && !frames.bad && hellos < HELLOS_IN_PACKET;) {
		uint64_t type = quic_varint(&frames);

		if (type == FRAME_CRYPTO) {
			uint64_t offset = quic_varint(&frames);
			hellos += add_crypto(c, q, offset,
			                     cursor_take(&frames, quic_varint(&frames)));
		} else if (type == FRAME_ACK || type == FRAME_ACK_ECN) {
			skip_ack(&frames, type == FRAME_ACK_ECN);
		} else if (type != FRAME_PADDING && type != FRAME_PING) {
			break;
		}
	}
	conversation_pass(c, SIDE_CLIENT, frames.bad ? text : cursor_rest(&frames));
}

/* The keys stay those of the first packet's id, although later packets name the server's. */
static void read_initial(struct conversation *c, struct quic *q, const struct quic_packet *packet)
{
	struct quic_keys fresh;
	struct bytes frames;

	arena_reset(&c->shared->arena);
	uint8_t *scratch = arena_alloc(&c->shared->arena, packet->whole.len);
	if (!scratch) {
		protocol_count(c, PROTO_NO_MEMORY);
		return;
	}
	if (!q->has_keys || !quic_open(packet, &q->keys, scratch, &frames)) {
		if (!quic_derive_keys(packet, &fresh) ||
		    !quic_open(packet, &fresh, scratch, &frames)) {
			if (!c->label)
				protocol_count(c, PROTO_TLS_MALFORMED);
			return;
		}
		report(c, q);
		q->keys = fresh;
		q->has_keys = true;
		q->reported = false;
	}
	if (!c->label)
		c->label = "quic";
	read_frames(c, q, frames);
}

static struct bytes quic_data(struct conversation *c, enum side side, struct bytes data)
{
	struct quic *q = c->state;
	struct quic_packet packet;
	const struct bytes datagram = data;

	/* A DNS server ignores an Initial, and answers a query that follows on the same flow. */
	if (side == SIDE_CLIENT &&
	    dns_udp_protocol.probe(c, data, POSITION_SEGMENT) == VERDICT_CLIENT) {
		protocol_leave(c, false);
		return data;
	}
	bool only_initials = side == SIDE_CLIENT && data.len && data.p[0] & LONG_HEADER;
	while (side == SIDE_CLIENT && quic_next_packet(&data, &packet)) {
		if (packet.is_initial)
			read_initial(c, q, &packet);
		only_initials &= packet.is_initial;
	}
	if (side == SIDE_CLIENT && q->has_keys && !only_initials)
		conversation_note_encrypted(c);
	/* What only looked like QUIC must not hide the rest of its flow. */
	if (!q->has_keys) {
		conversation_pass(c, side, datagram);
		protocol_leave(c, false);
	} else {
		conversation_pass_text(c, side, datagram);
	}
	return bytes_make(NULL, 0);
}

static void quic_flush(struct conversation *c, enum side side, bool ended)
{
	if (side == SIDE_CLIENT && ended)
		report(c, c->state);
}

static enum verdict quic_probe(const struct conversation *c, struct bytes data, enum position at)
{
	struct quic_packet packet;

	(void)c;
	(void)at;
	while (quic_next_packet(&data, &packet))
		if (packet.is_initial)
			return VERDICT_CLIENT;
	return VERDICT_NO;
}

static size_t quic_held(const void *state)
{
	const struct quic *q = state;

	return q->hello.capacity + q->have.capacity;
}

const struct protocol quic_protocol = {
	.transport = TRANSPORT_UDP,
	.state_size = sizeof(struct quic),
	.probe = quic_probe,
	.data = quic_data,
	.flush = quic_flush,
	.held = quic_held,
	.release = quic_release,
};
