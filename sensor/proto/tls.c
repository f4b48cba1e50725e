/*
 * The ClientHello (RFC 8446, 4.1.2), in however many segments and records it comes. On a watched
 * flow the records after it are followed too, to find cleartext that only starts like TLS.
 */
#include "proto/tls.h"

#include "base/cursor.h"

#define RECORD_HEADER 5
#define HANDSHAKE_HEADER 4
#define RECORD_FIRST_TYPE 20
#define RECORD_HANDSHAKE 22
#define RECORD_APPLICATION_DATA 23
#define RECORD_LAST_TYPE 24
#define HANDSHAKE_CLIENT_HELLO 1
#define EXTENSION_SERVER_NAME 0
#define EXTENSION_ALPN 16
/* The sizes of TLS 1.3's messages that it sends as if they were data (RFC 8446, 4.4.4 and 5.2). */
#define SEALED_ALERT 19
#define SEALED_FINISHED_SHA256 53
#define SEALED_FINISHED_SHA384 69
#define HELLO_MAX_ALPN 32
/* A flow that has been TLS for this long is read no further, so that the kernel can skip it. */
#define CHECKED_BYTES 32768

/* One side's. */
struct records {
	uint8_t header[RECORD_HEADER];
	size_t header_len;
	size_t left;   /* of the record */
	bool encrypts; /* has sent application data */
	bool clear;    /* has sent something that is no record */
};

struct tls {
	struct buffer hello; /* without the records' headers */
	struct records records[2];
	size_t checked;
	bool reported;
	bool alerted; /* the client has sent a record of an alert's size */
};

struct hello {
	struct bytes server_name;
	struct bytes alpn[HELLO_MAX_ALPN];
	size_t alpn_count;
	bool overlong, malformed;
};

/* RFC 6066, 3. */
static void read_server_name(struct cursor *extension, struct hello *h)
{
	struct cursor list = cursor_sub(extension, cursor_be16(extension));

	while (list.left && !list.bad && !h->server_name.len) {
		uint8_t type = cursor_u8(&list);
		struct bytes name = cursor_take(&list, cursor_be16(&list));

		if (type == 0 && name.len)
			h->server_name = name;
	}
	h->malformed |= list.bad;
}

/* RFC 7301, 3.1. */
static void read_alpn(struct cursor *extension, struct hello *h)
{
	struct cursor list = cursor_sub(extension, cursor_be16(extension));

	while (list.left && !list.bad) {
		struct bytes name = cursor_take(&list, cursor_u8(&list));

		if (h->alpn_count == HELLO_MAX_ALPN)
			h->overlong = true;
		else if (name.len)
			h->alpn[h->alpn_count++] = name;
	}
	h->malformed |= list.bad;
}

/* Reads as far as the message goes. False if it does not start like a ClientHello. */
static bool read_hello(struct bytes message, struct hello *h)
{
	struct cursor c = cursor_over(message);

	cursor_skip(&c, HANDSHAKE_HEADER);
	if (cursor_be16(&c) >> 8 != 3)
		return false;
	cursor_skip(&c, 32);              /* random */
	cursor_skip(&c, cursor_u8(&c));   /* session */
	cursor_skip(&c, cursor_be16(&c)); /* cipher suites */
	cursor_skip(&c, cursor_u8(&c));   /* compression methods */
	if (c.left)
		cursor_skip(&c, 2); /* the length of the extensions, which end with the message */
	while (c.left && !c.bad) {
		uint16_t type = cursor_be16(&c);
		struct cursor extension = cursor_sub(&c, cursor_be16(&c));

		if (type == EXTENSION_SERVER_NAME)
			read_server_name(&extension, h);
		else if (type == EXTENSION_ALPN)
			read_alpn(&extension, h);
	}
	h->malformed |= c.bad;
	return true;
}

size_t tls_message_length(struct bytes message)
{
	struct cursor c = cursor_over(message);

	cursor_skip(&c, 1);
	size_t length = cursor_be24(&c);
	return c.bad ? SIZE_MAX : HANDSHAKE_HEADER + length;
}

