#include <stdio.h>

#include "cmd/command.h"
#include "detect/lint.h"
#include "detect/rules.h"

enum {
	LEVEL,
	NAME,
	ID,
	INPUT,
	TITLE,
	COLUMNS
};

static void describe_input(struct buffer *out, const struct rulebase *rules,
                           const struct config *config, const struct sigma_rule *rule)
{
	if (rule->correlation) {
		buffer_printf(out, "%s of %zu",
		              sigma_correlation_type_name(rule->correlation->type),
		              rule->correlation->rule_count);
		return;
	}
	const char *const parts[] = { rule->logsource.product, rule->logsource.category,
		                      rule->logsource.service };
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (parts[i])
			buffer_printf(out, "%s%s", out->len ? "/" : "", parts[i]);
	if (rule->kind == SIGMA_DETECTION &&
	    !lint_is_fed(rules, &config->detection.rules.routing, rule))
		buffer_add_text(out, " (no source)");
}

static void print_row(const struct bytes cells[COLUMNS])
{
	static const size_t widths[COLUMNS] = {
		[LEVEL] = 13, [NAME] = 26, [ID] = 36, [INPUT] = 24
	};

	for (size_t i = 0; i < COLUMNS; i++) {
		command_print(cells[i], widths[i]);
		fputs(i == TITLE ? "\n" : "  ", stdout);
	}
}

static enum exit_status run(struct config *config, struct ytree_texts paths)
{
	struct rulebase *rules = rules_load_paths(&config->detection.rules, paths, NULL);
	const struct sigma_rule *rule;
	struct buffer input = { 0 };

	if (!rules)
		return EXIT_FAILED;
	print_row((struct bytes[]){ BYTES("LEVEL"), BYTES("NAME"), BYTES("ID"), BYTES("INPUT"),
	                            BYTES("TITLE") });
	for (size_t i = 0; (rule = sigma_ruleset_rule(rules->sigma, i)); i++) {
		const char *level = rule->kind == SIGMA_FILTER ? "(filter)"
		                    : rule->alerts             ? sigma_level_name(rule->level)
		                                               : "(feeds only)";

		buffer_clear(&input);
		describe_input(&input, rules, config, rule);
		print_row((struct bytes[]){ bytes_of(level),
		                            bytes_of(rule->name ? rule->name : "-"),
		                            bytes_of(rule->id ? rule->id : "-"),
		                            buffer_bytes(&input), bytes_of(rule->title) });
	}
	enum exit_status status = sigma_ruleset_rule(rules->sigma, 0) ? EXIT_DONE : EXIT_FAILED;
	buffer_free(&input);
	rulebase_close(rules);
	return status;
}

const struct command command_rules_list = {
	.name = "rules list",
	.operands = "[PATH]...",
	.max_operands = SIZE_MAX,
	.summary = "list the rules that would run",
	.details =
		"Lists the rules in files and folders, or the shipped ones: level, name, id, log\n"
		"source and title. Filters and correlations refer to a rule by its name or id.\n\n"
		"Example:\n"
		"  strayflow rules list --add-rules my-rules/\n",
	.options = FOR_RULES,
	.run = run,
};
