/* Zeek's logs, tab-separated or as JSON. conn, http, dns and ssl become the sensor's events. */
#include <stdio.h>

#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

#define MAX_PATH 64
#define MAX_MARK 64

struct zeek {
	struct columns columns;
	bool is_list[COLUMNS_MAX], is_bool[COLUMNS_MAX];
	uint8_t separator, set_separator;
	char unset[MAX_MARK], empty[MAX_MARK];
	char path[MAX_PATH];
};

/* In these states Zeek saw the originator's SYN, and no reply. */
static bool is_unanswered(struct bytes state)
{
	return bytes_equal(state, BYTES("S0")) || bytes_equal(state, BYTES("SH")) ||
	       bytes_equal(state, BYTES("RSTOS0"));
}

static void make_connection(struct record *r, struct bytes transport)
{
	struct bytes state = convert_value(r, BYTES("conn_state")),
		     service = convert_value(r, BYTES("service"));
	bool inbound = bytes_equal(convert_value(r, BYTES("local_orig")), BYTES("false")) &&
	               bytes_equal(convert_value(r, BYTES("local_resp")), BYTES("true"));

	convert_flow(r, ACTION_CONNECTION, transport, !inbound);
	event_set_text(&r->event, FIELD_NETWORK_PROTOCOL,
	               bytes_equal(service, BYTES("ssl")) ? BYTES("tls") : service);
	if (state.len)
		event_set_text(&r->event, FIELD_CONNECTION_STATE,
		               bytes_equal(state, BYTES("REJ")) ? BYTES("refused")
		               : is_unanswered(state)           ? BYTES("unanswered")
		                                                : BYTES("established"));
}

static void convert(struct record *r, struct bytes path)
{
	static const struct conversion flow[] = {
		CONVERT("id.orig_h", SOURCE_IP),
		CONVERT("id.orig_p", SOURCE_PORT),
		CONVERT("id.resp_h", DESTINATION_IP),
		CONVERT("id.resp_p", DESTINATION_PORT),
	};
	static const struct conversion http[] = {
		CONVERT("method", HTTP_METHOD),
		CONVERT("version", HTTP_VERSION),
		CONVERT("user_agent", HTTP_USER_AGENT),
		CONVERT("referrer", HTTP_REFERRER),
		CONVERT("request_body_len", HTTP_REQUEST_BYTES),
		CONVERT("status_code", HTTP_STATUS),
		CONVERT("response_body_len", HTTP_RESPONSE_BYTES),
	};
	static const struct conversion dns[] = {
		CONVERT("query", DNS_NAME),
		CONVERT("qtype_name", DNS_RECORD_TYPE),
		CONVERT("rcode_name", DNS_RESPONSE_CODE),
		CONVERT("answers", DNS_ANSWERS),
		CONVERT("trans_id", DNS_ID),
	};
	struct bytes transport = convert_value(r, BYTES("proto"));

	record_set_time(r, convert_value(r, BYTES("ts")));
	convert_fields(r, flow, COUNT_OF(flow));
	if (bytes_equal(path, BYTES("conn"))) {
		make_connection(r, transport);
	} else if (bytes_equal(path, BYTES("http"))) {
		convert_fields(r, http, COUNT_OF(http));
		convert_request(r, convert_value(r, BYTES("uri")), convert_value(r, BYTES("host")),
		                true);
	} else if (bytes_equal(path, BYTES("dns"))) {
		convert_fields(r, dns, COUNT_OF(dns));
		convert_lookup(r, transport);
	} else if (bytes_equal(path, BYTES("ssl"))) {
		event_set_text(&r->event, FIELD_TLS_SERVER_NAME,
		               convert_value(r, BYTES("server_name")));
		convert_flow(r, ACTION_TLS, BYTES("tcp"), true);
	}
	r->blind = r->event.action == ACTION_LOG ? NULL : BLIND_NO_PROCESS;
}

/* JSON does not name its log, and nor does a file cut from its header, but a field gives it away.
 */
static struct bytes add_path(struct record *r, struct bytes path)
{
	static const char *const signs[][2] = {
		{ "conn_state", "conn" },
		{ "trans_id", "dns" },
		{ "request_body_len", "http" },
		{ "uri", "http" },
		{ "resumed", "ssl" },
		{ "named_pipe", "dce_rpc" },
		{ "cookie", "rdp" },
		{ "request_type", "kerberos" },
		{ "times.modified", "smb_files" },
		{ "certificate.serial", "x509" },
	};
	struct bytes stated = convert_value(r, BYTES("_path"));

