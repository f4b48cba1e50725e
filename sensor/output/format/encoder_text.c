
#include "output/format/encoder_text.h"

#include <stdlib.h>

#include "base/timestamp.h"

#define TIME_COLUMNS ((int)sizeof("2026-01-01 00:00:00.000Z") - 1)
#define LEVEL_COLUMNS 8
#define LABEL_COLUMNS 11
#define EVENT_COLUMNS 160
#define FLOW_COLUMNS 512 /* two IPv6 endpoints, a host name and the rest */
#define MAX_RECORD_TEXT 1000
#define MAX_MATCHES 6
#define MAX_EVIDENCE 6
#define MAX_FRAMES 4

struct text_encoder {
	struct encoder encoder;
	struct terminal_style style;
	struct buffer line;  /* untrusted text, until end_line() escapes it */
	struct buffer shown; /* the values of the lines above */
	struct buffer *out;
};

/* Adds the prefix and the value, if the event has that field. */
static bool add_field(struct buffer *line, const char *prefix, const struct event *e, enum field f)
{
	char scratch[FIELD_TEXT_SIZE];

	if (!event_has(e, f))
		return false;
	if (line->len)
		buffer_add_text(line, prefix);
	else
		buffer_add_text(line, prefix + strspn(prefix, ", "));
	buffer_add(line, field_text(f, &e->values[f], scratch));
	return true;
}

static void add_endpoint(struct buffer *line, const struct event *e, enum field ip, enum field port)
{
	const struct address *address = event_address(e, ip);
	bool brackets = address && !address_is_v4(address) && event_has(e, port);

	if (!add_field(line, brackets ? "[" : "", e, ip))
		buffer_add_byte(line, '?');
	add_field(line, brackets ? "]:" : ":", e, port);
}

static void describe_process(struct buffer *line, const struct event *e)
{
	if (!add_field(line, "  ", e, FIELD_PROCESS_COMMAND_LINE))
		add_field(line, "  ", e, FIELD_PROCESS_EXECUTABLE);
}

static void describe_owner(struct buffer *line, const struct event *e)
{
	add_field(line, "pid ", e, FIELD_PROCESS_PID);
	add_field(line, ", user ", e, FIELD_USER_NAME);
	add_field(line, ", agent ", e, FIELD_AGENT_FRAMEWORK);
	if (!add_field(line, ", container ", e, FIELD_CONTAINER_NAME) &&
	    event_has(e, FIELD_CONTAINER_ID))
		buffer_printf(line, "%scontainer %.*s", line->len ? ", " : "",
		              BYTES_ARG(bytes_first(event_text(e, FIELD_CONTAINER_ID), 12)));
	add_field(line, ", image ", e, FIELD_CONTAINER_IMAGE);
	add_field(line, ", pod ", e, FIELD_POD_NAME);
	add_field(line, ", namespace ", e, FIELD_POD_NAMESPACE);
	add_field(line, ", ", e, FIELD_PROCESS_EXECUTABLE);
	if (!line->len)
		return;
	if (bytes_equal(event_text(e, FIELD_ATTRIBUTION),
	                bytes_of(attribution_name(ATTRIBUTION_ASSUMED))))
		buffer_add_text(line, " (assumed)");
	else
		add_field(line, ", from ", e, FIELD_ATTRIBUTION);
}

static void describe_flow(struct buffer *line, const struct event *e)
{
	if (!event_has(e, FIELD_SOURCE_IP) && !event_has(e, FIELD_DESTINATION_IP))
		return;
	add_endpoint(line, e, FIELD_SOURCE_IP, FIELD_SOURCE_PORT);
	buffer_add_text(line, " -> ");
	add_endpoint(line, e, FIELD_DESTINATION_IP, FIELD_DESTINATION_PORT);
	add_field(line, "  ", e, FIELD_NETWORK_TRANSPORT);
	add_field(line, ", ", e, FIELD_NETWORK_PROTOCOL);
	add_field(line, ", ", e, FIELD_CONNECTION_STATE);
	add_field(line, ", ", e, FIELD_DESTINATION_DOMAIN);
	if (event_text_is(e, FIELD_NETWORK_DIRECTION, "ingress"))
		buffer_add_text(line, ", inbound");
}

