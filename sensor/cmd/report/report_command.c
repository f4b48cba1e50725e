#include "cmd/command.h"
#include "cmd/report/report.h"

static enum exit_status run(struct config *config, struct ytree_texts operands)
{
	return report_run(&config->report, operands);
}

const struct command command_report = {
	.name = "report",
	.operands = "ALERTS...",
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.summary = "turn alerts into one HTML page of incidents",
	.details = "Groups ECS alerts into incidents, worst first, and writes one page that needs\n"
		   "no network. ALERTS are files (also gzip or zstd), folders, - for standard\n"
		   "input, or a Redis list or stream, from which nothing is taken.\n\n"
		   "Examples:\n"
		   "  strayflow report /var/log/strayflow -o incident.html\n"
		   "  strayflow report --since 1d redis://127.0.0.1 -o incident.html\n"
		   "  strayflow replay capture.pcapng | strayflow report - -o incident.html\n",
	.options = FOR_REPORT,
	.run = run,
};
