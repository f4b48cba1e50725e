/* A rule's attack.* tags as MITRE ATT&CK identifiers. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ATTACK_H
#define STRAYFLOW_OUTPUT_FORMAT_ATTACK_H

#include "base/bytes.h"

enum attack_kind {
	ATTACK_TACTIC,
	ATTACK_TECHNIQUE,
	ATTACK_SUBTECHNIQUE, /* which also stands for its technique */
	ATTACK_GROUP,
	ATTACK_SOFTWARE,
};

#define ATTACK_TECHNIQUE_LENGTH (sizeof("T1552") - 1)

struct attack_tag {
	enum attack_kind kind;
	char id[sizeof("T1552.005")];
	const char *name; /* of a tactic */
};

/* False for any other tag. */
bool attack_parse(const char *tag, struct attack_tag *out);

#endif