static void describe_request(struct buffer *line, const struct event *e)
{
	add_field(line, "", e, FIELD_HTTP_METHOD);
	if (!add_field(line, " ", e, FIELD_URL_FULL))
		add_field(line, " ", e, FIELD_URL_ORIGINAL);
	add_field(line, " -> ", e, FIELD_HTTP_STATUS);
}

static void describe_lookup(struct buffer *line, const struct event *e)
{
	struct text_list answers = event_list(e, FIELD_DNS_ANSWERS);

	add_field(line, "", e, FIELD_DNS_RECORD_TYPE);
	add_field(line, " ", e, FIELD_DNS_NAME);
	if (!answers.count)
		add_field(line, " -> ", e, FIELD_DNS_RESPONSE_CODE);
	for (size_t i = 0; i < answers.count; i++) {
		buffer_add_text(line, i ? ", " : " -> ");
		buffer_add(line, answers.items[i]);
	}
}

static void describe_hello(struct buffer *line, const struct event *e)
{
	add_field(line, "", e, FIELD_TLS_SERVER_NAME);
}

static void describe_target(struct buffer *line, const struct event *e)
{
	if (event_has(e, FIELD_TARGET_PROXIED) || event_has(e, FIELD_TARGET_DISGUISE))
		add_field(line, "", e, FIELD_TARGET);
	add_field(line, ", by ", e, FIELD_TARGET_DISGUISE);
	add_field(line, " from ", e, FIELD_REDIRECTED_BY);
	if (event_has(e, FIELD_TARGET_PROXIED))
		buffer_add_text(line, ", through a proxy");
}

static void describe_service(struct buffer *line, const struct event *e)
{
	if (!event_has(e, FIELD_SERVICE_DECLARE))
		return;
	add_field(line, "", e, FIELD_SERVICE_KIND);
	add_field(line, "; if it is yours, add ", e, FIELD_SERVICE_DECLARE);
}

static void describe_metadata(struct buffer *line, const struct event *e)
{
	add_field(line, "provider ", e, FIELD_METADATA_PROVIDER);
	add_field(line, ", ", e, FIELD_METADATA_OUTCOME);
	add_field(line, ", client ", e, FIELD_METADATA_CLIENT);
	if (event_number(e, FIELD_METADATA_CREDENTIALS))
		buffer_add_text(line, ", a path that gives credentials");
}

static void describe_leak(struct buffer *line, const struct event *e)
{
	add_field(line, "", e, FIELD_LEAK_BYTES);
	add_field(line, " bytes, ", e, FIELD_LEAK_ENCODING);
	add_field(line, ", in the ", e, FIELD_LEAK_PLACE);
	add_field(line, ", from ", e, FIELD_LEAK_SOURCE);
}

static void describe_code(struct buffer *line, const struct event *e)
{
	add_field(line, "", e, FIELD_CODE_ORIGIN);
	add_field(line, event_text_is(e, FIELD_CODE_ORIGIN, "tool") ? " " : ", in the tool ", e,
	          FIELD_CODE_TOOL);
	add_field(line, ", caller lost: ", e, FIELD_CODE_CALLER_LOST);
}

static void describe_refusal(struct buffer *line, const struct event *e)
{
	add_field(line, "", e, FIELD_ENFORCEMENT);
	add_field(line, ": ", e, FIELD_REFUSAL);
	if (event_has(e, FIELD_ENFORCEMENT))
		add_field(line, ", to ", e, FIELD_TARGET);
}

static void describe_origin(struct buffer *line, const struct event *e)
{
	if (!e->origin.path)
		return;
	buffer_add_text(line, e->origin.path);
	if (e->origin.record)
		buffer_printf(line, ":%ju", (uintmax_t)e->origin.record);
}

static void describe_record(struct buffer *line, const struct event *e)
{
	for (size_t i = 0; i < e->native_count && line->len < MAX_RECORD_TEXT; i++)
		buffer_printf(line, "%s%.*s=%.*s", i ? " " : "", BYTES_ARG(e->natives[i].name),
		              BYTES_ARG(bytes_first(e->natives[i].value, MAX_RECORD_TEXT)));
}

