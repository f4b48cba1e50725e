#include <stdio.h>

#include "base/log.h"
#include "cmd/command.h"
#include "detect/lint.h"
#include "detect/rules.h"

static bool has_filter(const struct rulebase *rules)
{
	const struct sigma_rule *rule;

	for (size_t i = 0; (rule = sigma_ruleset_rule(rules->sigma, i)); i++)
		if (rule->kind == SIGMA_FILTER)
			return true;
	return false;
}

static enum exit_status run(struct config *config, struct ytree_texts paths)
{
	struct knowledge *knowledge = NULL;
	struct rulebase *rules = rules_load_paths(&config->detection.rules, paths, &knowledge);

	if (!rules)
		return EXIT_FAILED;
	const struct sigma_ruleset_counts *counts = sigma_ruleset_counts(rules->sigma);
	size_t warnings = counts->warnings;
	for (size_t i = 0; i < counts->loaded; i++)
		warnings += lint_rule(rules, &config->detection.rules.routing,
		                      sigma_ruleset_rule(rules->sigma, i));
	if (!counts->loaded && !rules->refused && rules->user_files)
		log_info("there is no Sigma rule here; mappings and knowledge tables are in order");
	if (paths.count && counts->warnings && has_filter(rules))
		log_info("the shipped rules were not loaded; to check a filter on one of them, use "
		         "'strayflow rules check --add-rules PATH'");
	printf("%zu loaded, %zu refused, %zu warning%s\n", counts->loaded, rules->refused, warnings,
	       warnings == 1 ? "" : "s");
	enum exit_status status = rules->refused || !rules->user_files ? EXIT_FAILED : EXIT_DONE;
	knowledge_close(knowledge);
	rulebase_close(rules);
	return status;
}

const struct command command_rules_check = {
	.name = "rules check",
	.operands = "[PATH]...",
	.max_operands = SIZE_MAX,
	.summary = "say which rules are refused or cannot fire, and why",
	.details =
		"Loads rule files and folders, or the shipped rules, and names the file, line and\n"
		"reason of each refusal. Exits with 1 if there is one. It also warns of a rule "
		"that\n"
		"no source feeds, or that names a field which its sources lack.\n\n"
		"Examples:\n"
		"  strayflow rules check my-rules/\n"
		"  strayflow rules check --add-rules filters-on-shipped-rules.yml\n",
	.options = FOR_RULES,
	.run = run,
};
