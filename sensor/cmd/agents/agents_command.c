#include "base/log.h"
#include "cmd/agents/on_disk.h"
#include "cmd/agents/running.h"
#include "cmd/command.h"

static enum exit_status list(struct listing *listing, const struct knowledge *k,
                             const struct config *config, struct ytree_texts paths)
{
	struct error error;
	bool whole = true;

	if (!paths.count && running_list(listing, k, config, &error)) {
		log_error("%s", error.text);
		return EXIT_FAILED;
	}
	for (size_t i = 0; i < paths.count; i++)
		whole &= on_disk_list(listing, k, paths.items[i]);
	enum exit_status status = listing_finish(listing);
	return status == EXIT_DONE && !whole ? EXIT_FAILED : status;
}

static enum exit_status run(struct config *config, struct ytree_texts paths)
{
	struct knowledge *k = NULL;
	struct rulebase *rules =
		rules_load_paths(&config->detection.rules, (struct ytree_texts){ 0 }, &k);
	const struct listing_options options = { .knowledge = k,
		                                 .ecs = config->agents.format == AGENTS_ECS,
		                                 .of_files = paths.count,
		                                 .fail_on = config->agents.fail_on };
	enum exit_status status = EXIT_FAILED;
	struct listing *listing = NULL;
	struct error error;

	if (rules && listing_open(&listing, &options, &error))
		log_error("%s", error.text);
	else if (rules)
		status = list(listing, k, config, paths);
	listing_close(listing);
	knowledge_close(k);
	rulebase_close(rules);
	return status;
}

const struct command command_agents = {
	.name = "agents",
	.operands = "[PATH]...",
	.max_operands = SIZE_MAX,
	.summary = "list the agents here, their versions and their advisories",
	.details = "Lists the agents that run on this host, with the version that each has\n"
		   "loaded and the advisories that cover it. A running daemon adds what each\n"
		   "talks to. With a PATH, it lists the frameworks in a lock file, or in the\n"
		   "environments and lock files below a folder. See also 'agents quarantine'\n"
		   "and 'agents release'.\n\n"
		   "Examples:\n"
		   "  sudo strayflow agents\n"
		   "  strayflow agents --fail-on medium uv.lock\n",
	.options = FOR_AGENTS,
	.run = run,
};
