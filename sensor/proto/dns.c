#include "proto/dns.h"

#include "proto/dns_message.h"

#define PORT_DNS 53
#define PORT_NETBIOS 137
#define PORT_MDNS 5353
#define PORT_LLMNR 5355
#define FLAGS_OPCODE_AND_Z 0x7840
#define CLASS_INTERNET 1
#define MAX_QUESTIONS 32
#define MAX_ANSWERS 128
#define RECENT_QUESTIONS 16

struct dns {
	uint16_t asked[2][RECENT_QUESTIONS]; /* ids, as a ring for each side */
	size_t asked_count[2];
	/* For TCP, by side. */
	struct buffer partial[2]; /* a message that has begun, with its length */
	size_t skip[2];           /* what is left of a message that a gap has cut */
	bool lost[2];             /* it is not known where a message starts */
};

struct answers {
	struct bytes texts[MAX_ANSWERS], addresses[MAX_ANSWERS];
	size_t text_count, address_count;
};

static bool has_port(const struct conversation *c, uint16_t port)
{
	return c->ports[0] == port || c->ports[1] == port;
}

static const char *label_of(const struct conversation *c)
{
	if (has_port(c, PORT_DNS))
		return "dns";
	if (c->ports[0] == PORT_MDNS && c->ports[1] == PORT_MDNS)
		return "mdns";
	return has_port(c, PORT_LLMNR) ? "llmnr" : "dns";
}

static struct bytes text_of(const struct dns_name *name)
{
	return bytes_make(name->text, name->len);
}

static struct event *begin(struct conversation *c, enum side asker, const struct dns_reader *r,
                           const struct dns_record *question)
{
	struct event *e = protocol_begin(c, label_of(c), ACTION_DNS, asker, NULL);
	char id[NUMBER_TEXT_SIZE];

	if (!e)
		return NULL;
	event_set_text(e, FIELD_DNS_TYPE,
	               r->flags & DNS_FLAG_RESPONSE ? BYTES("answer") : BYTES("query"));
	event_set_text(e, FIELD_DNS_ID, arena_copy(&e->arena, bytes_from_number(r->id, id)));
	if (question) {
		event_set_text(e, FIELD_DNS_NAME, text_of(&question->name));
		event_set_text(e, FIELD_DNS_RECORD_TYPE, dns_type_name(question->type, &e->arena));
	}
	return e;
}

/* A server's names and addresses say where its client is to go, so the client will repeat them. */
static void pass_record(struct conversation *c, enum side side, const struct dns_reader *r,
                        const struct dns_record *record)
{
	if (side == SIDE_SERVER && dns_record_is_pointer(record))
		return;
	if (side == SIDE_CLIENT && record->name.len > 1)
		conversation_pass(c, side, text_of(&record->name));
	arena_reset(&c->shared->arena);
	struct bytes text = dns_record_text(r, record, &c->shared->arena);
	if (text.p != record->data.p && record->data.len > 16)
		conversation_pass(c, side, text);
	conversation_pass(c, side, record->data);
}

/* Gives the watchers all of a message but the names of the questions that are events. */
static void pass_rest(struct conversation *c, enum side side, struct bytes message)
{
	struct dns_reader r;
	struct dns_record record;
	size_t read = 0;

	dns_read_header(&r, message);
	bool is_query = !(r.flags & DNS_FLAG_RESPONSE);
	size_t known = is_query ? MAX_QUESTIONS : side == SIDE_SERVER;
	size_t records = (size_t)r.answers + r.authorities + r.additionals;
	for (size_t i = 0; i < r.questions && dns_read_question(&r, &record); i++) {
		if (i >= known)
			conversation_pass(c, side, text_of(&record.name));
		read = message.len - r.at.left;
	}
	for (; records && dns_read_record(&r, &record); records--) {
		pass_record(c, side, &r, &record);
		read = message.len - r.at.left;
	}
	/* What only happens to parse is text in the clear. */
	if (r.at.bad || r.at.left || r.flags & FLAGS_OPCODE_AND_Z)
		conversation_pass(c, side,
		                  r.flags & FLAGS_OPCODE_AND_Z ? message
		                                               : bytes_after(message, read));
}

static void read_query(struct conversation *c, enum side side, struct dns_reader *r)
{
	struct dns *d = c->state;
	struct dns_record question;

	d->asked[side][d->asked_count[side]++ % RECENT_QUESTIONS] = r->id;
	if (r->questions > MAX_QUESTIONS)
		protocol_count(c, PROTO_DNS_OVERLONG);
	for (size_t i = 0; i < r->questions && i < MAX_QUESTIONS; i++) {
		struct event *e =
			dns_read_question(r, &question) ? begin(c, side, r, &question) : NULL;

		if (!e)
			continue;
		e->stage = STAGE_REQUEST;
		protocol_emit(c, e);
	}
}

