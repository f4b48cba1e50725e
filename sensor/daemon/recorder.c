#include "daemon/recorder.h"

#include <stdlib.h>

#include "enrich/enricher.h"
#include "enrich/inventory.h"
#include "source/capture/record.h"

struct recorder {
	struct pipeline *pipeline;
	struct record *record;
	struct event question;
};

/* A replay lacks the ancestors, the imports and perhaps the declarations that make an agent. */
static void identify(void *context, struct process *process, struct process_facts *facts)
{
	struct recorder *r = context;
	struct event *e = &r->question;

	event_begin(e, ACTION_PROCESS, 0, (struct origin){ 0 });
	e->process = process;
	if (!enricher_identify(pipeline_enricher(r->pipeline), e))
		return;
	facts->framework = event_text(e, FIELD_AGENT_FRAMEWORK);
	facts->evidence = event_text(e, FIELD_AGENT_EVIDENCE);
	facts->agent_id = event_text(e, FIELD_AGENT_ID);
	facts->agent_command_line = event_text(e, FIELD_AGENT_COMMAND_LINE);

	const struct inventory_agent *agent = inventory_note(pipeline_inventory(r->pipeline), e);
	if (agent)
		facts->agent_packages = buffer_bytes(&agent->packages);
}

int recorder_open(struct recorder **out, const struct sensor_settings *settings,
                  struct pipeline *pipeline, struct counters *counters, struct error *error)
{
	if (!settings->record)
		return 0;
	struct recorder *r = calloc(1, sizeof(*r));
	if (!r)
		return error_no_memory(error);
	r->pipeline = pipeline;

	const struct record_options options = { .path = settings->record,
		                                .max_bytes = settings->record_bytes,
		                                .identify = identify,
		                                .context = r,
		                                .counters = counters };
	int err = record_open(&r->record, &options, error);
	if (err) {
		recorder_close(r);
		return err;
	}
	*out = r;
	return 0;
}

void recorder_close(struct recorder *r)
{
	if (!r)
		return;
	record_close(r->record);
	event_free(&r->question);
	free(r);
}

void recorder_take(void *context, const struct packet *packet, uint32_t *named_in)
{
	struct recorder *r = context;

	record_packet(r->record, packet, named_in);
}
