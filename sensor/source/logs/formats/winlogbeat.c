/*
 * Windows events as Winlogbeat ships them, before or after Elastic's ingest pipeline. Each field
 * keeps its own name, and also gets the one that Sigma's rules use.
 */
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"
#include "source/logs/formats/sysmon.h"

struct alias {
	struct bytes from, to;
};

#define TEXT(literal)                                                                              \
	{                                                                                          \
		(const uint8_t *)(literal), sizeof(literal) - 1                                    \
	}
#define ALIAS(from, to)                                                                            \
	{                                                                                          \
		TEXT(from), TEXT(to)                                                               \
	}

static const struct alias system_names[] = {
	ALIAS("winlog.channel", "Channel"),
	ALIAS("winlog.event_id", "EventID"),
	ALIAS("event.code", "EventID"),
	ALIAS("winlog.computer_name", "Computer"),
	ALIAS("winlog.provider_name", "Provider_Name"),
	ALIAS("winlog.record_id", "EventRecordID"),
};

/* The pipeline moves these out of winlog.event_data. */
static const struct alias sysmon_names[] = {
	ALIAS("process.entity_id", "ProcessGuid"),
	ALIAS("process.pid", "ProcessId"),
	ALIAS("process.executable", "Image"),
	ALIAS("process.command_line", "CommandLine"),
	ALIAS("process.working_directory", "CurrentDirectory"),
	ALIAS("process.pe.original_file_name", "OriginalFileName"),
	ALIAS("process.pe.company", "Company"),
	ALIAS("process.pe.description", "Description"),
	ALIAS("process.pe.product", "Product"),
	ALIAS("process.pe.file_version", "FileVersion"),
	ALIAS("process.parent.entity_id", "ParentProcessGuid"),
	ALIAS("process.parent.pid", "ParentProcessId"),
	ALIAS("process.parent.executable", "ParentImage"),
	ALIAS("process.parent.command_line", "ParentCommandLine"),
	ALIAS("network.transport", "Protocol"),
	ALIAS("source.ip", "SourceIp"),
	ALIAS("source.port", "SourcePort"),
	ALIAS("source.domain", "SourceHostname"),
	ALIAS("destination.ip", "DestinationIp"),
	ALIAS("destination.port", "DestinationPort"),
	ALIAS("destination.domain", "DestinationHostname"),
	ALIAS("dns.question.name", "QueryName"),
	ALIAS("dns.answers.data", "QueryResults"),
	ALIAS("dns.resolved_ip", "QueryResults"),
	ALIAS("registry.path", "TargetObject"),
};

static bool recognise(const struct json_node *object)
{
	return json_member(json_member(object, BYTES("winlog")), BYTES("channel")) ||
	       json_member(object, BYTES("winlog.channel"));
}

static void add_aliases(struct record *r, const struct alias *table, size_t count)
{
	const struct event *e = &r->event;

	for (const struct alias *a = table; a < table + count; a++) {
		struct record_span span = record_span_of(r, a->from);

		if (!span.end || record_find(r, a->to))
			continue;
		for (size_t i = span.first; i < span.end; i++)
			if (bytes_equal(e->natives[i].name, a->from))
				record_add(r, a->to, e->natives[i].value, e->natives[i].type);
	}
}

static void add_without_prefix(struct record *r, struct bytes prefix)
{
	for (size_t i = 0, own = r->event.native_count; i < own; i++) {
		struct native n = r->event.natives[i];

		if (bytes_starts(n.name, prefix))
			record_add(r, bytes_after(n.name, prefix.len), n.value, n.type);
	}
}

static void add_if_missing(struct record *r, struct bytes name, struct bytes value)
{
	if (value.len && !record_find(r, name))
		record_add(r, name, value, NATIVE_TEXT);
}

/* As Sysmon writes them: SHA1=...,MD5=..., in capitals. */
static struct bytes join_hashes(struct record *r, const struct alias *kinds, size_t count)
{
	struct bytes text = { 0 };

	for (const struct alias *a = kinds; a < kinds + count; a++) {
		const struct bytes parts[] = { text, text.len ? BYTES(",") : BYTES(""), a->to,
			                       convert_value(r, a->from) };

		if (parts[3].len)
			text = arena_join(&r->event.arena, parts, COUNT_OF(parts));
	}
	uint8_t *upper = text.len ? arena_alloc(&r->event.arena, text.len) : NULL;
	for (size_t i = 0; upper && i < text.len; i++)
		upper[i] = text.p[i] >= 'a' && text.p[i] <= 'z' ? text.p[i] - 'a' + 'A' : text.p[i];
	return bytes_make(upper, upper ? text.len : 0);
}

/* An event has one set of hashes, which the pipeline gives to the file or else to the process. */
static void restore_hashes(struct record *r)
{
	static const struct alias of_file[] = {
		ALIAS("file.hash.sha1", "SHA1="),
		ALIAS("file.hash.md5", "MD5="),
		ALIAS("file.hash.sha256", "SHA256="),
		ALIAS("file.pe.imphash", "IMPHASH="),
	};
	static const struct alias of_process[] = {
		ALIAS("process.hash.sha1", "SHA1="),
		ALIAS("process.hash.md5", "MD5="),
		ALIAS("process.hash.sha256", "SHA256="),
		ALIAS("process.pe.imphash", "IMPHASH="),
	};
	bool is_stream = bytes_equal(convert_value(r, BYTES("EventID")), BYTES("15"));
	struct bytes hashes = join_hashes(r, of_file, COUNT_OF(of_file));

	add_if_missing(r, is_stream ? BYTES("Hash") : BYTES("Hashes"),
	               hashes.len ? hashes : join_hashes(r, of_process, COUNT_OF(of_process)));
}

static void undo_pipeline(struct record *r)
{
	struct bytes user = convert_value(r, BYTES("user.name")),
		     domain = convert_value(r, BYTES("user.domain")),
		     direction = convert_value(r, BYTES("network.direction"));
	bool loads = bytes_equal(convert_value(r, BYTES("EventID")), BYTES("6")) ||
	             bytes_equal(convert_value(r, BYTES("EventID")), BYTES("7"));

	add_aliases(r, sysmon_names, COUNT_OF(sysmon_names));
	add_if_missing(r, BYTES("User"), domain.len ? record_join(r, domain, '\\', user) : user);
	add_if_missing(r, loads ? BYTES("ImageLoaded") : BYTES("TargetFilename"),
	               convert_value(r, BYTES("file.path")));
	restore_hashes(r);
	/* "ingress", or "inbound" in older versions. */
	if (direction.len)
		add_if_missing(r, BYTES("Initiated"),
		               bytes_starts(direction, BYTES("in")) ? BYTES("false")
		                                                    : BYTES("true"));
}

static void read_event(struct record *r, const struct json_node *object)
{
	record_add_members(r, object);
	record_trim_numbers(r);
	record_set_time(r, convert_value(r, BYTES("@timestamp")));
	add_aliases(r, system_names, COUNT_OF(system_names));
	add_without_prefix(r, BYTES("winlog.event_data."));
	add_without_prefix(r, BYTES("winlog.user_data."));
	if (bytes_ends(convert_value(r, BYTES("Channel")), BYTES(SYSMON_CHANNEL_END))) {
		undo_pipeline(r);
		sysmon_convert(r);
	}
}

const struct log_format log_format_winlogbeat = { .name = "winlogbeat",
	                                          .recognise = recognise,
	                                          .read = read_event };
