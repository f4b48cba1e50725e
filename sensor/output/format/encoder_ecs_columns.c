#include "output/format/encoder_ecs_columns.h"

#include <math.h>
#include <stdio.h>

#include "base/timestamp.h"

#define ECS_VERSION "9.4.0"

static void put_text(struct document *d, const char *text)
{
	if (text && *text)
		json_string(&d->json, bytes_of(text));
}

static void put_texts(struct document *d, const char *const *texts, size_t count)
{
	if (!count)
		return;
	json_begin_array(&d->json);
	for (size_t i = 0; i < count; i++)
		put_text(d, texts[i]);
	json_end_array(&d->json);
}

static void put_time(struct document *d, int64_t time)
{
	char text[TIMESTAMP_TEXT_SIZE];

	json_string(&d->json, timestamp_format(time, text));
}

enum event_column {
	FORMAT,
	NATIVES,
	TIME,
	TIME_MISSING,
	KIND,
	ID,
	ACTION,
	CATEGORY,
	TYPE,
	HOST,
	INPUT,
	RECORD
};

static void write_event(struct document *d, int column)
{
	static const struct {
		const char *category, *type;
	} classes[ACTION_COUNT] = {
		[ACTION_CONNECTION] = { "network", "connection" },
		[ACTION_HTTP] = { "network", "protocol" },
		[ACTION_DNS] = { "network", "protocol" },
		[ACTION_TLS] = { "network", "protocol" },
		[ACTION_PROCESS] = { "process", "start" },
		[ACTION_AGENT] = { "package", "info" },
	};
	const struct event *e = d->event;
	const char *category = classes[e->action].category, *type = classes[e->action].type;
	bool alert = d->scope & IN_ALERT;

	switch ((enum event_column)column) {
	case TIME: /* ECS requires a time; the clock would differ from run to run */
		put_time(d, e->time);
		break;
	case TIME_MISSING:
		if (!e->time)
			json_bool(&d->json, true);
		break;
	case KIND:
		put_text(d, alert ? "alert" : "event");
		break;
	case ID:
		if (d->record->id.len)
			json_string(&d->json, d->record->id);
		break;
	case ACTION:
		put_text(d, event_action_name(e->action));
		break;
	case CATEGORY:
		put_texts(d, (const char *[]){ alert ? "intrusion_detection" : NULL, category },
		          alert || category ? 2 : 0);
		break;
	case TYPE:
		put_texts(d, (const char *[]){ alert || !type ? "info" : type }, 1);
		break;
	case FORMAT:
		put_text(d, e->format);
		break;
	case NATIVES:
		encoder_json_natives(&d->json, e);
		break;
	case HOST:
		if (d->scope != IN_EVIDENCE)
			put_text(d, d->record->host);
		else if (encoder_relayed_host(e).len)
			json_string(&d->json, encoder_relayed_host(e));
		break;
	case INPUT:
		put_text(d, e->origin.path);
		break;
	case RECORD:
		if (e->origin.record)
			json_number(&d->json, (int64_t)e->origin.record);
		break;
	}
}

enum alert_column {
	TITLE,
	RULE_ID,
	AUTHOR,
	DESCRIPTION,
	REFERENCES,
	TAGS,
	LEVEL,
	SEVERITY,
	RISK,
	COUNT,
	MATCHES
};

static void write_alert(struct document *d, int column)
{
	/* Elastic knows four severities, and would take any other for medium. */
	static const int severities[LEVEL_COUNT] = { 21, 21, 47, 73, 99 };
	static const int risks[LEVEL_COUNT] = { 1, 21, 47, 73, 99 };
	const struct alert *alert = d->record->alert;
	const struct alert_rule *rule = alert->rule;

	switch ((enum alert_column)column) {
	case TITLE:
		put_text(d, rule->title);
		break;
	case RULE_ID:
		put_text(d, rule->id);
		break;
	case AUTHOR:
		put_text(d, rule->author);
		break;
	case DESCRIPTION:
		if (rule->description && *rule->description)
			json_string(&d->json, bytes_trim(bytes_of(rule->description)));
		break;
	case REFERENCES:
		put_texts(d, rule->references, rule->reference_count);
		break;
	case TAGS:
		put_texts(d, rule->tags, rule->tag_count);
		break;
	case LEVEL:
		put_text(d, level_name(rule->level));
		break;
	case SEVERITY:
		json_number(&d->json, severities[rule->level]);
		break;
	case RISK:
		json_number(&d->json, risks[rule->level]);
		break;
	case COUNT:
		json_number(&d->json, (int64_t)alert->count);
		break;
	case MATCHES:
		encoder_json_values(&d->json, alert->matches, alert->match_count);
		break;
	}
}

static void put_evidence(struct document *d, const struct alert_correlation *c)
{
	struct document inner = *d;

	if (!c->event_count)
		return;
	inner.scope = IN_EVIDENCE;
	json_begin_array(&inner.json);
	for (size_t i = 0; i < c->event_count; i++) {
		inner.event = &c->events[i];
		json_begin_object(&inner.json);
		d->write_members(&inner, d->root);
		json_end_object(&inner.json);
	}
	json_end_array(&inner.json);
	d->json = inner.json;
}

enum correlation_column {
	CORRELATION_TYPE,
	GROUP,
	VALUE,
	FIRST,
	LAST,
	EVIDENCE
};

