#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "cmd/command.h"
#include "cmd/rules/rule_tests.h"
#include "detect/rules.h"

static bool was_found(const struct rulebase *rules, const char *path)
{
	for (const struct rulebase_file *file = rules->tests; file; file = file->next)
		if (strcmp(file->path, path) == 0)
			return true;
	return false;
}

/* Tests come with a folder, or lie beside a rule file that was named by itself. */
static void run_files(struct rule_tests *t)
{
	const struct sigma_rule *rule;
	struct buffer path = { 0 };
	const char *last = "";

	for (const struct rulebase_file *file = t->rules->tests; file; file = file->next)
		rule_tests_run(t, file->path);
	for (size_t i = 0; (rule = sigma_ruleset_rule(t->rules->sigma, i)); i++) {
		rule_tests_path(&path, rule->file);
		if (strcmp(last, rule->file) != 0 && !was_found(t->rules, buffer_text(&path)) &&
		    access(buffer_text(&path), F_OK) == 0)
			rule_tests_run(t, buffer_text(&path));
		last = rule->file;
	}
	buffer_free(&path);
}

static size_t warn_of_untested(const struct rule_tests *t)
{
	static const char *const lacks[] = {
		[0] = "tests", [TESTED_MATCH] = "no_match case", [TESTED_NO_MATCH] = "match case"
	};
	const struct sigma_rule *rule;
	size_t count = 0;

	for (size_t i = 0; (rule = sigma_ruleset_rule(t->rules->sigma, i)); i++) {
		if (!rule->alerts || t->tested[i] == (TESTED_MATCH | TESTED_NO_MATCH))
			continue;
		log_warning("%s:%u: rule '%s' has no %s", rule->file, rule->line, rule->title,
		            lacks[t->tested[i]]);
		count++;
	}
	return count;
}

/* A file of tests stands for the rule file beside it. */
static const char *rule_file_for(const char *path, struct arena *arena)
{
	struct bytes stem = bytes_of(path);

	if (!bytes_ends(stem, BYTES(".tests.yml")))
		return path;
	stem.len -= strlen(".tests.yml");
	const char *rule =
		arena_text(arena, arena_join(arena, (struct bytes[]){ stem, BYTES(".yml") }, 2));
	return rule && access(rule, F_OK) == 0 ? rule : path;
}

static enum exit_status run(struct config *config, struct ytree_texts paths)
{
	for (size_t i = 0; i < paths.count; i++)
		paths.items[i] = rule_file_for(paths.items[i], &config->arena);
	struct knowledge *knowledge = NULL;
	struct rulebase *rules = rules_load_paths(&config->detection.rules, paths, &knowledge);
	struct rule_tests t = { .config = config, .rules = rules, .knowledge = knowledge };

	if (!rules)
		return EXIT_FAILED;
	t.tested = calloc(sigma_ruleset_counts(rules->sigma)->loaded + 1, 1);
	if (t.tested) {
		run_files(&t);
		size_t untested = warn_of_untested(&t);
		printf("Cases: %zu passed, %zu failed. Rules that lack cases: %zu\n", t.passed,
		       t.failed, untested);
	}
	if (!t.passed && !t.failed)
		log_error("no case ran; keep them beside RULE.yml in RULE.tests.yml");
	enum exit_status status = t.failed || !t.passed || rules->refused ? EXIT_FAILED : EXIT_DONE;
	free(t.tested);
	knowledge_close(knowledge);
	rulebase_close(rules);
	return status;
}

const struct command command_rules_test = {
	.name = "rules test",
	.operands = "[PATH]...",
	.max_operands = SIZE_MAX,
	.summary = "run the events that are kept beside the rules",
	.details = "Runs the cases in RULE.tests.yml against RULE.yml, for rule files and folders, "
		   "or for\n"
		   "the shipped rules. Exits with 1 if one fails. Such a file looks like this:\n\n"
		   "  strayflow_tests: 1\n"
		   "  match:\n"
		   "    - {Image: /usr/bin/curl, DestinationPort: 4444}\n"
		   "  no_match:\n"
		   "    - {Image: /usr/bin/curl, DestinationPort: 443}\n\n"
		   "Example:\n"
		   "  strayflow rules test my-rules/\n",
	.options = FOR_RULES,
	.run = run,
};