static void describe_losses(struct buffer *line, const struct event *e)
{
	struct text_list losses = event_list(e, FIELD_LOSSES);

	for (size_t i = 0; i < losses.count; i++)
		buffer_printf(line, "%s%.*s", i ? ", " : "lost: ", BYTES_ARG(losses.items[i]));
}

static void describe_inventory(struct buffer *line, const struct event *e)
{
	struct text_list ids = event_list(e, FIELD_VULNERABILITY_ID);

	if (e->action != ACTION_AGENT)
		return;
	add_field(line, "", e, FIELD_AGENT_CHANGE);
	add_field(line, ": ", e, FIELD_AGENT_FRAMEWORK);
	add_field(line, " ", e, FIELD_AGENT_VERSION);
	add_field(line, ", pid ", e, FIELD_PROCESS_PID);
	add_field(line, ", affected: ", e, FIELD_AGENT_AFFECTED);
	for (size_t i = 0; i < ids.count; i++)
		buffer_printf(line, ", %.*s", BYTES_ARG(ids.items[i]));
}

static void describe_heartbeat(struct buffer *line, const struct event *e)
{
	struct text_list counters = event_list(e, FIELD_HEARTBEAT_COUNTERS);

	for (size_t i = 0; i < counters.count; i++)
		buffer_printf(line, "%s%.*s", i ? ", " : "alive: ", BYTES_ARG(counters.items[i]));
}

/* The host comes first, since the end of a long line is cut off. */
static void name_host(struct buffer *line, struct bytes host)
{
	size_t prefix = host.len + 2;

	if (!host.len || !buffer_reserve(line, prefix))
		return;
	memmove(line->p + prefix, line->p, line->len);
	memcpy(line->p, host.p, host.len);
	line->p[host.len] = ':';
	line->p[host.len + 1] = ' ';
	line->len += prefix;
}

/* The most telling thing about an event. */
static void describe_event(struct buffer *line, const struct event *e)
{
	static void (*const choices[])(struct buffer *, const struct event *) = {
		describe_inventory, describe_request, describe_lookup, describe_hello,
		describe_flow,      describe_process, describe_record, describe_losses,
		describe_heartbeat, describe_origin,
	};

	for (size_t i = 0; i < COUNT_OF(choices) && !line->len; i++)
		choices[i](line, e);
}

/* Moves the line to the output, escaped, in what is left after `used` columns. */
static void move_line(struct text_encoder *t, size_t columns, size_t used)
{
	terminal_add_text(t->out, buffer_bytes(&t->line), columns > used ? columns - used : 0);
	t->out->failed |= t->line.failed;
	buffer_clear(&t->line);
}

static void end_line(struct text_encoder *t, size_t used)
{
	move_line(t, t->style.columns, used);
}

/*
 * A flow gets extra columns and may wrap, since shortening its middle would hide the destination.
 */
static size_t columns_for(const struct event *e, size_t columns)
{
	return e->action == ACTION_CONNECTION && columns < FLOW_COLUMNS ? FLOW_COLUMNS : columns;
}

static void begin_detail(struct text_encoder *t, const char *label)
{
	buffer_add_byte(t->out, '\n');
	terminal_paint(t->out, t->style, PAINT_DIM);
	buffer_printf(t->out, "  %-*s", LABEL_COLUMNS - 2, label);
	terminal_plain(t->out, t->style);
}

/* Writes the line under a label, unless it is empty. */
static bool wide_detail(struct text_encoder *t, const char *label, size_t columns)
{
	if (!t->line.len)
		return false;
	buffer_add(&t->shown, buffer_bytes(&t->line));
	begin_detail(t, label);
	move_line(t, columns, LABEL_COLUMNS);
	return true;
}

static bool detail(struct text_encoder *t, const char *label)
{
	return wide_detail(t, label, t->style.columns);
}

