#include "daemon/privilege_agents.h"

#include <stdlib.h>

#include "config/config_file.h"
#include "daemon/framework_list.h"
#include "detect/rules.h"
#include "enrich/agents.h"
#include "kernel/agent_maps.h"
#include "kernel/cgroup.h"
#include "source/process/agent_requests.h"
#include "source/process/heap_search.h"
#include "source/process/memory_scan.h"
#include "source/process/procfs.h"
#include "source/process/users.h"

struct tables {
	struct rulebase *files;
	struct knowledge *knowledge;
	struct frameworks frameworks;
};

/* The privileged process's handlers have no context, so this belongs to the whole process. */
static struct {
	const struct config *config;
	const char *shipped;
	struct tables tables;
	struct users users;
} own = { .users.path = "/etc/passwd" };

static void free_tables(struct tables *t)
{
	frameworks_free(&t->frameworks);
	knowledge_close(t->knowledge);
	rulebase_close(t->files);
	*t = (struct tables){ 0 };
}

static int list_frameworks(struct tables *t, struct error *error)
{
	size_t count;
	struct proc_framework *list = framework_list(t->knowledge, &count);
	int err =
		list ? frameworks_init(&t->frameworks, list, count, error) : error_no_memory(error);

	free(list);
	return err;
}

static int allow_imports(const struct framework_indicators *imports, struct error *error)
{
	uint64_t packages[PACKAGES_MAX] = { 0 };

	for (size_t i = 0; i < imports->count; i++)
		packages[i] = imports->items[i].hash;
	int err = agent_maps_set_packages(packages, imports->count);
	return err ? error_set(error, err, "cannot name the frameworks to the kernel: %s",
	                       strerror(-err))
	           : 0;
}

static bool fits_tables(uint32_t pid)
{
	struct procfs_reader reader = { 0 };
	struct process_facts facts = { 0 };

	procfs_read_facts(&reader, pid, &facts);
	facts.container_id = cgroup_container_id(facts.cgroup);
	if (facts.has_uid)
		facts.user = users_name(&own.users, facts.uid, timestamp_monotonic());
	bool fits = agents_fit(own.tables.knowledge, &facts, &reader.arena);
	procfs_reader_free(&reader);
	return fits;
}

static bool has_framework_in_memory(uint32_t pid)
{
	const struct framework_indicators *modules = &own.tables.frameworks.memory_modules;
	const struct heap_search_limits limits = { MEMORY_SCAN_MAX_BYTES,
		                                   timestamp_monotonic() + MEMORY_SCAN_MAX_TIME };

	return modules->count && heap_search_find(pid, modules, limits).index < modules->count;
}

/* A search of memory is slow, so it comes last. */
static bool has_agent(const uint32_t *pids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fits_tables(pids[i]))
			return true;
	for (size_t i = 0; i < count; i++)
		if (has_framework_in_memory(pids[i]))
			return true;
	return false;
}

/* On failure the old tables stay. */
static int load(const struct config *config, struct error *error)
{
	/* No --define says who is an agent. */
	const struct rules_settings settings = { 0 };
	const struct rulebase_options options = { .shipped = own.shipped,
		                                  .paths = config->detection.rules.paths,
		                                  .added = config->detection.rules.added,
		                                  .knowledge_only = true };
	struct tables fresh = { 0 };
	int err;

	if ((err = rulebase_open(&fresh.files, &options, error)) ||
	    (err = rules_load_knowledge(&fresh.knowledge, fresh.files, &settings, error)) ||
	    (err = list_frameworks(&fresh, error)) ||
	    (err = allow_imports(&fresh.frameworks.imports, error))) {
		free_tables(&fresh);
		return err;
	}
	free_tables(&own.tables);
	own.tables = fresh;
	agent_requests_set_judge(has_agent);
	return 0;
}

int privilege_agents_open(const struct config *config, const char *shipped, struct error *error)
{
	own.config = config;
	own.shipped = shipped;
	return load(config, error);
}

void privilege_agents_close(void)
{
	agent_requests_set_judge(NULL);
	free_tables(&own.tables);
	users_free(&own.users);
	own.config = NULL;
	own.shipped = NULL;
}

/* The request carries nothing. A message would quote files that the sensor may not read. */
static int serve_tables(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct config fresh = { 0 };
	struct error unsaid;

	(void)request;
	(void)reply;
	if (!own.config)
		return 0;
	int err = config_load_again(&fresh, own.config, &unsaid);
	if (!err)
		err = load(&fresh, &unsaid);
	config_free(&fresh);
	return err;
}

int privilege_agents_reload(struct error *error)
{
	struct privsep_reply reply = { 0 };
	int err = privsep_ask((struct privsep_request){ .handler = &agent_tables_handler }, &reply);

	privsep_reply_free(&reply);
	return err ? error_set(error, err,
	                       "the privileged process keeps its old tables of agents: %s",
	                       strerror(-err))
	           : 0;
}

const struct privsep_handler agent_tables_handler = {
	.name = "agent_tables",
	.serve = serve_tables,
	.syscalls = "bpf",
};
