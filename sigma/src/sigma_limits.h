/* Every limit of the library. docs/reference/limits.md says what happens at each. */
#ifndef SIGMA_LIMITS_H
#define SIGMA_LIMITS_H

/* Rule text. SIGMA_MAX_TEXT_BYTES is in sigma.h. */
#define SIGMA_MAX_YAML_DEPTH 32
#define SIGMA_MAX_YAML_NODES 500000      /* in one document */
#define SIGMA_MAX_ALIAS_BYTES (8U << 20) /* that all the aliases of one file stand for */

/*
 * What one file may spend on things that are not kept, and so count against no other limit. The
 * unit is a byte that was built or compared. It is more than any one document can spend.
 */
#define SIGMA_MAX_WASTE ((size_t)512 << 20)
#define SIGMA_REFUSAL_WASTE ((size_t)16 << 10) /* on top of what the refused document built */

/* One rule. */
#define SIGMA_MAX_VALUE_BYTES 65536 /* of one value, after its modifiers */
#define SIGMA_MAX_MODIFIERS 16
#define SIGMA_MAX_PLACEHOLDERS 16  /* in one value */
#define SIGMA_MAX_ENCODED_DASHES 5 /* in one value under windash and an encoding */
#define SIGMA_MAX_VARIANTS 250000  /* values, after placeholders and encodings */
#define SIGMA_MAX_SELECTIONS 1024
#define SIGMA_MAX_CONDITION_BYTES 65536
#define SIGMA_MAX_CONDITION_DEPTH 64
#define SIGMA_MAX_CONDITION_NODES 500000 /* with each selection written out where it is used */
#define SIGMA_MAX_PATTERN_STEPS ((size_t)64 << 20) /* pattern bytes times selection name bytes */
#define SIGMA_MAX_RULE_REGEX_BYTES ((size_t)16 << 20)
#define SIGMA_MAX_FILTERS 1024 /* on one rule */
#define SIGMA_MAX_SCRATCH_BYTES ((size_t)128 << 20)

/* One rule set. */
#define SIGMA_MAX_RULESET_BYTES ((size_t)512 << 20)
#define SIGMA_MAX_REGEX_BYTES ((size_t)128 << 20)
#define SIGMA_MAX_INDEXED_BYTES ((size_t)32 << 20) /* the index takes 16 bytes for each */
#define SIGMA_MAX_LITERAL_BYTES 255                /* of one value that the index holds */
#define SIGMA_MAX_RULESET_NODES 16000000           /* with each filter written out in each rule */
#define SIGMA_MAX_FILTER_TRIALS 32000000           /* of a filter against a rule */
#define SIGMA_MAX_GUESSED_RULES 200000 /* searched, in all, for what misspelt references meant */

/* One event. */
#define SIGMA_MAX_EVENT_VALUES 65536
#define SIGMA_MAX_FIELDREF_MEMBERS 256 /* of the array that a fieldref refers to */

/* One regex search. See regex.c for the two stages. */
#define SIGMA_REGEX_QUICK_STEPS 1000
#define SIGMA_REGEX_QUICK_BYTES 32768
#define SIGMA_REGEX_STEPS 2000000
#define SIGMA_REGEX_STEPS_PER_BYTE 16
#define SIGMA_REGEX_STACK_BYTES (4U << 20)

/* One search with wildcards. A pattern of up to 256 bytes never reaches the limit. */
#define SIGMA_GLOB_STEPS 16000000
#define SIGMA_GLOB_STEPS_PER_BYTE 256

/* Correlations. */
#define SIGMA_MAX_CORRELATED_RULES 1024
#define SIGMA_MAX_TEMPORAL_RULES 64 /* one bit each */
#define SIGMA_MAX_GROUP_FIELDS 16   /* and as many value fields */
#define SIGMA_MAX_CARRIED                                                                          \
	16000000 /* references of all correlations, times their distinct fields                    \
	          */
#define SIGMA_MAX_CHAIN_DEPTH 16
#define SIGMA_MAX_TIMESPAN_SECONDS (10 * 366 * 86400LL)
#define SIGMA_MAX_GROUP_EVENTS 100000 /* in one window */
#define SIGMA_MAX_EVIDENCE 1000
#define SIGMA_DEFAULT_EVIDENCE 10
#define SIGMA_DEFAULT_STATE_BYTES ((size_t)64 << 20)

#endif