static void write_time(struct text_encoder *t, int64_t time)
{
	char text[TIMESTAMP_TEXT_SIZE];

	timestamp_format(time, text);
	terminal_paint(t->out, t->style, PAINT_DIM);
	if (time)
		buffer_printf(t->out, "%.10s %.12sZ", text, text + 11);
	else
		buffer_printf(t->out, "%-*s", TIME_COLUMNS, "(no time)");
	terminal_plain(t->out, t->style);
	buffer_add_text(t->out, "  ");
}

static void write_headline(struct text_encoder *t, const struct alert *alert)
{
	static const char *const labels[LEVEL_COUNT] = { "INFO", "LOW", "MEDIUM", "HIGH",
		                                         "CRITICAL" };
	const char *label = labels[alert->rule->level];

	write_time(t, alert->event->time);
	terminal_paint(t->out, t->style, terminal_level_paint(alert->rule->level));
	buffer_add_text(t->out, label);
	terminal_plain(t->out, t->style);
	buffer_printf(t->out, "%*s  ", LEVEL_COLUMNS - (int)strlen(label), "");
	buffer_add_text(&t->line, alert->rule->title);
	if (alert->count > 1)
		buffer_printf(&t->line, " (%ju times)", (uintmax_t)alert->count);
	terminal_paint(t->out, t->style, PAINT_BOLD);
	move_line(t, SIZE_MAX, 0); /* a title is worth a wrapped line */
	terminal_plain(t->out, t->style);
}

static void add_value(struct buffer *line, const struct alert_value *v)
{
	buffer_add(line, v->name);
	buffer_add_text(line, v->name.len ? ": " : "");
	buffer_add(line, v->value);
}

static bool is_shown(const struct text_encoder *t, const struct alert_value *v)
{
	return v->name.len && bytes_search(buffer_bytes(&t->shown), v->value) < t->shown.len;
}

/* A field whose value stands in a line above is only named. */
static void write_matches(struct text_encoder *t, const struct alert *alert)
{
	const char *label = "matched";
	size_t lines = 0;

	for (size_t i = 0; i < alert->match_count; i++)
		if (is_shown(t, &alert->matches[i]))
			buffer_printf(&t->line, "%s%.*s", t->line.len ? ", " : "",
			              BYTES_ARG(alert->matches[i].name));
	for (size_t i = 0; i <= alert->match_count; i++) {
		if (t->line.len) {
			begin_detail(t, label);
			end_line(t, LABEL_COLUMNS);
			label = "";
		}
		if (i < alert->match_count && !is_shown(t, &alert->matches[i]) &&
		    ++lines <= MAX_MATCHES)
			add_value(&t->line, &alert->matches[i]);
	}
	if (lines > MAX_MATCHES)
		buffer_printf(&t->line, "and %zu more", lines - MAX_MATCHES);
	detail(t, "");
}

static void write_correlation(struct text_encoder *t, const struct alert_correlation *c)
{
	buffer_printf(&t->line, "%s of %.15g in %.1f s", c->type ? c->type : "count", c->value,
	              (double)(c->last - c->first) / (double)SECOND);
	for (size_t i = 0; i < c->group_count; i++) {
		buffer_add_text(&t->line, i ? ", " : " for ");
		add_value(&t->line, &c->group[i]);
	}
	detail(t, "pattern");
	for (size_t i = 0; i < c->event_count && i < MAX_EVIDENCE; i++) {
		char time[TIMESTAMP_TEXT_SIZE];

		timestamp_format(c->events[i].time, time);
		begin_detail(t, i ? "" : "events");
		buffer_printf(t->out, "%.12s  ", time + 11);
		describe_event(&t->line, &c->events[i]);
		name_host(&t->line, encoder_relayed_host(&c->events[i]));
		move_line(t, columns_for(&c->events[i], t->style.columns),
		          LABEL_COLUMNS + strlen("00:00:00.000  "));
	}
	if (c->event_count > MAX_EVIDENCE)
		buffer_printf(&t->line, "and %zu more", c->event_count - MAX_EVIDENCE);
	detail(t, "");
}

