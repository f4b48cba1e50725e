#include "daemon/sources/inventory_source.h"

#include <stdlib.h>

#include "base/json_write.h"
#include "daemon/framework_list.h"
#include "enrich/enricher.h"
#include "enrich/inventory.h"
#include "output/sink/output.h"
#include "source/process/duty_cycle.h"
#include "source/process/proc.h"
#include "source/process/processes.h"
#include "source/process/procfs.h"

#define SWEEP_EVERY SECOND
#define READS_ONE_IN 20
#define MAX_READ_MEMBERS 8 /* of an agent's oldest processes */
#define GUID_LENGTH (PROCESS_GUID_SIZE - 1)

/* An agent is first seen at its first import, so it is read again when the others have followed. */
static const int64_t read_after[] = { 0, 3 * SECOND, 30 * SECOND };

static const struct counter_def failures_def = {
	"inventory_reads_failed", COUNTER_TOTAL, "failures to read the packages of a running agent"
};

struct inventory_source {
	struct sensor *sensor;
	struct inventory *inventory;
	struct counter *failures;
	struct duty_cycle reads;
	int64_t swept_at; /* by the monotonic clock, as are the agents' times */
	struct procfs_reader reader;
	struct event question, notice;
	struct json_writer json;
};

static struct bytes state_of(struct inventory_source *s, const struct inventory_agent *a)
{
	unsigned mode = policy_settings(pipeline_policy(s->sensor->pipeline))->mode;

	if (mode == ENFORCE_OFF)
		return BYTES("watched");
	if (quarantine_holds(pipeline_quarantine(s->sensor->pipeline), buffer_bytes(&a->id)))
		return BYTES("quarantined");
	return mode == ENFORCE_BLOCK ? BYTES("enforced") : BYTES("audited");
}

static void write_event(struct inventory_source *s, const struct inventory_agent *a,
                        const char *change)
{
	const struct config *config = s->sensor->config;
	struct event *e = &s->notice;

	if (!config->sensor.inventory && !config->detection.events)
		return;
	event_begin(e, ACTION_AGENT, timestamp_now(), (struct origin){ 0 });
	event_set_process(e, a->process,
	                  proc_backend(s->sensor->proc) == PROC_EBPF ? ATTRIBUTION_EBPF
	                                                             : ATTRIBUTION_PROCFS);
	event_set_text(e, FIELD_AGENT_ID, buffer_bytes(&a->id));
	event_set_text(e, FIELD_AGENT_FRAMEWORK, buffer_bytes(&a->framework));
	event_set_text(e, FIELD_AGENT_EVIDENCE, buffer_bytes(&a->evidence));
	event_set_text(e, FIELD_AGENT_CHANGE, bytes_of(change));
	event_set_text(e, FIELD_AGENT_STATE, state_of(s, a));
	exposure_describe(&a->exposure, e);
	output_event(pipeline_output(s->sensor->pipeline), e);
}

/* False if reading has used up its share of the time. */
static bool read_packages(struct inventory_source *s, struct inventory_agent *a,
                          const struct process *p)
{
	int64_t began = timestamp_monotonic();

	if (!duty_cycle_allows(&s->reads, began))
		return false;
	int err = framework_list_packages(pipeline_knowledge(s->sensor->pipeline),
	                                  buffer_bytes(&a->framework), p, &a->packages);
	duty_cycle_charge(&s->reads, began, timestamp_monotonic());
	counter_add(s->failures, err && err != -ENOENT && err != -ESRCH);
	return true;
}

static void begin_agent(void *source, struct inventory_agent *a)
{
	a->ended = false;
	a->first_seen = timestamp_monotonic();
	a->readings = read_packages(source, a, a->process);
	inventory_judge(((struct inventory_source *)source)->inventory, a);
	write_event(source, a, "started");
}

static bool is_due(const struct inventory_source *s, const struct inventory_agent *a)
{
	return a->readings < COUNT_OF(read_after) &&
	       s->swept_at - a->first_seen >= read_after[a->readings];
}

/* procfs tells of no exit. */
static bool is_running(struct inventory_source *s, const struct process_entry *p)
{
	struct procfs_stat stat;

	return proc_backend(s->sensor->proc) == PROC_EBPF ||
	       (procfs_read_stat(&s->reader, p->process->facts.pid, &stat) &&
	        stat.start == p->key.start);
}

