#include "source/process/containers.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "kernel/cgroup.h"
#include "source/process/container_state.h"
#include "source/process/inspect.h"
#include "source/process/stats.h"

/* Anyone with a cgroup of their own can make up containers, so asking has a share of the time. */
#define ONE_IN 20
#define BURST (2 * SECOND)
#define ASK_AGAIN_AFTER (10 * SECOND)

struct container {
	struct container_state state;
	int64_t asked;
};

static bool is_named(const struct container_state *state)
{
	return state->names[CONTAINER_NAME][0] || state->names[CONTAINER_POD][0];
}

/* The request is an id, and never a path. A sensor in a container finds the host's files by init.
 */
static int serve_names(const struct privsep_request *request, struct privsep_reply *reply)
{
	static const char *const roots[] = { "/", "/proc/1/root" };
	struct container_state state = { 0 };
	struct bytes id = cgroup_container_id(request->text);

	if (!id.len || id.len != request->text.len)
		return -EINVAL;
	for (size_t i = 0; i < COUNT_OF(roots) && !is_named(&state); i++) {
		int root = open(roots[i], O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (root < 0)
			continue;
		container_state_read(root, id, &state);
		close(root);
	}
	buffer_add(&reply->data, bytes_make(&state, sizeof(state)));
	return 0;
}

const struct privsep_handler container_names_handler = {
	.name = "container_names",
	.serve = serve_names,
	.capabilities = INSPECT_CAPABILITIES,
	.syscalls = "openat2",
	.may_hang = true,
};

int containers_init(struct containers *c, struct counter *stats)
{
	*c = (struct containers){ .stats = stats };
	return lru_init(&c->known, CONTAINERS_MAX, &stats[PROC_STAT_CONTAINERS_EVICTED]);
}

void containers_free(struct containers *c)
{
	lru_free(&c->known);
}

static struct container *ask(struct containers *c, struct bytes id, int64_t now)
{
	const struct privsep_request request = { .handler = &container_names_handler, .text = id };
	struct container *found = lru_put(&c->known, id, sizeof(*found));
	struct privsep_reply reply = { 0 };

	if (!found)
		return NULL;
	if (!privsep_ask(request, &reply) && reply.data.len == sizeof(found->state))
		memcpy(&found->state, reply.data.p, sizeof(found->state));
	privsep_reply_free(&reply);
	found->asked = timestamp_monotonic();
	c->paid_at = (c->paid_at > now ? c->paid_at : now) + (found->asked - now) * ONE_IN;
	counter_add(&c->stats[PROC_STAT_CONTAINERS_UNNAMED], !is_named(&found->state));
	return found;
}

void containers_name(struct containers *c, struct bytes cgroup,
                     struct bytes names[CONTAINER_NAME_COUNT])
{
	struct bytes id = cgroup_outer_container_id(cgroup);
	struct container *found = id.len ? lru_get(&c->known, id) : NULL;

	if (id.len && (!found || !is_named(&found->state))) {
		int64_t now = timestamp_monotonic();
		bool is_due = !found || now - found->asked >= ASK_AGAIN_AFTER;

		if (is_due && c->paid_at - now < BURST * ONE_IN)
			found = ask(c, id, now);
		else if (is_due)
			counter_add(&c->stats[PROC_STAT_CONTAINERS_SKIPPED], 1);
	}
	for (size_t i = 0; i < CONTAINER_NAME_COUNT; i++)
		names[i] = found ? bytes_of(found->state.names[i]) : (struct bytes){ 0 };
}