static bool was_asked(const struct dns *d, enum side asker, uint16_t id)
{
	for (size_t i = 0; i < d->asked_count[asker] && i < RECENT_QUESTIONS; i++)
		if (d->asked[asker][i] == id)
			return true;
	return false;
}

/* `name` is what the addresses are remembered by, or NULL. */
static void read_answers(struct conversation *c, struct dns_reader *r, const struct dns_name *name,
                         struct answers *out)
{
	struct dns_record record;
	struct address address;

	out->text_count = out->address_count = 0;
	if (r->answers > MAX_ANSWERS)
		protocol_count(c, PROTO_DNS_OVERLONG);
	for (size_t i = 0; i < r->answers && i < MAX_ANSWERS && dns_read_record(r, &record); i++) {
		struct bytes text = dns_record_text(r, &record, &c->shared->arena);

		if (!text.len)
			continue;
		out->texts[out->text_count++] = text;
		if (!dns_record_address(&record, &address))
			continue;
		out->addresses[out->address_count++] = text;
		if (name)
			c->shared->ops->resolved(c, text_of(name), &address);
	}
}

static void read_response(struct conversation *c, enum side side, struct dns_reader *r)
{
	struct dns_record question, other;
	struct answers answers;
	bool has_question = r->questions && dns_read_question(r, &question);

	for (size_t i = 1; i < r->questions && dns_read_question(r, &other); i++)
		continue;
	if (r->at.bad && !has_question)
		return;
	/* Anyone can send an answer; only one that the other side asked for is believed. */
	enum side peer = side == SIDE_CLIENT ? SIDE_SERVER : SIDE_CLIENT;
	bool trusted = has_question && was_asked(c->state, peer, r->id);
	arena_reset(&c->shared->arena);
	read_answers(c, r, trusted ? &question.name : NULL, &answers);
	/* A multicast announcement answers nobody, so its event keeps the flow's direction. */
	enum side asker = trusted || has_port(c, PORT_DNS) ? peer : SIDE_CLIENT;
	struct event *e = begin(c, asker, r, has_question ? &question : NULL);
	if (!e)
		return;
	e->stage = trusted ? STAGE_RESPONSE : STAGE_WHOLE;
	event_set_text(e, FIELD_DNS_RESPONSE_CODE, dns_response_code_name(r->flags));
	event_set_list(e, FIELD_DNS_ANSWERS, answers.texts, answers.text_count);
	event_set_list(e, FIELD_DNS_RESOLVED_IP, answers.addresses, answers.address_count);
	protocol_emit(c, e);
}

static void read_message(struct conversation *c, enum side side, struct bytes message)
{
	struct dns_reader r;

	if (dns_read_header(&r, message))
		(r.flags & DNS_FLAG_RESPONSE ? read_response : read_query)(c, side, &r);
	if (r.at.bad)
		protocol_count(c, PROTO_DNS_MALFORMED);
	if (conversation_is_watched(c))
		pass_rest(c, side, message);
}

/* Away from DNS's port, only an ordinary message that is right to its last byte is taken. */
static bool is_strict(struct dns_reader *r)
{
	size_t records = (size_t)r->answers + r->authorities + r->additionals;
	struct dns_record record;

	if (r->flags & FLAGS_OPCODE_AND_Z || r->questions != 1 || records > MAX_ANSWERS ||
	    !dns_read_question(r, &record) || (record.class & 0x7fff) != CLASS_INTERNET)
		return false;
	while (records && dns_read_record(r, &record))
		records--;
	return !r->at.bad && !r->at.left;
}

static enum verdict sender_of(const struct dns_reader *r)
{
	return r->flags & DNS_FLAG_RESPONSE ? VERDICT_SERVER : VERDICT_CLIENT;
}

static enum verdict udp_probe(const struct conversation *c, struct bytes data, enum position at)
{
	struct dns_reader r;
	struct dns_record question;

	(void)at;
	if (!dns_read_header(&r, data))
		return VERDICT_NO;
	if (has_port(c, PORT_DNS))
		return r.questions && dns_read_question(&r, &question) ? sender_of(&r) : VERDICT_NO;
	/* NetBIOS names travel in messages of the same shape. */
	return !has_port(c, PORT_NETBIOS) && is_strict(&r) ? sender_of(&r) : VERDICT_NO;
}

static struct bytes udp_data(struct conversation *c, enum side side, struct bytes data)
{
	read_message(c, side, data);
	return bytes_make(NULL, 0);
}

