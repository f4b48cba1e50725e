#include "enrich/executor.h"

#include "base/timestamp.h"
#include "kernel/cgroup.h"

#define SHORT_ID 12 /* as the engines print it */
#define MAX_REFERENCE 255
#define MAX_DELAY (30 * SECOND)
#define CLOCK_SLACK (SECOND / 50) /* /proc has a process's start in ticks */

static struct bytes shortened(struct bytes reference)
{
	for (size_t i = 0; i < reference.len; i++)
		if (ascii_hex_value(reference.p[i]) < 0)
			return reference;
	return bytes_first(reference, SHORT_ID);
}

/* POST [/vVERSION][/libpod]/containers/REFERENCE/start, or restart or exec. */
struct bytes executor_requested(const struct event *e)
{
	const struct bytes none = { 0 };

	if (e->action != ACTION_HTTP || !event_text_is(e, FIELD_HTTP_METHOD, "POST"))
		return none;
	struct bytes socket = bytes_basename(event_text(e, FIELD_SOCKET_PATH));
	if (!bytes_equal(socket, BYTES("docker.sock")) &&
	    !bytes_equal(socket, BYTES("podman.sock")))
		return none;
	struct bytes rest = bytes_after(event_text(e, FIELD_URL_PATH), 1);
	struct bytes part = bytes_split(&rest, '/');
	if (bytes_starts(part, BYTES("v")))
		part = bytes_split(&rest, '/');
	if (bytes_equal(part, BYTES("libpod")))
		part = bytes_split(&rest, '/');
	struct bytes reference = bytes_split(&rest, '/');
	bool runs_code = bytes_equal(rest, BYTES("start")) || bytes_equal(rest, BYTES("restart")) ||
	                 bytes_equal(rest, BYTES("exec"));

	return runs_code && bytes_equal(part, BYTES("containers")) && reference.len <= MAX_REFERENCE
	               ? shortened(reference)
	               : none;
}

/* After an error of the engine's own, the container may run all the same. */
static bool is_refused(const struct event *e)
{
	return event_has(e, FIELD_HTTP_STATUS) && event_number(e, FIELD_HTTP_STATUS) / 100 == 4;
}

void executor_claim_answer(struct executor_claim *claim, const struct event *e)
{
	if (is_refused(e) && claim->standing && e->time >= claim->first)
		claim->standing--;
}

bool executor_claim_add(struct executor_claim *claim, const struct event *e)
{
	if (e->stage != STAGE_REQUEST && (e->stage != STAGE_WHOLE || is_refused(e)))
		return false;
	if (!claim->standing || e->time - claim->last > MAX_DELAY)
		*claim = (struct executor_claim){ .first = e->time };
	if (e->time > claim->last)
		claim->last = e->time;
	claim->standing++;
	return true;
}

/* The outer one, because code in a container may make cgroups below its own. */
static struct bytes container_of(const struct process_facts *f)
{
	return f->cgroup.len ? cgroup_outer_container_id(f->cgroup) : f->container_id;
}

bool executor_entered(const struct process_facts *f, struct bytes out[EXECUTOR_REFERENCES])
{
	if (!f->container_id.len)
		return false;
	struct bytes id = container_of(f);

	out[0] = shortened(id);
	out[1] = shortened(f->container[CONTAINER_NAME]);
	return !f->parent || !bytes_equal(container_of(&f->parent->facts), id);
}

bool executor_is_in_time(const struct process_facts *f, const struct executor_claim *claim)
{
	return claim->standing && f->start && f->start >= claim->first - CLOCK_SLACK &&
	       f->start <= claim->last + MAX_DELAY;
}
