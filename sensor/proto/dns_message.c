#include "proto/dns_message.h"

#include <stdio.h>

#define LABEL_POINTER 0xc0
/* A name has at most 127 labels, so no honest one needs more pointers. */
#define MAX_POINTERS 127

enum record_type {
	RECORD_A = 1,
	RECORD_NS = 2,
	RECORD_CNAME = 5,
	RECORD_SOA = 6,
	RECORD_NULL = 10,
	RECORD_PTR = 12,
	RECORD_MX = 15,
	RECORD_TXT = 16,
	RECORD_AAAA = 28,
	RECORD_SRV = 33,
	RECORD_DNAME = 39,
	RECORD_OPT = 41,
	RECORD_RRSIG = 46,
	RECORD_NSEC = 47,
	RECORD_SVCB = 64,
	RECORD_HTTPS = 65,
};

static const char *const type_names[] = {
	[RECORD_A] = "A",
	[RECORD_NS] = "NS",
	[RECORD_CNAME] = "CNAME",
	[RECORD_SOA] = "SOA",
	[RECORD_NULL] = "NULL",
	[RECORD_PTR] = "PTR",
	[13] = "HINFO",
	[RECORD_MX] = "MX",
	[RECORD_TXT] = "TXT",
	[25] = "KEY",
	[RECORD_AAAA] = "AAAA",
	[29] = "LOC",
	[RECORD_SRV] = "SRV",
	[35] = "NAPTR",
	[RECORD_DNAME] = "DNAME",
	[43] = "DS",
	[44] = "SSHFP",
	[RECORD_RRSIG] = "RRSIG",
	[RECORD_NSEC] = "NSEC",
	[48] = "DNSKEY",
	[50] = "NSEC3",
	[52] = "TLSA",
	[RECORD_SVCB] = "SVCB",
	[RECORD_HTTPS] = "HTTPS",
	[99] = "SPF",
	[249] = "TKEY",
	[250] = "TSIG",
	[251] = "IXFR",
	[252] = "AXFR",
	[255] = "ANY",
	[256] = "URI",
	[257] = "CAA",
};

static bool add_label(struct dns_name *name, struct bytes label)
{
	if (!label.len || name->len + 1 + label.len > DNS_NAME_SIZE)
		return false;
	if (name->len)
		name->text[name->len++] = '.';
	memcpy(name->text + name->len, label.p, label.len);
	name->len += label.len;
	return true;
}

/* Each pointer must lead to before all that was read of the name, so none can loop. */
static bool read_name(struct bytes message, struct cursor *c, struct dns_name *name)
{
	struct cursor jumped, *at = c;
	size_t lowest = c->bad ? 0 : (size_t)(c->p - message.p), pointers = 0;
	uint8_t length;

	name->len = 0;
	while ((length = cursor_u8(at))) {
		if (length >= LABEL_POINTER) {
			size_t target = (size_t)(length - LABEL_POINTER) << 8 | cursor_u8(at);

			if (at->bad || target >= lowest || ++pointers > MAX_POINTERS)
				break;
			lowest = target;
			jumped = cursor_over(bytes_after(message, target));
			at = &jumped;
		} else if (length > 63 || !add_label(name, cursor_take(at, length))) {
			break;
		}
	}
	c->bad |= length || at->bad;
	if (!name->len)
		name->text[name->len++] = '.';
	return !c->bad;
}

bool dns_read_header(struct dns_reader *r, struct bytes message)
{
	r->message = message;
	r->at = cursor_over(message);
	r->id = cursor_be16(&r->at);
	r->flags = cursor_be16(&r->at);
	r->questions = cursor_be16(&r->at);
	r->answers = cursor_be16(&r->at);
	r->authorities = cursor_be16(&r->at);
	r->additionals = cursor_be16(&r->at);
	return !r->at.bad;
}

