/* A command of the program. Each is one file, and one row of the table in main.c. */
#ifndef STRAYFLOW_CMD_COMMAND_H
#define STRAYFLOW_CMD_COMMAND_H

#include "config/options.h"

struct command {
	const char *name;     /* one word, or two as in "rules check" */
	const char *operands; /* how help shows them */
	size_t min_operands, max_operands;
	const char *summary;
	const char *details; /* for --help: a paragraph, then examples */
	unsigned options;    /* enum option_commands */
	enum exit_status (*run)(struct config *config, struct ytree_texts operands);
};

extern const struct command command_run, command_replay, command_rules_check, command_rules_list,
	command_rules_test, command_rules_explain, command_rules_fields, command_learn,
	command_tail, command_forward, command_report, command_doctor, command_agents_quarantine,
	command_agents_release, command_agents;

/* Writes text from a rule or an event to standard output, escaped and padded to `width` columns. */
void command_print(struct bytes text, size_t width);

/* Reads the arguments that follow the command's name, and the configuration, and runs it. */
enum exit_status command_execute(const struct command *command, int argc, char **argv);

#endif
