#include "cmd/command.h"
#include "cmd/feed/tail.h"

static enum exit_status run(struct config *config, struct ytree_texts operands)
{
	return tail_run(&config->feed, operands.items[0]);
}

const struct command command_tail = {
	.name = "tail",
	.operands = "URL",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "show a Redis feed, without consuming it",
	.details =
		"Shows the last alerts of a Redis list, stream or channel, and then each new one.\n"
		"It takes nothing from the feed. In a pattern, * is any text, and case is "
		"ignored.\n\n"
		"Examples:\n"
		"  strayflow tail redis://127.0.0.1\n"
		"  strayflow tail --min-level high --host 'web-*' 'redis://feed?stream=alerts'\n"
		"  strayflow tail -n all --no-follow -f ecs redis://127.0.0.1 > alerts.ndjson\n",
	.options = FOR_TAIL,
	.run = run,
};