static void count_member(struct inventory_source *s, const struct process_entry *entry)
{
	struct process *p = entry->process;

	event_begin(&s->question, ACTION_PROCESS, 0, (struct origin){ 0 });
	s->question.process = p;
	if (!p->facts.pid ||
	    !enricher_identify(pipeline_enricher(s->sensor->pipeline), &s->question) ||
	    !is_running(s, entry))
		return;
	struct inventory_agent *a = inventory_note(s->inventory, &s->question);
	if (!a)
		return;
	/* A declared agent keeps its id when its service starts again. */
	if (a->ended) {
		process_release(a->process);
		a->process = process_hold(p);
		buffer_clear(&a->packages);
		begin_agent(s, a);
	}
	size_t known = a->packages.len;
	bool is_first = strcmp(p->guid, a->process->guid) == 0;

	if (is_due(s, a) && (is_first || (p->facts.framework.len &&
	                                  a->members.len < MAX_READ_MEMBERS * GUID_LENGTH)))
		a->put_off |= !read_packages(s, a, p);
	buffer_add(&a->members, bytes_make(p->guid, GUID_LENGTH));
	if (a->packages.len != known) {
		inventory_judge(s->inventory, a);
		write_event(s, a, "loaded");
	}
}

static void forget_members(void *source, struct inventory_agent *a)
{
	(void)source;
	buffer_clear(&a->members);
	a->put_off = false;
}

static void settle(void *source, struct inventory_agent *a)
{
	a->readings += is_due(source, a) && !a->put_off;
	if (a->members.len || a->ended)
		return;
	/* It stays in the inventory, since its last packets may still be waiting. */
	a->ended = true;
	write_event(source, a, "ended");
}

static void sweep(struct inventory_source *s)
{
	s->swept_at = timestamp_monotonic();
	inventory_each(s->inventory, forget_members, s);
	for (struct table_node *n = proc_processes(s->sensor->proc)->live.oldest; n; n = n->newer)
		count_member(s, CONTAINER_OF(n, struct process_entry, node));
	inventory_each(s->inventory, settle, s);
}

static void put_text(struct json_writer *w, const char *key, struct bytes text)
{
	json_key(w, bytes_of(key));
	json_string(w, text);
}

static void put_places(struct json_writer *w, const char *key, struct bytes places)
{
	json_key(w, bytes_of(key));
	json_begin_array(w);
	while (places.len)
		json_string(w, bytes_split(&places, 0));
	json_end_array(w);
}

static void put_agent(void *source, struct inventory_agent *a)
{
	struct json_writer *w = &((struct inventory_source *)source)->json;

	if (a->ended)
		return;
	json_begin_object(w);
	put_text(w, "id", buffer_bytes(&a->id));
	put_text(w, "framework", buffer_bytes(&a->framework));
	put_text(w, "evidence", buffer_bytes(&a->evidence));
	put_text(w, "state", state_of(source, a));
	put_text(w, "packages", buffer_bytes(&a->packages));
	put_places(w, "services", buffer_bytes(&a->services));
	put_places(w, "destinations", buffer_bytes(&a->destinations));
	json_key(w, BYTES("processes"));
	json_begin_array(w);
	for (size_t at = 0; at < a->members.len; at += GUID_LENGTH)
		json_string(w, bytes_make(a->members.p + at, GUID_LENGTH));
	json_end_array(w);
	json_end_object(w);
}

void inventory_source_answer(struct inventory_source *s, struct buffer *answer)
{
	if (!s) {
		buffer_add_text(answer, "[]");
		return;
	}
	sweep(s);
	s->json = (struct json_writer){ .out = answer };
	json_begin_array(&s->json);
	inventory_each(s->inventory, put_agent, s);
	json_end_array(&s->json);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	if (!sensor->proc)
		return 0;
	struct inventory_source *s = *out = sensor->inventory = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	s->sensor = sensor;
	s->inventory = pipeline_inventory(sensor->pipeline);
	s->reads.one_in = READS_ONE_IN;
	s->failures = counters_register(sensor->counters, &failures_def, 1);
	inventory_watch(s->inventory, begin_agent, s);
	return s->failures ? 0 : error_no_memory(error);
}

static void close_source(void *source)
{
	struct inventory_source *s = source;

	inventory_watch(s->inventory, NULL, NULL);
	s->sensor->inventory = NULL;
	procfs_reader_free(&s->reader);
	event_free(&s->question);
	event_free(&s->notice);
	free(s);
}

static void wake(void *source)
{
	struct inventory_source *s = source;

	if (timestamp_monotonic() - s->swept_at >= SWEEP_EVERY)
		sweep(s);
}

static int64_t next_time(void *source)
{
	(void)source;
	return SOURCE_IDLE;
}

const struct source_type inventory_source = {
	.open = open_source,
	.close = close_source,
	.ops = { next_time, .wake = wake },
};
