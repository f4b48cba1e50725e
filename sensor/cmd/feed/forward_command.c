#include "cmd/command.h"
#include "cmd/feed/forward.h"

static enum exit_status run(struct config *config, struct ytree_texts operands)
{
	return forward_run(&config->feed, operands.items[0]);
}

const struct command command_forward = {
	.name = "forward",
	.operands = "URL",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "move a Redis feed on to a SIEM",
	.details =
		"Takes documents from a Redis list, or from a stream's consumer group, and sends\n"
		"them to one output. Each stays in Redis until the output has accepted it. One "
		"that\n"
		"is refused for good moves to the list {KEY}:dead. A SIEM's token comes from\n"
		"$STRAYFLOW_TOKEN or token_file=PATH.\n\n"
		"Examples:\n"
		"  strayflow forward redis://127.0.0.1 -o 'splunk://hec.example?token_file=token'\n"
		"  strayflow forward 'redis://feed?stream=alerts' -o elasticsearch://es.example\n"
		"  strayflow forward redis://127.0.0.1 -f cef -o syslog+tls://siem.example\n",
	.options = FOR_FORWARD,
	.run = run,
};