static void write_correlation(struct document *d, int column)
{
	const struct alert_correlation *c = d->record->alert->correlation;
	char number[32];

	switch ((enum correlation_column)column) {
	case CORRELATION_TYPE:
		put_text(d, c->type);
		break;
	case GROUP:
		encoder_json_values(&d->json, c->group, c->group_count);
		break;
	case VALUE:
		snprintf(number, sizeof(number), "%.15g", c->value);
		if (isfinite(c->value))
			json_raw(&d->json, bytes_of(number));
		break;
	case FIRST:
		put_time(d, c->first);
		break;
	case LAST:
		put_time(d, c->last);
		break;
	case EVIDENCE:
		put_evidence(d, c);
		break;
	}
}

/* Beside the values of enum attack_kind, which ask for ids. */
#define TACTIC_NAMES (-1)

/* Empty if the tag has nothing for that column. */
static struct bytes attack_value(const struct attack_tag *tag, int column)
{
	if (column == TACTIC_NAMES)
		return bytes_of(tag->name);
	if (column == ATTACK_TECHNIQUE && tag->kind == ATTACK_SUBTECHNIQUE)
		return bytes_make(tag->id, ATTACK_TECHNIQUE_LENGTH);
	return bytes_of((int)tag->kind == column ? tag->id : NULL);
}

static void write_attack(struct document *d, int column)
{
	bool any = false;

	for (size_t i = 0; i < d->attack_count; i++) {
		struct bytes value = attack_value(&d->attack[i], column);
		bool wanted = value.len;

		for (size_t j = 0; wanted && j < i; j++)
			wanted = !bytes_equal(value, attack_value(&d->attack[j], column));
		if (!wanted)
			continue;
		if (!any)
			json_begin_array(&d->json);
		any = true;
		json_string(&d->json, value);
	}
	if (any)
		json_end_array(&d->json);
}

const struct column ecs_columns[] = {
	{ "@timestamp", IN_ALL, write_event, TIME, NULL },
	{ "message", IN_ALERT, write_alert, TITLE, NULL },
	{ "event.kind", IN_RECORD, write_event, KIND, NULL },
	{ "event.id", IN_RECORD, write_event, ID, NULL },
	{ "event.action", IN_ALL, write_event, ACTION, NULL },
	{ "event.category", IN_RECORD, write_event, CATEGORY, NULL },
	{ "event.type", IN_RECORD, write_event, TYPE, NULL },
	{ "event.severity", IN_ALERT, write_alert, SEVERITY, NULL },
	{ "event.risk_score", IN_ALERT, write_alert, RISK, NULL },
	{ "event.module", IN_RECORD, .constant = "\"strayflow\"" },
	{ "event.dataset", IN_ALERT, .constant = "\"strayflow.alert\"" },
	{ "event.dataset", IN_EVENT, .constant = "\"strayflow.event\"" },
	{ "rule.name", IN_ALERT, write_alert, TITLE, NULL },
	{ "rule.id", IN_ALERT, write_alert, RULE_ID, NULL },
	{ "rule.author", IN_ALERT, write_alert, AUTHOR, NULL },
	{ "rule.description", IN_ALERT, write_alert, DESCRIPTION, NULL },
	{ "rule.reference", IN_ALERT, write_alert, REFERENCES, NULL },
	{ "tags", IN_ALERT, write_alert, TAGS, NULL },
	{ "threat.framework", IN_ATTACK, .constant = "\"MITRE ATT&CK\"" },
	{ "threat.tactic.id", IN_ATTACK, write_attack, ATTACK_TACTIC, NULL },
	{ "threat.tactic.name", IN_ATTACK, write_attack, TACTIC_NAMES, NULL },
	{ "threat.technique.id", IN_ATTACK, write_attack, ATTACK_TECHNIQUE, NULL },
	{ "threat.technique.subtechnique.id", IN_ATTACK, write_attack, ATTACK_SUBTECHNIQUE, NULL },
	{ "threat.group.id", IN_ATTACK, write_attack, ATTACK_GROUP, NULL },
	{ "threat.software.id", IN_ATTACK, write_attack, ATTACK_SOFTWARE, NULL },
	{ "ecs.version", IN_RECORD, .constant = "\"" ECS_VERSION "\"" },
	{ "host.name", IN_ALL, write_event, HOST, NULL },
	{ "log.file.path", IN_ALL, write_event, INPUT, NULL },
	{ "strayflow.level", IN_ALERT, write_alert, LEVEL, NULL },
	{ "strayflow.count", IN_ALERT, write_alert, COUNT, NULL },
	{ "strayflow.record", IN_ALL, write_event, RECORD, NULL },
	{ "strayflow.format", IN_ALL, write_event, FORMAT, NULL },
	{ "strayflow.fields", IN_ALL, write_event, NATIVES, NULL },
	{ "strayflow.time_missing", IN_ALL, write_event, TIME_MISSING, NULL },
	{ "strayflow.matches", IN_ALERT, write_alert, MATCHES, NULL },
	{ "strayflow.correlation.type", IN_CORRELATION, write_correlation, CORRELATION_TYPE, NULL },
	{ "strayflow.correlation.group", IN_CORRELATION, write_correlation, GROUP, NULL },
	{ "strayflow.correlation.value", IN_CORRELATION, write_correlation, VALUE, NULL },
	{ "strayflow.correlation.first", IN_CORRELATION, write_correlation, FIRST, NULL },
	{ "strayflow.correlation.last", IN_CORRELATION, write_correlation, LAST, NULL },
	{ "strayflow.correlation.events", IN_CORRELATION, write_correlation, EVIDENCE, NULL },
};

const size_t ecs_column_count = COUNT_OF(ecs_columns);
