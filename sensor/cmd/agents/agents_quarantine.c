/* `agents quarantine` and `agents release`: one request each to the daemon's control socket. */
#include <stdio.h>

#include "base/log.h"
#include "cmd/command.h"
#include "daemon/control.h"

static enum exit_status ask(const struct config *config, const char *request, const char *id)
{
	struct buffer answer = { 0 };
	struct error error;
	int err = control_ask(config->daemon.state_dir, request, id, &answer, &error);

	if (err) {
		log_error("%s", error.text);
	} else {
		command_print(buffer_bytes(&answer), 0);
		putchar('\n');
	}
	buffer_free(&answer);
	return err == -EINVAL ? EXIT_USAGE : err ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status quarantine(struct config *config, struct ytree_texts ids)
{
	return ask(config, "quarantine", ids.items[0]);
}

static enum exit_status release(struct config *config, struct ytree_texts ids)
{
	return ask(config, "release", ids.items[0]);
}

const struct command command_agents_quarantine = {
	.name = "agents quarantine",
	.operands = "ID",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "cut an agent and its children off the network",
	.details = "Asks the daemon, which must run with --enforce, to cut a running agent off\n"
		   "the network until it is released. ID is an alert's strayflow.agent.id.\n"
		   "It needs root.\n\n"
		   "Example:\n"
		   "  sudo strayflow agents quarantine 5f0c2a1e-7b39-4d68-a2c4-90e1b7d3f655\n",
	.options = FOR_CONTROL,
	.run = quarantine,
};

const struct command command_agents_release = {
	.name = "agents release",
	.operands = "ID",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "end an agent's quarantine",
	.details = "Asks the daemon to end an agent's quarantine. ID is an alert's\n"
		   "strayflow.agent.id. It needs root.\n\n"
		   "Example:\n"
		   "  sudo strayflow agents release 5f0c2a1e-7b39-4d68-a2c4-90e1b7d3f655\n",
	.options = FOR_CONTROL,
	.run = release,
};
