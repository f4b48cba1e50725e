#include "cmd/command.h"
#include "daemon/daemon.h"

static enum exit_status run(struct config *config, struct ytree_texts operands)
{
	(void)operands;
	return daemon_run(config);
}

const struct command command_run = {
	.name = "run",
	.operands = "",
	.summary = "watch this host (needs root)",
	.details = "Watches this host's connections, requests and processes, and reports what the "
		   "rules\n"
		   "find. Prints 'strayflow: ready' once it observes. SIGTERM flushes and exits; "
		   "SIGHUP\n"
		   "reloads the rules and the configuration.\n\n"
		   "Examples:\n"
		   "  sudo strayflow run\n"
		   "  sudo strayflow run -o 'redis://127.0.0.1:6379?list=strayflow:alerts'\n"
		   "  sudo strayflow run --cgroup /sys/fs/cgroup/system.slice/agent.service "
		   "--events\n",
	.options = FOR_RUN,
	.run = run,
};
