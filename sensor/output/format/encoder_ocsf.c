
#include "output/format/encoder_ocsf.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "output/format/attack.h"
#include "output/format/encoder_ocsf_objects.h"

#define OCSF_VERSION "1.6.0"
#define ANALYTIC_RULE 1
#define ACTION_ID_DENIED 2
#define DISPOSITION_BLOCKED 2
#define STATUS_NEW 1

struct ocsf_class {
	int uid; /* the thousands are its category's */
	const char *name, *category;
};

static const struct ocsf_class base_event = { 0, "Base Event", "Uncategorized" };
static const struct ocsf_class process_activity = { 1007, "Process Activity", "System Activity" };
static const struct ocsf_class detection_finding = { 2004, "Detection Finding", "Findings" };
static const struct ocsf_class network_activity = { 4001, "Network Activity", "Network Activity" };
static const struct ocsf_class http_activity = { 4002, "HTTP Activity", "Network Activity" };
static const struct ocsf_class dns_activity = { 4003, "DNS Activity", "Network Activity" };

struct activity {
	const struct ocsf_class *class;
	int id;
	const char *name; /* NULL for the request's method */
};

static struct activity connection_activity(const struct event *e)
{
	struct bytes state = event_text(e, FIELD_CONNECTION_STATE);

	if (e->action == ACTION_TLS)
		return (struct activity){ &network_activity, 6, "Traffic" };
	if (bytes_equal(state, BYTES("refused")))
		return (struct activity){ &network_activity, 5, "Refuse" };
	if (bytes_equal(state, BYTES("unanswered")) || bytes_equal(state, BYTES("unroutable")))
		return (struct activity){ &network_activity, 4, "Fail" };
	return (struct activity){ &network_activity, 1, "Open" };
}

static struct activity request_activity(const struct event *e)
{
	static const char *const names[] = { "Unknown", "Connect", "Delete", "Get",   "Head",
		                             "Options", "Post",    "Put",    "Trace", "Patch" };
	int id = ocsf_method_id(e);

	if (!id && event_has(e, FIELD_HTTP_METHOD))
		return (struct activity){ &http_activity, OCSF_OTHER, NULL };
	return (struct activity){ &http_activity, id, names[id] };
}

static struct activity activity_of(const struct event *e)
{
	if ((e->action == ACTION_CONNECTION || e->action == ACTION_TLS) && ocsf_has_endpoint(e))
		return connection_activity(e);
	if (e->action == ACTION_HTTP && ocsf_has_request(e))
		return request_activity(e);
	if (e->action == ACTION_DNS && ocsf_has_endpoint(e))
		return event_text_is(e, FIELD_DNS_TYPE, "answer")
		               ? (struct activity){ &dns_activity, 2, "Response" }
		               : (struct activity){ &dns_activity, 1, "Query" };
	if (e->action == ACTION_PROCESS && ocsf_has_process(e))
		return (struct activity){ &process_activity, 1, "Launch" };
	return (struct activity){ &base_event, OCSF_OTHER, event_action_name(e->action) };
}

static void put_texts(struct ocsf_writer *w, const char *key, const char *const *texts,
                      size_t count)
{
	if (!count)
		return;
	ocsf_key(w, key);
	json_begin_array(w->json);
	for (size_t i = 0; i < count; i++)
		json_string(w->json, bytes_of(texts[i]));
	json_end_array(w->json);
}

static bool is_blocked(const struct alert *alert)
{
	return event_text_is(alert->event, FIELD_ENFORCEMENT, "blocked");
}

static void put_metadata(struct ocsf_writer *w, const struct output_record *record)
{
	ocsf_begin(w, "metadata");
	ocsf_text(w, "version", OCSF_VERSION);
	ocsf_key(w, "uid");
	json_string(w->json, record->id);
	ocsf_begin(w, "product");
	ocsf_text(w, "name", "Strayflow");
	ocsf_text(w, "vendor_name", "Strayflow");
	ocsf_text(w, "version", STRAYFLOW_VERSION);
	json_end_object(w->json);
	/* The first adds `device` and `actor` to every class; the second, what was done about it.
	 */
	put_texts(w, "profiles", (const char *[]){ "host", "security_control" },
	          record->alert && is_blocked(record->alert) ? 2 : 1);
	if (record->alert)
		put_texts(w, "labels", record->alert->rule->tags, record->alert->rule->tag_count);
	json_end_object(w->json);
}