void tls_report_hello(struct conversation *c, const char *label, struct bytes message)
{
	size_t length = tls_message_length(message);
	struct hello h = { .overlong = message.len >= HELLO_MAX_BYTES && length > message.len };

	bool valid = read_hello(bytes_first(message, length), &h);
	if (h.overlong)
		protocol_count(c, PROTO_TLS_OVERLONG);
	else if (!valid || h.malformed || length > message.len)
		protocol_count(c, PROTO_TLS_MALFORMED);
	const struct first_message first = { .server_name = h.server_name };
	struct event *e = valid ? protocol_begin(c, label, ACTION_TLS, SIDE_CLIENT, &first) : NULL;
	if (e) {
		event_set_text(e, FIELD_TLS_SERVER_NAME, h.server_name);
		event_set_list(e, FIELD_TLS_ALPN, h.alpn, h.alpn_count);
		protocol_emit(c, e);
	}
	/* The client chooses all the rest of a hello too, and sends it in the clear. */
	size_t name_at = h.server_name.len ? (size_t)(h.server_name.p - message.p) : 0;
	conversation_pass(c, SIDE_CLIENT, bytes_first(message, name_at));
	conversation_pass(c, SIDE_CLIENT, bytes_after(message, name_at + h.server_name.len));
}

static bool is_followed(const struct conversation *c)
{
	return conversation_is_watched(c) || (c->minds_encrypted && !c->has_encrypted);
}

/* All that follows the hello should be encrypted. Only for a watcher is that checked. */
static void report(struct conversation *c, struct tls *t, struct bytes message)
{
	if (!t->reported)
		tls_report_hello(c, "tls", message);
	t->reported = true;
	buffer_free(&t->hello);
	c->finished |= !is_followed(c);
}

static void add_fragment(struct conversation *c, struct tls *t, struct bytes fragment)
{
	if (!t->hello.len && tls_message_length(fragment) <= fragment.len) {
		report(c, t, fragment);
		return;
	}
	size_t room = HELLO_MAX_BYTES - t->hello.len;
	buffer_add(&t->hello, bytes_first(fragment, room));
	struct bytes hello = buffer_bytes(&t->hello);
	if (t->hello.failed) {
		protocol_count(c, PROTO_NO_MEMORY);
		conversation_gap(c, SIDE_CLIENT, GAP_MEMORY);
	}
	if (t->hello.failed || hello.len == HELLO_MAX_BYTES ||
	    tls_message_length(hello) <= hello.len)
		report(c, t, hello);
	conversation_pass(c, SIDE_CLIENT, bytes_after(fragment, room));
}

static void read_content(struct conversation *c, struct tls *t, enum side side, struct bytes piece)
{
	bool handshake = t->records[side].header[0] == RECORD_HANDSHAKE;

	/* Servers pass over a warning alert between the hello's records. */
	if (handshake && side == SIDE_CLIENT && !t->reported)
		add_fragment(c, t, piece);
	else if (!handshake || side == SIDE_CLIENT) /* a server's certificate is no secret */
		conversation_pass_text(c, side, piece);
}

/* Takes the header of a client's record that claims to be application data. */
static void note_client_record(struct conversation *c, struct tls *t)
{
	const struct records *r = &t->records[SIDE_CLIENT];
	bool finished = r->left == SEALED_FINISHED_SHA256 || r->left == SEALED_FINISHED_SHA384;

	if (r->left == SEALED_ALERT && !t->alerted)
		t->alerted = true;
	else if (!finished || r->encrypts || !t->records[SIDE_SERVER].encrypts)
		conversation_note_encrypted(c);
}

