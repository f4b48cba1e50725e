/*
 * What the parts of the compiler share. A step returns 0, -ENOMEM, or -EINVAL from sigma_refuse();
 * the first failure ends the document.
 */
#ifndef SIGMA_COMPILER_H
#define SIGMA_COMPILER_H

#include <errno.h>

#include "document.h"
#include "ruleset.h"

#define SIGMA_REASON_SIZE 512

struct placeholder {
	struct sigma_strings values;
	uint64_t hash;
};

struct sigma_compiler {
	struct sigma_compiler_options options;
	struct sigma_ruleset *set;
	size_t nodes; /* the weight of all conditions so far */
	size_t indexed_bytes;
	size_t filter_trials;
	size_t guessed_rules;
	size_t feeds; /* the references of the correlations that are linked */
	struct sigma_names correlated_fields;

	struct sigma_arena definitions;
	struct sigma_names placeholder_ids;
	struct placeholder *placeholders;
	size_t placeholder_count;

	/* The file that is being read. */
	const char *file;
	size_t alias_bytes;
	size_t waste;

	/* The document that is being compiled. */
	struct sigma_arena scratch;
	struct rule *rule;
	size_t variants;
	size_t regex_bytes;
	size_t pattern_steps;
	struct sigma_field_use *uses; /* in scratch, with repeats */
	size_t use_count;
	unsigned refusal_line;
	char refusal[SIGMA_REASON_SIZE];
};

/* diagnostics.c */

__attribute__((format(printf, 3, 4))) void
sigma_set_refusal(struct sigma_compiler *c, unsigned line, const char *format, ...);

/* Records why the current rule is refused. A macro, so that analysers see that it is an error. */
#define sigma_refuse(...) (sigma_set_refusal(__VA_ARGS__), -EINVAL)

/* Reports and counts the recorded refusal. */
void sigma_report_refusal(struct sigma_compiler *c);

__attribute__((format(printf, 3, 4))) void sigma_warn(struct sigma_compiler *c, unsigned line,
                                                      const char *format, ...);

/* Finds, among the words that it is offered, the one that `word` most likely misspells. */
struct sigma_guess {
	const char *word;
	const char *best;
	size_t distance;
	char hint[96];
};

void sigma_guess_offer(struct sigma_guess *guess, const char *candidate);

/* "; did you mean 'x'?", or `otherwise` if nothing came close. */
const char *sigma_guess_hint(struct sigma_guess *guess, const char *otherwise);

/* document_parse.c */

/* Parses `text`, which holds one document and starts at `line`, into the compiler's scratch. */
int sigma_yaml_parse(struct sigma_compiler *c, struct sigma_text text, unsigned line,
                     const struct yaml **out);

/* rule.c */

int sigma_compile_rule(struct sigma_compiler *c, const struct yaml *root);

/* rule_parts.c */

/* A lasting copy of a scalar that may not be empty; `what` names it in a refusal. */
int sigma_read_text(struct sigma_compiler *c, const struct yaml *node, const char *what,
                    const char **out);

/* The same for a list, or for one scalar as a list of one. */
int sigma_read_texts(struct sigma_compiler *c, const struct yaml *node, const char *what,
                     struct sigma_strings *out);

/* Reads `rules` into the current rule's references. */
int sigma_read_references(struct sigma_compiler *c, const struct yaml *node);

/* Notes that the current rule reads a field. */
int sigma_use_field(struct sigma_compiler *c, const char *name, size_t len, unsigned line,
                    uint32_t *out);

/* Adds the fields that were noted to those of the current rule, each once. */
int sigma_keep_fields(struct sigma_compiler *c);

/* node.c */

/* Whether there is a NODE_NOT in it. */
bool sigma_node_negates(const struct node *node);

/* These return NULL for lack of memory, and when a child is NULL. */
const struct node *sigma_node_test(struct sigma_compiler *c, uint32_t field,
                                   const struct atom *atoms, size_t count);
const struct node *sigma_node_not(struct sigma_compiler *c, const struct node *child);

/* Collects the children of an ALL or ANY. All zero is an empty list. */
struct node_list {
	const struct node **nodes;
	size_t count;
	bool failed;
};

void sigma_node_append(struct sigma_compiler *c, struct node_list *list, const struct node *node);
const struct node *sigma_node_join(struct sigma_compiler *c, enum node_kind kind,
                                   const struct node_list *list);

/* item.c */

/* `key` is NULL for bare keywords. */
int sigma_compile_item(struct sigma_compiler *c, const struct yaml *key, const struct yaml *values,
                       struct item *out);

/* detection.c */

/* Compiles the `detection` or `filter` map into the current rule. */
int sigma_compile_detection(struct sigma_compiler *c, const struct yaml *map);

/* condition.c */

/* Parses a condition over the selections, and marks those that it uses. */
int sigma_compile_condition(struct sigma_compiler *c, const struct yaml *text,
                            struct selection *selections, size_t count, const struct node **out);

/* The distinct names in a condition, as references of the current rule. */
int sigma_condition_references(struct sigma_compiler *c, const struct yaml *text);

/* correlation.c */

int sigma_compile_correlation(struct sigma_compiler *c, const struct yaml *root,
                              const struct yaml *map);

/* handles.c */

/* Indexes the rules that are loaded now by their ids and names. */
int sigma_link_index(struct sigma_compiler *c);

/* The next rule with this id or name (the first, if `after` is NULL), or NULL. */
struct rule *sigma_link_find(const struct sigma_compiler *c, const char *handle,
                             struct rule *after);

/* Why the guess's word may be no rule's id or name, as the end of a sentence. */
const char *sigma_link_hint(struct sigma_compiler *c, struct sigma_guess *guess);

/* Reports the recorded refusal of the current rule, and marks the rule. */
void sigma_link_refuse(struct sigma_compiler *c);

/* link.c, link_correlations.c */

int sigma_link(struct sigma_compiler *c);
int sigma_link_correlations(struct sigma_compiler *c);

#endif
