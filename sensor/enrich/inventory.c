#include "enrich/inventory.h"

#include <stdlib.h>

#include "base/oom.h"

#define MAX_PLACE 300

enum {
	EVICTED,
	PLACES_DROPPED
};

static const struct counter_def counter_defs[] = {
	[EVICTED] = { "inventory_agents_evicted", COUNTER_LOSS,
	              "agents that left the full inventory" },
	[PLACES_DROPPED] = { "inventory_places_dropped", COUNTER_TOTAL,
	                     "connections to places that an agent's full inventory does not list" },
};

struct inventory {
	struct table agents;
	const struct knowledge *knowledge;
	struct counter *counters;
	inventory_fn *found;
	void *context;
	struct buffer place;
};

static struct inventory_agent *agent_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct inventory_agent, node);
}

static void free_agent(struct table_node *node)
{
	struct inventory_agent *a = agent_of(node);
	struct buffer *buffers[] = { &a->id,       &a->framework,    &a->evidence, &a->packages,
		                     &a->services, &a->destinations, &a->members };

	for (size_t i = 0; i < COUNT_OF(buffers); i++)
		buffer_free(buffers[i]);
	process_release(a->process);
	exposure_free(&a->exposure);
	free(a);
}

void inventory_judge(const struct inventory *inv, struct inventory_agent *a)
{
	exposure_judge(&a->exposure, inv->knowledge, buffer_bytes(&a->framework),
	               buffer_bytes(&a->packages));
}

void inventory_watch(struct inventory *inv, inventory_fn *found, void *context)
{
	inv->found = found;
	inv->context = context;
}

void inventory_each(struct inventory *inv, inventory_fn *visit, void *context)
{
	for (struct table_node *n = inv->agents.oldest; n; n = n->newer)
		visit(context, agent_of(n));
}

/* True if that changes it. */
static bool replace(struct buffer *b, struct bytes text)
{
	if (bytes_equal(buffer_bytes(b), text))
		return false;
	buffer_clear(b);
	buffer_add(b, text);
	return true;
}

static struct inventory_agent *add_agent(struct inventory *inv, const struct event *e,
                                         uint64_t hash)
{
	struct bytes id = event_text(e, FIELD_AGENT_ID);
	struct inventory_agent *a = oom_check(calloc(1, sizeof(*a)));
	struct process *first = e->process;

	if (!a)
		return NULL;
	if (table_full(&inv->agents)) {
		struct table_node *oldest = inv->agents.oldest;

		/* A replay loses nothing, since each of its flows states the packages again. */
		counter_add(&inv->counters[EVICTED], inv->found && !agent_of(oldest)->ended);
		table_remove(&inv->agents, oldest);
		free_agent(oldest);
	}
	while (first && !bytes_equal(bytes_of(first->guid), id))
		first = first->facts.parent;
	a->process = process_hold(first ? first : e->process);
	buffer_add(&a->id, id);
	table_insert(&inv->agents, &a->node, hash);
	return a;
}

struct inventory_agent *inventory_note(struct inventory *inv, const struct event *e)
{
	struct bytes id = event_text(e, FIELD_AGENT_ID);

	if (!id.len || !e->process || !(inv->found || e->process->facts.agent_packages.len))
		return NULL;
	uint64_t hash = table_hash(&inv->agents, id);
	struct table_node *n = table_find(&inv->agents, hash);
	while (n && !bytes_equal(buffer_bytes(&agent_of(n)->id), id))
		n = table_find_next(n);
	struct inventory_agent *a = n ? agent_of(n) : add_agent(inv, e, hash);
	if (!a)
		return NULL;
	table_touch(&inv->agents, &a->node);

	/* A later import may name an agent better, and its children do not learn of that. */
	bool changed = false;
	if (!n || !inv->found || bytes_equal(bytes_of(e->process->guid), id)) {
		changed = replace(&a->framework, event_text(e, FIELD_AGENT_FRAMEWORK));
		replace(&a->evidence, event_text(e, FIELD_AGENT_EVIDENCE));
	}
	if (!inv->found)
		changed |= replace(&a->packages, e->process->facts.agent_packages);
	if (changed)
		inventory_judge(inv, a);
	if (inv->found && !n)
		inv->found(inv->context, a);
	return a;
}

static void note_place(struct inventory *inv, struct inventory_agent *a, const struct event *e)
{
	struct bytes kind = event_text(e, FIELD_SERVICE_KIND);
	struct bytes target = bytes_first(event_text(e, FIELD_TARGET), MAX_PLACE);
	struct buffer *list = kind.len ? &a->services : &a->destinations;
	size_t count = 0;

	/* An address or a name that carries stolen data must not be kept. */
	if (!target.len || event_has(e, FIELD_CARRIES_LEAK))
		return;
	buffer_clear(&inv->place);
	buffer_printf(&inv->place, "%.*s%s%.*s", BYTES_ARG(kind), kind.len ? " " : "",
	              BYTES_ARG(target));
	for (struct bytes rest = buffer_bytes(list); rest.len; count++)
		if (bytes_equal(bytes_split(&rest, 0), buffer_bytes(&inv->place)))
			return;
	if (count == INVENTORY_MAX_PLACES) {
		counter_add(&inv->counters[PLACES_DROPPED], 1);
		return;
	}
	buffer_add(list, buffer_bytes(&inv->place));
	buffer_add_byte(list, 0);
}

static enum stage_verdict on_event(void *stage, struct event *e)
{
	struct inventory *inv = stage;
	struct inventory_agent *a = inventory_note(inv, e);

	if (!a)
		return EVENT_GOES_ON;
	exposure_mark(&a->exposure, e);
	if (inv->found && e->by_agent)
		note_place(inv, a, e);
	return EVENT_GOES_ON;
}

static void configure(void *stage, const struct stage_settings *settings)
{
	struct inventory *inv = stage;

	inv->knowledge = settings->knowledge;
	for (struct table_node *n = inv->agents.oldest; n; n = n->newer)
		inventory_judge(inv, agent_of(n));
}

static int open_stage(void **out, struct counters *counters, struct event_sink next)
{
	struct inventory *inv = *out = calloc(1, sizeof(*inv));

	(void)next;
	if (!inv ||
	    !(inv->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs))))
		return -ENOMEM;
	return table_init(&inv->agents, INVENTORY_MAX_AGENTS);
}

static void close_stage(void *stage)
{
	struct inventory *inv = stage;

	table_free(&inv->agents, free_agent);
	buffer_free(&inv->place);
	free(inv);
}

const struct stage_type inventory_stage = {
	.open = open_stage,
	.configure = configure,
	.close = close_stage,
	.ops = { on_event },
};
