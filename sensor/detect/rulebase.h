/* All that is loaded from rule folders: Sigma rules, mappings and knowledge. Immutable. */
#ifndef STRAYFLOW_DETECT_RULEBASE_H
#define STRAYFLOW_DETECT_RULEBASE_H

#include "base/buffer.h"
#include "base/define.h"
#include "detect/mappings.h"
#include "event/alert.h"
#include "sigma.h"

/* A rule with this tag alerts only on an event that raises no other alert of its level or above. */
#define RULEBASE_REFUSAL_TAG "strayflow.enforcement"

struct rulebase_options {
	const char *shipped;      /* the folder of the shipped rules */
	struct ytree_texts paths; /* in place of the shipped detections, if there are any */
	struct ytree_texts added; /* beside them */
	const struct define *defines;
	bool knowledge_only; /* reads the tables of regular files, parses no rule, and logs nothing
	                      */
};

/* What the sensor knows of a rule, beyond Sigma. */
struct rule_facts {
	struct alert_rule alert;
	bool at_request, at_response, at_body, at_verdict; /* the stages at which it runs */
	bool reports_refusals;                             /* it has RULEBASE_REFUSAL_TAG */
	const struct ytree_texts *also; /* products that a mapping lets it run on, or NULL */
};

/* A file of one of our own kinds. */
struct rulebase_file {
	struct rulebase_file *next;
	const char *path;
	const struct ytree *tree; /* NULL for tests, which only `rules test` reads */
};

struct rulebase {
	struct sigma_ruleset *sigma;
	struct rule_facts *facts; /* by the rule's index */
	enum field *field_of;     /* by Sigma's field id; FIELD_COUNT for a name that is not ours */
	uint32_t *spelling_of;    /* by Sigma's field id: the spelling_hash() of its name */
	uint32_t *by_spelling;    /* Sigma's field ids, in the order of those hashes */
	size_t field_count;
	size_t refused;         /* rules, and files that could not be read */
	struct buffer refusals; /* the file and title of each, ended by a NUL */
	size_t user_files;      /* found where rules were looked for */
	bool *defines_used;     /* by position: whether some rule file has %NAME% in it */
	bool reads_leaks;       /* some rule does */
	bool reports_refusals;  /* likewise */
	struct mappings mappings;
	struct rulebase_file *knowledge, *advisories, *tests; /* in the order of loading */
	struct arena arena;
};

/* Each refused rule and each warning is logged. It is no failure that no rule is left. */
int rulebase_open(struct rulebase **out, const struct rulebase_options *options,
                  struct error *error);
void rulebase_close(struct rulebase *rules);

/* Whether it refuses a rule or a file that the old one did not. */
bool rulebase_refuses_anew(const struct rulebase *rules, const struct rulebase *old);
/* The first rule with this id or name, or else this title; or NULL. */
const struct sigma_rule *rulebase_find(const struct rulebase *rules, const char *handle);
/* Adds "category=X,product=Y", as --logsource takes it. */
void rulebase_add_logsource(struct buffer *out, const struct sigma_logsource *source);

#endif