	if (stated.len)
		return stated;
	for (size_t i = 0; !path.len && i < COUNT_OF(signs); i++)
		if (event_native(&r->event, bytes_of(signs[i][0])))
			path = bytes_of(signs[i][1]);
	if (path.len)
		record_add(r, BYTES("_path"), path, NATIVE_TEXT);
	return path;
}

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("ts")) &&
	       (json_member(object, BYTES("id.orig_h")) ||
	        json_member(json_member(object, BYTES("id")), BYTES("orig_h")) ||
	        json_member(object, BYTES("certificate.serial")));
}

static void read_object(struct record *r, const struct json_node *object)
{
	record_add_members(r, object);
	convert(r, add_path(r, BYTES("")));
}

static bool recognise_line(struct bytes line)
{
	return bytes_starts(line, BYTES("#separator ")) || bytes_starts(line, BYTES("#fields\t"));
}

static void read_header(struct zeek *z, struct record *r, struct bytes line)
{
	if (bytes_starts(line, BYTES("#separator "))) {
		struct bytes separator =
			columns_unescape(r, bytes_after(line, strlen("#separator ")));

		z->separator = separator.len ? separator.p[0] : '\t';
		return;
	}
	struct bytes name = bytes_split(&line, z->separator);
	if (bytes_equal(name, BYTES("#path"))) {
		snprintf(z->path, sizeof(z->path), "%.*s", BYTES_ARG(bytes_trim(line)));
	} else if (bytes_equal(name, BYTES("#set_separator"))) {
		line = columns_unescape(r, line);
		z->set_separator = line.len ? line.p[0] : ' ';
	} else if (bytes_equal(name, BYTES("#unset_field"))) {
		snprintf(z->unset, sizeof(z->unset), "%.*s", BYTES_ARG(columns_unescape(r, line)));
	} else if (bytes_equal(name, BYTES("#empty_field"))) {
		snprintf(z->empty, sizeof(z->empty), "%.*s", BYTES_ARG(columns_unescape(r, line)));
	} else if (bytes_equal(name, BYTES("#fields"))) {
		columns_clear(&z->columns);
		while (line.len &&
		       columns_add(&z->columns, bytes_trim(bytes_split(&line, z->separator))))
			continue;
	} else if (bytes_equal(name, BYTES("#types"))) {
		for (size_t i = 0; i < COLUMNS_MAX; i++) {
			struct bytes type = bytes_split(&line, z->separator);

			z->is_list[i] = bytes_ends(type, BYTES("]"));
			z->is_bool[i] = bytes_equal(type, BYTES("bool"));
		}
	}
}

/* As the same value would be in JSON. */
static void add_value(struct record *r, const struct zeek *z, size_t column, struct bytes value)
{
	struct bytes name = z->columns.names[column];

	if (bytes_equal(value, bytes_of(z->unset)))
		return;
	if (bytes_equal(value, bytes_of(z->empty)))
		record_add(r, name, BYTES(""), z->is_list[column] ? NATIVE_NULL : NATIVE_TEXT);
	else if (z->is_bool[column])
		record_add(r, name, bytes_equal(value, BYTES("T")) ? BYTES("true") : BYTES("false"),
		           NATIVE_BOOL);
	else if (!z->is_list[column])
		record_add(r, name, columns_unescape(r, value), NATIVE_TEXT);
	else
		while (value.len)
			record_add(r, name,
			           columns_unescape(r, bytes_split(&value, z->set_separator)),
			           NATIVE_TEXT);
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	struct zeek *z = state;
	size_t count = 0;

	if (!z->separator)
		*z = (struct zeek){
			.separator = '\t', .set_separator = ',', .unset = "-", .empty = "(empty)"
		};
	r->skip = columns_is_directive(line);
	if (r->skip) {
		read_header(z, r, bytes_trim(line));
		return;
	}
	/* If the log writes unset or empty values as nothing, a row may end in a separator. */
	if (z->unset[0] && z->empty[0])
		line = bytes_trim(line);
	for (bool more = line.len; more && count < z->columns.count; count++) {
		size_t had = line.len;
		struct bytes value = bytes_split(&line, z->separator);

		more = value.len < had;
		add_value(r, z, count, value);
	}
	if (!count || count < z->columns.count || bytes_trim(line).len)
		r->problem = "it has not as many values as the #fields line has names";
	else
		convert(r, add_path(r, bytes_of(z->path)));
}

static void release(void *state)
{
	columns_clear(&((struct zeek *)state)->columns);
}

const struct log_format log_format_zeek = { .name = "zeek",
	                                    .recognise = recognise,
	                                    .read = read_object,
	                                    .recognise_line = recognise_line,
	                                    .read_line = read_line,
	                                    .is_header = columns_is_directive,
	                                    .state_size = sizeof(struct zeek),
	                                    .release = release };
