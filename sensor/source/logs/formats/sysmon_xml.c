/* The one line of XML that Sysmon for Linux logs for an event. Fields are named as in evtx. */
#include <expat.h>

#include "source/logs/formats/convert.h"
#include "source/logs/formats/sysmon.h"

#define FIELD_DEPTH 3 /* Event, then System or EventData, then the field */
#define MAX_DEPTH 16

#define BLIND_CUT                                                                                  \
	"this Sysmon event is cut short or damaged, so its later fields are missing; raise the "   \
	"syslog daemon's message size, as with rsyslog's '$MaxMessageSize 64k'"

struct reading {
	struct record *record;
	XML_Parser parser;
	unsigned depth;
	struct bytes name; /* of the open field */
	bool is_data;
	struct buffer text;
};

/*
 * A command line may hold any byte, and XML may not, so a process could hide by its arguments.
 * Such a byte passes through the parser as the private character U+F700 plus its value.
 */
static void protect(struct buffer *out, struct bytes xml)
{
	for (size_t i = 0; i < xml.len; i++) {
		uint8_t c = xml.p[i];

		if (c < ' ' || c >= 0x80) {
			buffer_add_byte(out, 0xef);
			buffer_add_byte(out, 0x9c | c >> 6);
			c = 0x80 | (c & 0x3f);
		}
		buffer_add_byte(out, c);
	}
}

static struct bytes restore(struct record *r, struct bytes text)
{
	uint8_t *out = arena_alloc(&r->event.arena, text.len + 1);
	size_t len = 0;

	for (size_t i = 0; out && i < text.len; i++) {
		uint8_t c = text.p[i];

		if (c == 0xef && i + 2 < text.len && (text.p[i + 1] & 0xfc) == 0x9c) {
			c = (uint8_t)(text.p[i + 1] << 6 | (text.p[i + 2] & 0x3f));
			i += 2;
		}
		out[len++] = c;
	}
	return bytes_make(out, len);
}

static void start_element(void *context, const char *element, const char **attributes)
{
	struct reading *x = context;
	struct record *r = x->record;

	if (++x->depth > MAX_DEPTH)
		XML_StopParser(x->parser, XML_FALSE);
	if (x->depth != FIELD_DEPTH)
		return;
	x->is_data = strcmp(element, "Data") == 0 && attributes[0];
	x->name = restore(r, bytes_of(x->is_data ? attributes[1] : element));
	buffer_clear(&x->text);
	for (; !x->is_data && attributes[0]; attributes += 2)
		record_add(r, record_join(r, x->name, '_', bytes_of(attributes[0])),
		           restore(r, bytes_of(attributes[1])), NATIVE_TEXT);
}

static void end_element(void *context, const char *element)
{
	struct reading *x = context;

	(void)element;
	if (x->depth-- == FIELD_DEPTH && (x->is_data || x->text.len))
		record_add(x->record, x->name, restore(x->record, buffer_bytes(&x->text)),
		           NATIVE_TEXT);
}

static void add_text(void *context, const char *text, int len)
{
	struct reading *x = context;

	if (x->depth == FIELD_DEPTH)
		buffer_add(&x->text, bytes_make(text, (size_t)len));
}

/* Of an event that is cut, the start of a command line is worth keeping; half a port is not. */
static void keep_cut_field(struct reading *x)
{
	x->record->blind = BLIND_CUT;
	if (x->depth != FIELD_DEPTH || !bytes_ends(x->name, BYTES("CommandLine")))
		return;
	end_element(x, NULL);
	if (bytes_equal(x->name, BYTES("CommandLine")))
		event_set_number(&x->record->event, FIELD_PROCESS_TRUNCATED, true);
}

/* The text starts with its root element, so it can declare no entities. */
static void parse(struct record *r, struct bytes message)
{
	struct reading x = { .record = r, .parser = XML_ParserCreate("UTF-8") };
	struct buffer xml = { 0 };

	protect(&xml, message);
	if (x.parser && !xml.failed) {
		XML_SetUserData(x.parser, &x);
		XML_SetElementHandler(x.parser, start_element, end_element);
		XML_SetCharacterDataHandler(x.parser, add_text);
		XML_Parse(x.parser, (const char *)xml.p, (int)xml.len, XML_TRUE);
	}
	if (x.depth)
		keep_cut_field(&x);
	XML_ParserFree(x.parser);
	buffer_free(&x.text);
	buffer_free(&xml);
}

bool sysmon_read_xml(struct record *r, struct bytes message)
{
	message = bytes_trim(message);
	if (!bytes_starts(message, BYTES("<Event>")) && !bytes_starts(message, BYTES("<Event ")))
		return false;
	r->event.format = "sysmon";
	parse(r, message);
	if (!convert_value(r, BYTES("EventID")).len || !convert_value(r, BYTES("Channel")).len) {
		r->problem = "the Sysmon event's XML is damaged, or has no EventID or Channel";
		return true;
	}
	record_set_time(r, convert_value(r, BYTES("TimeCreated_SystemTime")));
	sysmon_convert(r);
	return true;
}