static void read_header_byte(struct conversation *c, struct tls *t, enum side side, uint8_t byte)
{
	struct records *r = &t->records[side];
	bool in_hello = side == SIDE_CLIENT && !t->reported;

	r->header[r->header_len++] = byte;
	if (r->header_len == 1 && !in_hello)
		r->clear = byte < RECORD_FIRST_TYPE || byte > RECORD_LAST_TYPE;
	else if (r->header_len == 2)
		r->clear = byte != 3;
	if (r->clear) {
		if (in_hello)
			report(c, t, buffer_bytes(&t->hello));
		conversation_pass(c, side, bytes_make(r->header, r->header_len));
	} else if (r->header_len == RECORD_HEADER) {
		r->header_len = 0;
		r->left = (size_t)r->header[3] << 8 | r->header[4];
		if (side == SIDE_CLIENT && r->header[0] == RECORD_APPLICATION_DATA)
			note_client_record(c, t);
		r->encrypts |= r->header[0] == RECORD_APPLICATION_DATA;
	}
}

/* Whether both sides have sent encrypted records, and nothing else. */
static bool is_genuine(const struct tls *t)
{
	const struct records *r = t->records;

	return t->reported && r[0].encrypts && r[1].encrypts && !r[0].clear && !r[1].clear;
}

static struct bytes tls_data(struct conversation *c, enum side side, struct bytes data)
{
	struct tls *t = c->state;
	struct records *r = &t->records[side];

	t->checked += data.len;
	while (data.len && !c->finished && !r->clear) {
		struct bytes piece = bytes_first(data, r->left ? r->left : 1);

		data = bytes_after(data, piece.len);
		if (r->left) {
			r->left -= piece.len;
			read_content(c, t, side, piece);
		} else {
			read_header_byte(c, t, side, piece.p[0]);
		}
	}
	conversation_pass(c, side, data);
	c->finished |= (t->reported && !is_followed(c)) ||
	               (t->checked >= CHECKED_BYTES && c->has_encrypted && is_genuine(t));
	return bytes_make(NULL, 0);
}

static void tls_flush(struct conversation *c, enum side side, bool ended)
{
	struct tls *t = c->state;

	if (side == SIDE_CLIENT && ended)
		report(c, t, buffer_bytes(&t->hello));
	else if (side == SIDE_CLIENT)
		conversation_pass(c, side, buffer_bytes(&t->hello));
}

/* Lost ciphertext is no loss. The server's records are the evidence, since it has to play along. */
static bool tls_gap(struct conversation *c, enum side side, size_t length)
{
	struct tls *t = c->state;
	struct records *r = &t->records[side];
	const struct records *server = &t->records[SIDE_SERVER];
	bool encrypted = !r->clear && !server->clear && (side == SIDE_SERVER || server->header[0]);

	tls_flush(c, side, true);
	if (length <= r->left)
		r->left -= length;
	else if (encrypted && t->reported)
		c->finished = true;
	else
		r->clear = true;
	/* No later record will be seen, so the client may send what it likes. */
	if (c->finished)
		conversation_note_encrypted(c);
	return encrypted;
}

static enum verdict tls_probe(const struct conversation *c, struct bytes data, enum position at)
{
	struct cursor record = cursor_over(data);

	(void)c;
	(void)at;
	if (cursor_u8(&record) != RECORD_HANDSHAKE || (cursor_u8(&record) != 3 && !record.bad))
		return VERDICT_NO;
	cursor_skip(&record, 3);
	uint8_t type = cursor_u8(&record);
	if (record.bad)
		return VERDICT_MORE;
	return type == HANDSHAKE_CLIENT_HELLO ? VERDICT_CLIENT : VERDICT_NO;
}

bool tls_starts_data_record(struct bytes data)
{
	return bytes_starts(data, BYTES("\x17\x03\x03"));
}

static size_t tls_held(const void *state)
{
	return ((const struct tls *)state)->hello.capacity;
}

static void tls_release(void *state)
{
	buffer_free(&((struct tls *)state)->hello);
}

const struct protocol tls_protocol = {
	.transport = TRANSPORT_TCP,
	.state_size = sizeof(struct tls),
	.probe = tls_probe,
	.data = tls_data,
	.gap = tls_gap,
	.flush = tls_flush,
	.held = tls_held,
	.release = tls_release,
};
