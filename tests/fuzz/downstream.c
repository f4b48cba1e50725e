#include "downstream.h"

#include "base/json.h"
#include "base/timestamp.h"
#include "config/config.h"
#include "detect/detector.h"
#include "detect/rules.h"
#include "engine/stages.h"
#include "output/format/encoder_table.h"
#include "output/format/record_id.h"

static const struct {
	const char *name;
	bool json, lines;
} formats[] = { { "ecs", true, false },
	        { "ocsf", true, false },
	        { "cef", false, false },
	        { "text", false, true } };

/* All that is dear to open is kept from one input to the next. */
static struct {
	struct config config;
	struct counters *counters;
	struct rulebase *rules;
	struct knowledge *knowledge;
	struct detector *detector;
	struct redactor *redactor;
	struct record_ids *ids;
	struct encoder *encoders[COUNT_OF(formats)];
	struct buffer encoded;
	struct json_parser json;
	struct stages *stages;
	const char *protocol;
	size_t events;
} all;

void downstream_encode(const struct output_record *record)
{
	downstream_counters();
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		const struct json_node *root;

		buffer_clear(&all.encoded);
		all.encoders[i]->ops->encode(all.encoders[i], record, &all.encoded);
		struct bytes encoded = buffer_bytes(&all.encoded);
		FUZZ_CHECK(encoded.len && fuzz_is_text(encoded, formats[i].lines));
		if (formats[i].json)
			FUZZ_CHECK(json_parse(&all.json, encoded, &root) == 0 &&
			           all.json.length == encoded.len);
	}
}

static void take_alert(void *context, const struct alert *alert)
{
	struct output_record record = { .event = alert->event, .alert = alert };

	(void)context;
	record.id = record_id(all.ids, &record);
	record.alert = redact_alert(all.redactor, alert);
	FUZZ_CHECK(record.alert && record.id.len);
	record.event = record.alert->event;
	downstream_encode(&record);
}

static void take_enriched(void *context, struct event *e)
{
	struct output_record record = { .event = e, .id = BYTES("id") };

	(void)context;
	if (e->stage != STAGE_REQUEST) {
		event_add_community_id(e);
		record.event = redact_event(all.redactor, e);
		FUZZ_CHECK(record.event);
		downstream_encode(&record);
	}
	detector_event(all.detector, e);
}

static void take_event(void *context, struct event *e)
{
	struct event_sink next = stages_sink(all.stages);

	(void)context;
	FUZZ_CHECK(e->time >= 0 && e->time <= TIMESTAMP_MAX);
	all.events += !all.protocol ||
	              (e->action != ACTION_CONNECTION &&
	               bytes_equal(event_text(e, FIELD_NETWORK_PROTOCOL), bytes_of(all.protocol)));
	next.emit(next.context, e);
}

static void open_all(void)
{
	const struct rulebase_options options = { .shipped = "rules" };
	const struct encoder_ops *ops;
	struct error error;

	config_init(&all.config, false);
	FUZZ_CHECK(!counters_open(&all.counters));
	FUZZ_CHECK(!rulebase_open(&all.rules, &options, &error));
	FUZZ_CHECK(!rules_load_knowledge(&all.knowledge, all.rules, &all.config.detection.rules,
	                                 &error));
	FUZZ_CHECK(!detector_open(&all.detector, all.rules, &all.config.detection.rules.routing,
	                          all.counters, (struct alert_sink){ take_alert, NULL }));
	FUZZ_CHECK(!redact_open(&all.redactor, (struct hash_key){ 1, 2 }));
	FUZZ_CHECK(!record_ids_open(&all.ids, all.redactor));
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		FUZZ_CHECK(!encoder_find(&ops, formats[i].name, &error));
		all.encoders[i] = ops->open(terminal_style_of(-1));
		FUZZ_CHECK(all.encoders[i]);
	}
}

struct counters *downstream_counters(void)
{
	if (!all.counters)
		open_all();
	return all.counters;
}

struct event_sink downstream_sink(void)
{
	return (struct event_sink){ take_event, NULL };
}

void downstream_begin(const char *protocol)
{
	struct counters *counters = downstream_counters();

	all.protocol = protocol;
	all.events = 0;
	FUZZ_CHECK(!stages_open(&all.stages, &(struct stage_settings){ .knowledge = all.knowledge },
	                        counters, (struct event_sink){ take_enriched, NULL }));
}

size_t downstream_end(void)
{
	stages_flush(all.stages);
	detector_finish(all.detector);
	stages_close(all.stages);
	return all.events;
}