bool dns_read_question(struct dns_reader *r, struct dns_record *out)
{
	read_name(r->message, &r->at, &out->name);
	out->type = cursor_be16(&r->at);
	out->class = cursor_be16(&r->at);
	out->data = bytes_make(NULL, 0);
	return !r->at.bad;
}

bool dns_read_record(struct dns_reader *r, struct dns_record *out)
{
	dns_read_question(r, out);
	cursor_skip(&r->at, 4); /* time to live */
	out->data = cursor_take(&r->at, cursor_be16(&r->at));
	return !r->at.bad;
}

bool dns_record_address(const struct dns_record *record, struct address *out)
{
	if (record->type == RECORD_A && record->data.len == 4)
		*out = address_v4(record->data.p);
	else if (record->type == RECORD_AAAA && record->data.len == 16)
		*out = address_v6(record->data.p);
	else
		return false;
	return true;
}

bool dns_record_is_pointer(const struct dns_record *record)
{
	static const uint16_t types[] = { RECORD_A,     RECORD_NS,   RECORD_CNAME, RECORD_SOA,
		                          RECORD_PTR,   RECORD_MX,   RECORD_AAAA,  RECORD_SRV,
		                          RECORD_DNAME, RECORD_OPT,  RECORD_RRSIG, RECORD_NSEC,
		                          RECORD_SVCB,  RECORD_HTTPS };

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (record->type == types[i])
			return true;
	return false;
}

static struct bytes name_in_data(const struct dns_reader *r, struct bytes data, size_t offset,
                                 struct arena *arena)
{
	struct cursor c = cursor_over(data);
	struct dns_name name;

	cursor_skip(&c, offset);
	if (!read_name(r->message, &c, &name))
		return bytes_make(NULL, 0);
	return arena_copy(arena, bytes_make(name.text, name.len));
}

/* The strings of a TXT record are one text (RFC 7208, 3.3). */
static struct bytes joined_strings(struct bytes data, struct arena *arena)
{
	struct cursor c = cursor_over(data);
	uint8_t *text = arena_alloc(arena, data.len + 1);
	size_t len = 0;

	while (text && c.left && !c.bad) {
		struct bytes piece = cursor_take(&c, cursor_u8(&c));

		if (piece.len)
			memcpy(text + len, piece.p, piece.len);
		len += piece.len;
	}
	return bytes_make(text, len);
}

struct bytes dns_record_text(const struct dns_reader *r, const struct dns_record *record,
                             struct arena *arena)
{
	char text[ADDRESS_TEXT_SIZE];
	struct address address;

	if (dns_record_address(record, &address))
		return arena_copy(arena, address_format(&address, text));
	switch (record->type) {
	case RECORD_NS:
	case RECORD_CNAME:
	case RECORD_SOA:
	case RECORD_PTR:
	case RECORD_DNAME:
		return name_in_data(r, record->data, 0, arena);
	case RECORD_MX:
	case RECORD_SVCB:
	case RECORD_HTTPS:
		return name_in_data(r, record->data, 2, arena);
	case RECORD_SRV:
		return name_in_data(r, record->data, 6, arena);
	case RECORD_TXT:
		return joined_strings(record->data, arena);
	case RECORD_NULL:
		return record->data;
	default:
		return bytes_make(NULL, 0);
	}
}

struct bytes dns_type_name(uint16_t type, struct arena *arena)
{
	char text[sizeof("TYPE65535")];

	if (type < COUNT_OF(type_names) && type_names[type])
		return bytes_of(type_names[type]);
	snprintf(text, sizeof(text), "TYPE%u", type);
	return arena_copy(arena, bytes_of(text));
}

struct bytes dns_response_code_name(uint16_t flags)
{
	static const char *const names[16] = {
		"NOERROR",  "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP",  "REFUSED",
		"YXDOMAIN", "YXRRSET", "NXRRSET",  "NOTAUTH",  "NOTZONE", "DSOTYPENI",
		"RCODE12",  "RCODE13", "RCODE14",  "RCODE15",
	};

	return bytes_of(names[flags & 15]);
}
