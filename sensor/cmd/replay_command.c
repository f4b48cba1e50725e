#include "cmd/replay.h"

#include "cmd/command.h"

static enum exit_status run(struct config *config, struct ytree_texts files)
{
	return replay_run(config, files);
}

const struct command command_replay = {
	.name = "replay",
	.operands = "FILE...",
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.summary = "run the rules over captures and logs",
	.details = "Runs the rules over captures (pcap, pcapng) and logs, recognised by content "
		   "and merged\n"
		   "by time. They may be gzip or zstd; '-' is standard input. It needs no root.\n\n"
		   "Examples:\n"
		   "  strayflow replay capture.pcapng\n"
		   "  strayflow replay --assume-process '/usr/bin/python3 -m smolagents.cli' "
		   "plain.pcap\n"
		   "  strayflow replay -r my-rules/ --fail-on high -o alerts.ndjson day-*.pcap.gz\n"
		   "  strayflow replay -r aws-rules/ --logsource product=aws,service=cloudtrail "
		   "trail.json\n",
	.options = FOR_REPLAY,
	.run = run,
};
