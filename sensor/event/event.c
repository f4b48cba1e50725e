#include "event/event.h"

#include "base/timestamp.h"

void event_begin(struct event *e, enum event_action action, int64_t time, struct origin origin)
{
	e->action = action;
	e->stage = STAGE_WHOLE;
	e->time = time;
	e->origin = origin;
	e->process = e->listener = NULL;
	e->format = NULL;
	e->relayed = false;
	e->sent = e->received = NULL;
	e->streams = e->has_body = e->by_agent = false;
	e->target = NULL;
	e->payload = bytes_make(NULL, 0);
	e->backing = bytes_make(NULL, 0);
	e->natives = NULL;
	e->native_count = 0;
	memset(e->present, 0, sizeof(e->present));
	arena_reset(&e->arena);
}

static bool keep_list(struct event *e, struct text_list *list)
{
	struct bytes *items = arena_array(&e->arena, list->count, sizeof(*items));

	for (size_t i = 0; items && i < list->count; i++) {
		items[i] = list->items[i];
		if (!event_keep(e, &items[i]))
			return false;
	}
	if (items)
		list->items = items;
	return items;
}

bool event_keep_fields(struct event *e)
{
	EVENT_EACH_FIELD(f, e) {
		enum field_type type = field_def(f)->type;

		if (type == TYPE_TEXT ? !event_keep(e, &e->values[f].text)
		                      : type == TYPE_LIST && !keep_list(e, &e->values[f].list))
			return false;
	}
	return true;
}

void event_free(struct event *e)
{
	arena_free(&e->arena);
}

const char *event_action_name(enum event_action action)
{
	static const char *const names[ACTION_COUNT] = {
		[ACTION_CONNECTION] = "connection",
		[ACTION_HTTP] = "http",
		[ACTION_DNS] = "dns",
		[ACTION_TLS] = "tls",
		[ACTION_PROCESS] = "process",
		[ACTION_LOG] = "log",
		[ACTION_HEALTH] = "health",
		[ACTION_AGENT] = "agent",
		[ACTION_READ] = "read",
	};

	return names[action];
}

bool event_action_parse(struct bytes name, enum event_action *out)
{
	for (enum event_action action = 0; action < ACTION_COUNT; action++) {
		if (bytes_equal(name, bytes_of(event_action_name(action)))) {
			*out = action;
			return true;
		}
	}
	return false;
}

static bool grow_list(struct event *e, enum field f, struct bytes text, struct text_list *out)
{
	struct text_list old = event_list(e, f);
	struct bytes *items = old.count < EVENT_MAX_LIST
	                              ? arena_alloc(&e->arena, (old.count + 1) * sizeof(*items))
	                              : NULL;

	if (!items)
		return false;
	for (size_t i = 0; i < old.count; i++)
		items[i] = old.items[i];
	items[old.count] = text;
	*out = (struct text_list){ items, old.count + 1 };
	return true;
}

bool event_parse_field(struct event *e, enum field f, struct bytes text)
{
	union field_value value = { .text = text };
	uint64_t number = 0;
	bool good = text.p;

	switch (field_def(f)->type) {
	case TYPE_TEXT:
		break;
	case TYPE_NUMBER:
		/* A table that went through a data frame has its ports as 80.0. */
		text.len -= bytes_ends(text, BYTES(".0")) ? 2 : 0;
		good = bytes_to_number(text, INT64_MAX, &number);
		value.number = (int64_t)number;
		break;
	case TYPE_BOOL:
		value.number = bytes_equal_nocase(text, BYTES("true"));
		good = value.number || bytes_equal_nocase(text, BYTES("false"));
		break;
	case TYPE_TIME:
		good = timestamp_parse(text, &value.number) == TIMESTAMP_READ;
		break;
	case TYPE_ADDRESS:
		good = address_parse(text, &value.address);
		break;
	case TYPE_LIST:
		good = good && grow_list(e, f, text, &value.list);
		break;
	}
	if (good)
		event_set(e, f, value);
	return good;
}

const struct native *event_native(const struct event *e, struct bytes name)
{
	for (size_t i = 0; i < e->native_count; i++)
		if (bytes_equal(e->natives[i].name, name))
			return &e->natives[i];
	return NULL;
}