static void put_common(struct ocsf_writer *w, const struct output_record *record, struct activity a)
{
	static const char *const severities[LEVEL_COUNT] = { "Informational", "Low", "Medium",
		                                             "High", "Critical" };
	enum level level = record->alert ? record->alert->rule->level : LEVEL_INFORMATIONAL;

	ocsf_time(w, "time", record->event->time);
	ocsf_number(w, "category_uid", a.class->uid / 1000);
	ocsf_text(w, "category_name", a.class->category);
	ocsf_number(w, "class_uid", a.class->uid);
	ocsf_text(w, "class_name", a.class->name);
	ocsf_number(w, "activity_id", a.id);
	/* For the activity "other", OCSF wants the name that the source uses. */
	ocsf_key(w, "activity_name");
	json_string(w->json, a.name ? bytes_of(a.name) : event_text(w->event, FIELD_HTTP_METHOD));
	ocsf_number(w, "type_uid", a.class->uid * 100 + a.id);
	ocsf_number(w, "severity_id", 1 + (int)level);
	ocsf_text(w, "severity", severities[level]);
	put_metadata(w, record);
	bool named = record->host && *record->host;
	if (!named && a.class != &process_activity)
		return;
	ocsf_begin(w, "device");
	ocsf_text(w, named ? "hostname" : "name", named ? record->host : "unknown");
	ocsf_number(w, "type_id", OCSF_UNKNOWN);
	json_end_object(w->json);
}

static void put_attack_part(struct ocsf_writer *w, const char *key, const char *id,
                            const char *name)
{
	ocsf_begin(w, key);
	ocsf_text(w, "uid", id);
	ocsf_text(w, "name", name);
	json_end_object(w->json);
}

static void put_attack(struct ocsf_writer *w, const struct attack_tag *tag)
{
	char technique[ATTACK_TECHNIQUE_LENGTH + 1] = "";

	memcpy(technique, tag->id, ATTACK_TECHNIQUE_LENGTH);
	json_begin_object(w->json);
	if (tag->kind == ATTACK_TACTIC)
		put_attack_part(w, "tactic", tag->id, tag->name);
	else
		put_attack_part(w, "technique", technique, NULL);
	if (tag->kind == ATTACK_SUBTECHNIQUE)
		put_attack_part(w, "sub_technique", tag->id, NULL);
	json_end_object(w->json);
}

/* One entry a tag: a rule does not say which technique serves which tactic. */
static void put_attacks(struct ocsf_writer *w, const struct alert_rule *rule)
{
	bool any = false;

	for (size_t i = 0; i < rule->tag_count; i++) {
		struct attack_tag tag;

		if (!attack_parse(rule->tags[i], &tag) || tag.kind == ATTACK_GROUP ||
		    tag.kind == ATTACK_SOFTWARE)
			continue;
		if (!any) {
			ocsf_key(w, "attacks");
			json_begin_array(w->json);
		}
		any = true;
		put_attack(w, &tag);
	}
	if (any)
		json_end_array(w->json);
}

static void put_finding_info(struct ocsf_writer *w, const struct output_record *record)
{
	const struct alert_rule *rule = record->alert->rule;
	const struct alert_correlation *c = record->alert->correlation;
	struct bytes description = bytes_trim(bytes_of(rule->description));

	ocsf_begin(w, "finding_info");
	ocsf_key(w, "uid");
	json_string(w->json, record->id);
	ocsf_text(w, "title", rule->title);
	if (description.len) {
		ocsf_key(w, "desc");
		json_string(w->json, description);
	}
	ocsf_begin(w, "analytic");
	ocsf_number(w, "type_id", ANALYTIC_RULE);
	ocsf_text(w, "type", "Rule");
	ocsf_text(w, "name", rule->title);
	ocsf_text(w, "uid", rule->id);
	json_end_object(w->json);
	put_attacks(w, rule);
	if (c) {
		ocsf_time(w, "first_seen_time", c->first);
		ocsf_time(w, "last_seen_time", c->last);
	}
	json_end_object(w->json);
}

