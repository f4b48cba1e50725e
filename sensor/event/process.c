#include "event/process.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "base/oom.h"

void process_make_guid(struct bytes identity, char guid[PROCESS_GUID_SIZE])
{
	uint8_t digest[SHA256_DIGEST_LENGTH] = { 0 };

	SHA256(identity.p, identity.len, digest);
	for (size_t i = 0; i < 16; i++) {
		if (i == 4 || i == 6 || i == 8 || i == 10)
			*guid++ = '-';
		*guid++ = "0123456789abcdef"[digest[i] >> 4];
		*guid++ = "0123456789abcdef"[digest[i] & 15];
	}
	*guid = 0;
}

/* One block holds the process and its text. The result has no parent and no GUID yet. */
static struct process *copy_facts(const struct process_facts *facts)
{
	struct process_facts f = *facts;
	struct bytes *texts[] = { &f.identity,
		                  &f.executable,
		                  &f.command_line,
		                  &f.directory,
		                  &f.user,
		                  &f.cgroup,
		                  &f.container_id,
		                  &f.framework,
		                  &f.evidence,
		                  &f.guid,
		                  &f.agent_id,
		                  &f.agent_packages,
		                  &f.agent_command_line,
		                  &f.container[CONTAINER_NAME],
		                  &f.container[CONTAINER_IMAGE],
		                  &f.container[CONTAINER_POD],
		                  &f.container[CONTAINER_NAMESPACE] };
	size_t size = sizeof(struct process);

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		size += texts[i]->len;
	struct process *p = oom_check(malloc(size));
	if (!p)
		return NULL;
	uint8_t *at = (uint8_t *)(p + 1);
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		texts[i]->p = texts[i]->len ? memcpy(at, texts[i]->p, texts[i]->len) : NULL;
		at += texts[i]->len;
	}
	f.parent = NULL;
	*p = (struct process){ .facts = f, .references = 1 };
	return p;
}

/* A reference to the parent, or to a copy of it alone if its chain is as long as may be. */
static struct process *hold_parent(struct process *parent)
{
	if (!parent || parent->depth < PROCESS_MAX_DEPTH)
		return process_hold(parent);
	struct process *copy = copy_facts(&parent->facts);
	if (copy)
		memcpy(copy->guid, parent->guid, sizeof(copy->guid));
	return copy;
}

struct process *process_new(const struct process_facts *facts)
{
	struct process *p = copy_facts(facts);

	if (!p)
		return NULL;
	const int64_t fallback[] = { facts->pid, facts->start };
	if (facts->guid.len == PROCESS_GUID_SIZE - 1)
		memcpy(p->guid, facts->guid.p, facts->guid.len);
	else
		process_make_guid(facts->identity.len ? facts->identity
		                                      : bytes_make(fallback, sizeof(fallback)),
		                  p->guid);
	p->facts.parent = hold_parent(facts->parent);
	p->depth = p->facts.parent ? p->facts.parent->depth + 1 : 0;
	return p;
}

struct process *process_hold(struct process *p)
{
	if (p)
		p->references++;
	return p;
}

void process_release(struct process *p)
{
	while (p && --p->references == 0) {
		struct process *parent = p->facts.parent;
		free(p);
		p = parent;
	}
}

const char *attribution_name(enum attribution attribution)
{
	static const char *const names[] = {
		[ATTRIBUTION_NONE] = "none",     [ATTRIBUTION_EBPF] = "ebpf",
		[ATTRIBUTION_PROCFS] = "procfs", [ATTRIBUTION_CAPTURE] = "capture",
		[ATTRIBUTION_LOG] = "log",       [ATTRIBUTION_ASSUMED] = "assumed",
	};

	return names[attribution];
}