/* A process with no pid is still one process, if its source gave it an identity. */
static struct bytes guid_of(const struct process *p)
{
	bool known = p->facts.pid || p->facts.identity.len;

	return bytes_make(known ? p->guid : NULL, PROCESS_GUID_SIZE - 1);
}

static void set_parent(struct event *e, const struct process *parent)
{
	if (parent->facts.pid)
		event_set_number(e, FIELD_PARENT_PID, parent->facts.pid);
	event_set_text(e, FIELD_PARENT_GUID, guid_of(parent));
	event_set_text(e, FIELD_PARENT_EXECUTABLE, parent->facts.executable);
	event_set_text(e, FIELD_PARENT_COMMAND_LINE, parent->facts.command_line);
	event_set_text(e, FIELD_PARENT_USER, parent->facts.user);
}

void event_set_process(struct event *e, struct process *p, enum attribution attribution)
{
	char number[NUMBER_TEXT_SIZE];

	e->process = p;
	event_set_text(e, FIELD_ATTRIBUTION,
	               bytes_of(attribution_name(p ? attribution : ATTRIBUTION_NONE)));
	if (!p)
		return;
	const struct process_facts *f = &p->facts;
	if (f->pid)
		event_set_number(e, FIELD_PROCESS_PID, f->pid);
	if (f->start)
		event_set_number(e, FIELD_PROCESS_START, f->start);
	if (f->truncated)
		event_set_number(e, FIELD_PROCESS_TRUNCATED, true);
	if (f->has_uid)
		event_set_text(e, FIELD_USER_ID,
		               arena_copy(&e->arena, bytes_from_number(f->uid, number)));
	event_set_text(e, FIELD_PROCESS_GUID, guid_of(p));
	event_set_text(e, FIELD_PROCESS_EXECUTABLE, f->executable);
	event_set_text(e, FIELD_PROCESS_NAME, bytes_basename(f->executable));
	event_set_text(e, FIELD_PROCESS_COMMAND_LINE, f->command_line);
	event_set_text(e, FIELD_PROCESS_DIRECTORY, f->directory);
	event_set_text(e, FIELD_USER_NAME, f->user);
	event_set_text(e, FIELD_CGROUP, f->cgroup);
	event_set_text(e, FIELD_CONTAINER_ID, f->container_id);
	event_set_text(e, FIELD_CONTAINER_NAME, f->container[CONTAINER_NAME]);
	event_set_text(e, FIELD_CONTAINER_IMAGE, f->container[CONTAINER_IMAGE]);
	event_set_text(e, FIELD_POD_NAME, f->container[CONTAINER_POD]);
	event_set_text(e, FIELD_POD_NAMESPACE, f->container[CONTAINER_NAMESPACE]);
	if (f->container[CONTAINER_POD].len) {
		event_set_text(e, FIELD_POD_TYPE, BYTES("kubernetes"));
		event_set_text(e, FIELD_POD_RESOURCE, BYTES("pod"));
	}
	event_set_text(e, FIELD_AGENT_FRAMEWORK, f->framework);
	event_set_text(e, FIELD_AGENT_EVIDENCE, f->evidence);
	if (f->parent)
		set_parent(e, f->parent);
}

static void set_endpoint(struct event *e, const struct endpoint *end, enum field ip,
                         enum field port, enum field is_ipv6)
{
	if (!end)
		return;
	bool v4 = address_is_v4(&end->address);
	event_set(e, ip, (union field_value){ .address = end->address });
	event_set_number(e, is_ipv6, !v4);
	event_set_text(e, FIELD_NETWORK_TYPE, v4 ? BYTES("ipv4") : BYTES("ipv6"));
	if (end->port)
		event_set_number(e, port, end->port);
}

void event_set_flow(struct event *e, enum transport transport, const struct endpoint *client,
                    const struct endpoint *server)
{
	set_endpoint(e, client, FIELD_SOURCE_IP, FIELD_SOURCE_PORT, FIELD_SOURCE_IS_IPV6);
	set_endpoint(e, server, FIELD_DESTINATION_IP, FIELD_DESTINATION_PORT,
	             FIELD_DESTINATION_IS_IPV6);
	event_set_text(e, FIELD_NETWORK_TRANSPORT,
	               transport == TRANSPORT_TCP ? BYTES("tcp") : BYTES("udp"));
}