static void put_evidence(struct json_writer *json, const struct event *e)
{
	struct ocsf_writer w = { .json = json, .event = e };

	json_begin_object(json);
	ocsf_process(&w);
	ocsf_container(&w);
	ocsf_flow(&w);
	ocsf_http(&w);
	ocsf_query(&w);
	ocsf_begin(&w, "data");
	ocsf_time(&w, "time", e->time);
	ocsf_rest(&w);
	json_end_object(json);
	json_end_object(json);
}

static void put_values(struct ocsf_writer *w, const char *key, const struct alert_value *values,
                       size_t count)
{
	if (!count)
		return;
	ocsf_key(w, key);
	encoder_json_values(w->json, values, count);
}

static void put_correlation(struct ocsf_writer *w, const struct alert_correlation *c)
{
	char number[32];

	ocsf_text(w, "correlation_type", c->type);
	put_values(w, "correlation_group", c->group, c->group_count);
	if (!isfinite(c->value))
		return;
	snprintf(number, sizeof(number), "%.15g", c->value);
	ocsf_key(w, "correlation_value");
	json_raw(w->json, bytes_of(number));
}

static void put_finding(struct ocsf_writer *w, const struct output_record *record)
{
	const struct alert *alert = record->alert;
	const struct alert_correlation *c = alert->correlation;

	put_common(w, record, (struct activity){ &detection_finding, 1, "Create" });
	ocsf_text(w, "message", alert->rule->title);
	ocsf_key(w, "is_alert");
	json_bool(w->json, true);
	if (is_blocked(alert)) {
		ocsf_number(w, "action_id", ACTION_ID_DENIED);
		ocsf_number(w, "disposition_id", DISPOSITION_BLOCKED);
	}
	ocsf_number(w, "status_id", STATUS_NEW);
	ocsf_text(w, "status", "New");
	ocsf_number(w, "count", (int64_t)alert->count);
	put_finding_info(w, record);
	ocsf_key(w, "evidences");
	json_begin_array(w->json);
	put_evidence(w->json, record->event);
	for (size_t i = 0; c && i < c->event_count; i++)
		put_evidence(w->json, &c->events[i]);
	json_end_array(w->json);

	ocsf_begin(w, "unmapped");
	ocsf_text(w, "rule_author", alert->rule->author);
	put_texts(w, "rule_references", alert->rule->references, alert->rule->reference_count);
	put_values(w, "matches", alert->matches, alert->match_count);
	if (c)
		put_correlation(w, c);
	json_end_object(w->json);
}

static void put_event(struct ocsf_writer *w, const struct output_record *record)
{
	struct activity a = activity_of(record->event);

	put_common(w, record, a);
	if (a.class == &process_activity) {
		ocsf_process(w);
		ocsf_launcher(w);
	} else {
		ocsf_actor(w);
	}
	if (a.class != &process_activity && a.class != &base_event)
		ocsf_flow(w);
	if (a.class == &http_activity)
		ocsf_http(w);
	if (a.class == &dns_activity) {
		ocsf_query(w);
		ocsf_answers(w);
	}
	ocsf_begin(w, "unmapped");
	ocsf_rest(w);
	json_end_object(w->json);
}

static void ocsf_encode(struct encoder *encoder, const struct output_record *record,
                        struct buffer *out)
{
	struct json_writer json = { .out = out };
	struct ocsf_writer w = { .json = &json, .event = record->event };

	(void)encoder;
	json_begin_object(&json);
	if (record->alert)
		put_finding(&w, record);
	else
		put_event(&w, record);
	json_end_object(&json);
}

static struct encoder *ocsf_open(struct terminal_style style)
{
	struct encoder *encoder = malloc(sizeof(*encoder));

	(void)style;
	if (encoder)
		encoder->ops = &ocsf_encoder_ops;
	return encoder;
}

static void ocsf_close(struct encoder *encoder)
{
	free(encoder);
}

const struct encoder_ops ocsf_encoder_ops = { ocsf_open, ocsf_encode, ocsf_close };
