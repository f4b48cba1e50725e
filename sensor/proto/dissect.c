#include "proto/dissect.h"

#include <stdlib.h>

#include "proto/dns.h"
#include "proto/http.h"
#include "proto/http2.h"
#include "proto/quic.h"
#include "proto/tls.h"

/*
 * After a gap, probes search whole segments for the start of a message. That is costly, so it ends
 * after this many segments.
 */
#define RESYNC_SEGMENTS 16

static const struct protocol *const protocols[] = {
	&tls_protocol,  &http2_protocol, /* its preface is an HTTP/1 request too */
	&http_protocol, &dns_tcp_protocol, &dns_udp_protocol, &quic_protocol,
};

static enum side side_of(const struct conversation *c, unsigned end)
{
	return end == c->client ? SIDE_CLIENT : SIDE_SERVER;
}

static void close_protocol(struct conversation *c)
{
	if (c->protocol && c->protocol->release)
		c->protocol->release(c->state);
	free(c->state);
	c->state = NULL;
	c->protocol = NULL;
	c->leaving = false;
}

static void open_protocol(struct conversation *c, const struct protocol *p, unsigned client,
                          enum position at)
{
	c->state = calloc(1, p->state_size);
	if (!c->state) {
		protocol_count(c, PROTO_NO_MEMORY);
		return;
	}
	c->protocol = p;
	c->position = at;
	if (!c->roles_certain)
		c->client = (uint8_t)client;
}

/* Opens the protocol that the data belongs to. True if more data may yet tell. */
static bool probe(struct conversation *c, unsigned end, struct bytes data, enum position at)
{
	bool more = false;

	for (size_t i = 0; i < COUNT_OF(protocols); i++) {
		if (protocols[i]->transport != c->transport)
			continue;
		enum verdict verdict = protocols[i]->probe(c, data, at);
		if (verdict == VERDICT_CLIENT || verdict == VERDICT_SERVER) {
			open_protocol(c, protocols[i], verdict == VERDICT_CLIENT ? end : !end, at);
			return false;
		}
		if (verdict == VERDICT_WAIT)
			return true;
		more |= verdict == VERDICT_MORE;
	}
	return more && data.len < PROBE_MAX_BYTES;
}

static enum position next_position(const struct conversation *c)
{
	if (!c->started)
		return POSITION_START;
	return c->resync ? POSITION_RESYNC : POSITION_SEGMENT;
}

/* Gives data to the open protocol. Returns the part that it has left to another. */
static struct bytes feed(struct conversation *c, unsigned end, struct bytes data)
{
	struct bytes rest = c->protocol->data(c, side_of(c, end), data);

	if (c->label)
		c->roles_certain = true;
	if (!c->leaving && !c->finished)
		return bytes_make(NULL, 0);
	dissect_flush(c, c->client, true);
	dissect_flush(c, !c->client, true);
	close_protocol(c);
	if (c->successor)
		open_protocol(c, c->successor, c->client, POSITION_START);
	c->successor = NULL;
	return rest;
}

/* Probes the kept first bytes together with new data. True if the data was kept too. */
static bool extend_opening(struct conversation *c, unsigned end, struct bytes data)
{
	size_t kept = c->opening.len;

	buffer_add(&c->opening, bytes_first(data, PROBE_MAX_BYTES));
	if (!c->opening.failed && probe(c, end, buffer_bytes(&c->opening), next_position(c)))
		return true;
	struct buffer opening = c->opening;
	c->opening = (struct buffer){ 0 };
	c->started = true;
	if (c->protocol)
		feed(c, end, bytes_make(opening.p, kept));
	buffer_free(&opening);
	return false;
}

/* True if a protocol is open now, and the data is for it. */
static bool detect(struct conversation *c, unsigned end, struct bytes data)
{
	if (c->transport == TRANSPORT_TCP && c->roles_certain && end != c->client)
		return false;
	if (c->opening.len && c->opening_end == end && extend_opening(c, end, data))
		return false;
	if (c->protocol || c->finished)
		return c->protocol;
	buffer_free(&c->opening);
	if (probe(c, end, data, next_position(c))) {
		buffer_add(&c->opening, data);
		c->opening_end = (uint8_t)end;
		return false;
	}
	c->started = true;
	if (c->resync)
		c->resync--;
	c->unclaimed |= !c->protocol && end == c->client;
	return c->protocol;
}

void dissect_data(struct conversation *c, unsigned end, struct bytes data, const struct mark *mark)
{
	/* A message is complete with the last of its packets to arrive, whatever their order. */
	if (mark->origin.record > c->mark.origin.record || mark->time > c->mark.time ||
	    !c->mark.time)
		c->mark = *mark;
	while (data.len && !c->finished && (c->protocol || detect(c, end, data)))
		data = feed(c, end, data);
	/* The handshake may have come before the flow was first seen. */
	if (!c->protocol && end == c->client && tls_starts_data_record(data))
		conversation_note_encrypted(c);
	/* This includes an opening that a protocol may yet claim: its rest may never come. */
	if (!c->finished)
		conversation_pass(c, side_of(c, end), data);
}

void dissect_gap(struct conversation *c, unsigned end, size_t length)
{
	bool harmless = !length || c->finished;

	if (c->protocol) {
		if (c->protocol->gap)
			harmless |=
				c->protocol->gap(c, side_of(c, end), length ? length : SIZE_MAX);
		if (c->finished)
			close_protocol(c);
	} else if (!c->roles_certain || end == c->client) {
		if (c->opening_end == end)
			buffer_free(&c->opening);
		c->started = true;
		c->resync = RESYNC_SEGMENTS;
	}
	if (!harmless)
		conversation_gap(c, side_of(c, end), GAP_NOT_CAPTURED);
}

void dissect_flush(struct conversation *c, unsigned end, bool ended)
{
	if (c->protocol && c->protocol->flush)
		c->protocol->flush(c, side_of(c, end), ended);
}

size_t dissect_held(const struct conversation *c)
{
	return c->opening.capacity +
	       (c->protocol && c->protocol->held ? c->protocol->held(c->state) : 0);
}

void dissect_release(struct conversation *c)
{
	close_protocol(c);
	buffer_free(&c->opening);
	c->started = true;
	c->resync = RESYNC_SEGMENTS;
}
