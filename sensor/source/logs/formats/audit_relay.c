/* Audit records as syslog and the journal carry them, spelt again as auditd writes them. */
#include "source/logs/formats/audit.h"

/* The types of a system call's event, from linux/audit.h. Others mean as much as plain text. */
static const char *type_named(struct bytes number)
{
	static const char *const types[][2] = {
		{ "1300", "SYSCALL" },  { "1302", "PATH" },      { "1304", "SOCKETCALL" },
		{ "1306", "SOCKADDR" }, { "1307", "CWD" },       { "1309", "EXECVE" },
		{ "1320", "EOE" },      { "1327", "PROCTITLE" },
	};

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (bytes_equal(number, bytes_of(types[i][0])))
			return types[i][1];
	return NULL;
}

static void add_node(struct buffer *out, struct bytes host)
{
	buffer_clear(out);
	if (host.len && bytes_find(host, ' ') == host.len)
		buffer_printf(out, "node=%.*s ", BYTES_ARG(host));
}

/* With no auditd, the kernel logs "[12.3] audit: type=1300 audit(STAMP): BODY" itself. */
static bool from_kernel(struct buffer *out, struct bytes host, struct bytes message)
{
	const struct bytes start = BYTES("audit: type=");

	if (bytes_starts(message, BYTES("[")))
		message = bytes_trim(bytes_after(message, bytes_find(message, ']') + 1));
	if (!bytes_starts(message, start))
		return false;
	message = bytes_after(message, start.len);
	const char *type = type_named(bytes_split(&message, ' '));
	if (!type)
		return false;
	add_node(out, host);
	buffer_printf(out, "type=%s msg=", type);
	buffer_add(out, message);
	return true;
}

/* The journal's message is "TYPE BODY", and the stamp is in fields of its own. */
static bool from_journal(struct buffer *out, const struct syslog_entry *entry,
                         const struct json_node *object)
{
	const struct json_node *number = json_member(object, BYTES("_AUDIT_TYPE"));
	const char *type = number ? type_named(number->text) : NULL;
	struct bytes body = entry->message;
	uint64_t micro;

	if (!type)
		return false;
	const struct json_node *serial = json_member(object, BYTES("_AUDIT_ID"));
	const struct json_node *time = json_member(object, BYTES("_SOURCE_REALTIME_TIMESTAMP"));
	if (!serial || !serial->text.len || !time ||
	    !bytes_to_number(time->text, INT64_MAX, &micro))
		return false;
	bytes_split(&body, ' ');
	add_node(out, entry->host);
	buffer_printf(out, "type=%s msg=audit(%ju.%03ju:%.*s): ", type, (uintmax_t)micro / 1000000,
	              (uintmax_t)micro / 1000 % 1000, BYTES_ARG(serial->text));
	buffer_add(out, body);
	return true;
}

/* rsyslog spells the byte before the enriched fields as #035. No field's name is in quotes. */
static bool from_auditd(struct buffer *out, struct bytes host, struct bytes message)
{
	const struct bytes escape = BYTES("#035");
	struct audit_line line;
	bool quoted = false;

	if (!audit_line_parse(message, &line))
		return false;
	add_node(out, line.node.len ? BYTES("") : host);
	for (size_t at = 0; at < message.len; at++) {
		quoted ^= message.p[at] == '"';
		if (!quoted && bytes_starts(bytes_after(message, at), escape)) {
			buffer_add(out, bytes_first(message, at));
			buffer_add_byte(out, AUDIT_ENRICHED);
			message = bytes_after(message, at + escape.len);
			break;
		}
	}
	buffer_add(out, message);
	return true;
}

bool audit_relayed(struct buffer *out, const struct syslog_entry *entry,
                   const struct json_node *object)
{
	struct bytes message = bytes_trim(entry->message);

	return (from_auditd(out, entry->host, message) ||
	        (bytes_equal(entry->program, BYTES("kernel")) &&
	         from_kernel(out, entry->host, message)) ||
	        (bytes_equal(entry->program, BYTES("audit")) &&
	         from_journal(out, entry, object))) &&
	       !out->failed;
}