/*
 * Over TCP a message follows its two-byte length (RFC 1035, 4.2.2). Returns the length of both, or
 * 2 until those bytes are there.
 */
static size_t framed_length(struct bytes data)
{
	return data.len < 2 ? 2 : 2 + ((size_t)data.p[0] << 8 | data.p[1]);
}

static enum verdict tcp_probe(const struct conversation *c, struct bytes data, enum position at)
{
	size_t length = framed_length(data);
	bool own_port = has_port(c, PORT_DNS);
	struct dns_reader r;

	if (!own_port && (at != POSITION_START || data.p[0] >= PROBE_MAX_BYTES >> 8))
		return VERDICT_NO;
	if (data.len >= 2 && length <= 2 + DNS_HEADER_SIZE)
		return VERDICT_NO;
	if (!dns_read_header(&r, bytes_after(bytes_first(data, length), 2)))
		return VERDICT_MORE;
	if (!r.questions || r.questions > (own_port ? MAX_QUESTIONS : 1))
		return VERDICT_NO;
	if (own_port)
		return sender_of(&r);
	if (data.len < length)
		return VERDICT_MORE;
	return is_strict(&r) ? sender_of(&r) : VERDICT_NO;
}

static void read_partial(struct conversation *c, enum side side)
{
	struct buffer *partial = &((struct dns *)c->state)->partial[side];

	if (partial->len)
		read_message(c, side, bytes_after(buffer_bytes(partial), 2));
	buffer_free(partial);
}

/* Returns how much of the data it took. */
static size_t take_stream(struct conversation *c, enum side side, struct bytes data)
{
	struct dns *d = c->state;
	struct buffer *partial = &d->partial[side];

	if (d->skip[side]) {
		size_t skipped = bytes_first(data, d->skip[side]).len;
		d->skip[side] -= skipped;
		conversation_pass(c, side, bytes_first(data, skipped));
		return skipped;
	}
	if (!partial->len && framed_length(data) <= data.len) {
		read_message(c, side, bytes_make(data.p + 2, framed_length(data) - 2));
		return framed_length(data);
	}
	struct bytes piece = bytes_first(data, framed_length(buffer_bytes(partial)) - partial->len);
	buffer_add(partial, piece);
	if (partial->failed) {
		protocol_count(c, PROTO_NO_MEMORY);
		conversation_gap(c, side, GAP_MEMORY);
		d->lost[side] = true;
	}
	if (partial->failed || partial->len == framed_length(buffer_bytes(partial)))
		read_partial(c, side);
	return piece.len;
}

static struct bytes tcp_data(struct conversation *c, enum side side, struct bytes data)
{
	struct dns *d = c->state;

	if (d->lost[side] && tcp_probe(c, data, POSITION_START) >= VERDICT_CLIENT)
		d->lost[side] = false;
	while (data.len && !d->lost[side])
		data = bytes_after(data, take_stream(c, side, data));
	conversation_pass(c, side, data);
	return bytes_make(NULL, 0);
}

static bool tcp_gap(struct conversation *c, enum side side, size_t length)
{
	struct dns *d = c->state;
	size_t left = d->skip[side];

	if (d->partial[side].len >= 2)
		left = framed_length(buffer_bytes(&d->partial[side])) - d->partial[side].len;
	read_partial(c, side);
	d->lost[side] |= length > left;
	d->skip[side] = d->lost[side] ? 0 : left - length;
	return false;
}

static void tcp_flush(struct conversation *c, enum side side, bool ended)
{
	const struct dns *d = c->state;

	if (ended)
		read_partial(c, side);
	else
		conversation_pass(c, side, buffer_bytes(&d->partial[side]));
}

static size_t tcp_held(const void *state)
{
	const struct dns *d = state;

	return d->partial[SIDE_CLIENT].capacity + d->partial[SIDE_SERVER].capacity;
}

static void tcp_release(void *state)
{
	struct dns *d = state;

	buffer_free(&d->partial[SIDE_CLIENT]);
	buffer_free(&d->partial[SIDE_SERVER]);
}

const struct protocol dns_udp_protocol = {
	.transport = TRANSPORT_UDP,
	.state_size = sizeof(struct dns),
	.probe = udp_probe,
	.data = udp_data,
};

const struct protocol dns_tcp_protocol = {
	.transport = TRANSPORT_TCP,
	.state_size = sizeof(struct dns),
	.probe = tcp_probe,
	.data = tcp_data,
	.gap = tcp_gap,
	.flush = tcp_flush,
	.held = tcp_held,
	.release = tcp_release,
};