static void write_code(struct text_encoder *t, const struct event *e)
{
	struct text_list frames = event_list(e, FIELD_CODE_FRAMES);

	describe_code(&t->line, e);
	detail(t, "code");
	for (size_t i = 0; i < frames.count && i < MAX_FRAMES; i++) {
		struct bytes frame = frames.items[i];
		size_t at = bytes_search(frame, BYTES("-packages/"));

		buffer_add(&t->line,
		           bytes_after(frame, at < frame.len ? at + strlen("-packages/") : 0));
		detail(t, "");
	}
}

static void write_alert(struct text_encoder *t, const struct alert *alert, const char *host)
{
	static const struct {
		const char *label;
		void (*describe)(struct buffer *line, const struct event *e);
	} details[] = {
		{ "request", describe_request }, { "dns", describe_lookup },
		{ "tls", describe_hello },       { "target", describe_target },
		{ "service", describe_service }, { "metadata", describe_metadata },
		{ "leak", describe_leak },       { "policy", describe_refusal },
	};

	buffer_clear(&t->shown);
	write_headline(t, alert);
	buffer_add_text(&t->line, host);
	detail(t, "host");
	describe_process(&t->line, alert->event);
	bool named = detail(t, "process");
	describe_owner(&t->line, alert->event);
	detail(t, named ? "" : "process");
	describe_flow(&t->line, alert->event);
	wide_detail(t, "flow", FLOW_COLUMNS);
	for (size_t i = 0; i < COUNT_OF(details); i++) {
		details[i].describe(&t->line, alert->event);
		detail(t, details[i].label);
	}
	write_code(t, alert->event);
	/* It is there to be copied, so it is never shortened. */
	add_field(&t->line, "", alert->event, FIELD_ALLOW_WITH);
	wide_detail(t, "to allow", FLOW_COLUMNS);
	write_matches(t, alert);
	if (alert->correlation)
		write_correlation(t, alert->correlation);
	if (!alert->correlation)
		describe_record(&t->line, alert->event);
	detail(t, "record");
	describe_origin(&t->line, alert->event);
	detail(t, "input");
	buffer_add_byte(t->out, '\n');
}

static void write_event(struct text_encoder *t, const struct event *e, const char *host)
{
	const char *action =
		e->action == ACTION_CONNECTION ? "connect" : event_action_name(e->action);

	write_time(t, e->time);
	buffer_printf(t->out, "%-*s  ", LEVEL_COLUMNS, action);
	describe_event(&t->line, e);
	add_field(&t->line, "  ", e, FIELD_ENFORCEMENT);
	if (host)
		buffer_printf(&t->line, "  on %s", host);
	if (add_field(&t->line, "  [", e, FIELD_PROCESS_NAME)) {
		add_field(&t->line, " ", e, FIELD_PROCESS_PID);
		add_field(&t->line, ", agent ", e, FIELD_AGENT_FRAMEWORK);
		buffer_add_byte(&t->line, ']');
	}
	/* On a narrow terminal, wrap the line rather than cut most of it. */
	move_line(
		t,
		columns_for(e, t->style.columns > EVENT_COLUMNS ? t->style.columns : EVENT_COLUMNS),
		TIME_COLUMNS + 2 + LEVEL_COLUMNS + 2);
}

static void text_encode(struct encoder *encoder, const struct output_record *record,
                        struct buffer *out)
{
	struct text_encoder *t = CONTAINER_OF(encoder, struct text_encoder, encoder);
	const char *host = record->show_host ? record->host : NULL;

	t->out = out;
	if (record->alert)
		write_alert(t, record->alert, host);
	else
		write_event(t, record->event, host);
}

static struct encoder *text_open(struct terminal_style style)
{
	struct text_encoder *t = malloc(sizeof(*t));

	if (!t)
		return NULL;
	*t = (struct text_encoder){ .encoder = { &text_encoder_ops }, .style = style };
	return &t->encoder;
}

static void text_close(struct encoder *encoder)
{
	struct text_encoder *t = CONTAINER_OF(encoder, struct text_encoder, encoder);

	buffer_free(&t->line);
	buffer_free(&t->shown);
	free(t);
}

const struct encoder_ops text_encoder_ops = { text_open, text_encode, text_close };
