#include <stdio.h>

#include "cmd/command.h"

static enum exit_status run(struct config *config, struct ytree_texts operands)
{
	(void)config;
	(void)operands;
	for (enum field f = 0; f < FIELD_COUNT; f++) {
		const struct field_def *def = field_def(f);
		struct bytes others = bytes_of(def->names), name = bytes_split(&others, ' ');

		if (!name.len && !def->ecs[0])
			continue;
		if (!name.len)
			name = BYTES("-");
		printf("%-24.*s%s.", BYTES_ARG(name), def->meaning);
		if (others.len)
			printf(" Also: %.*s.", BYTES_ARG(others));
		if (def->ecs[0])
			printf(" Output: %s", def->ecs);
		putchar('\n');
	}
	return EXIT_DONE;
}

const struct command command_rules_fields = {
	.name = "rules fields",
	.operands = "",
	.summary = "list the fields that rules can test",
	.details = "Lists the fields of the sensor's events, with their other names and their "
		   "place in\n"
		   "the output. Rules cannot test one that is named -. A log's record also has its "
		   "own fields.\n\n"
		   "Example:\n"
		   "  strayflow rules fields | grep -i dns\n",
	.run = run,
};
