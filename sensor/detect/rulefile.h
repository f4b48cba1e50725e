/* Tells the YAML files of a rule folder apart. Ours start a line with their kind and version. */
#ifndef STRAYFLOW_DETECT_RULEFILE_H
#define STRAYFLOW_DETECT_RULEFILE_H

#include "base/ytree.h"

enum rulefile_kind {
	RULEFILE_SIGMA,
	RULEFILE_MAPPINGS,  /* strayflow_mappings: 1 */
	RULEFILE_KNOWLEDGE, /* strayflow_knowledge: 1 */
	RULEFILE_TESTS,     /* strayflow_tests: 1 */
	RULEFILE_ADVISORY,  /* a record of OSV, in JSON or YAML, which has no mark of ours */
};

/* Whether a file of this name, found in a folder, is read. */
bool rulefile_wanted(const char *name);
/* Such a file of a folder is used only if it is an advisory. */
bool rulefile_is_json(const char *name);
enum rulefile_kind rulefile_kind(struct bytes text);
/* Up to the "---" that starts a second document. */
struct bytes rulefile_first_document(struct bytes text);
/* Parses a file that is not Sigma, and checks its version. */
int rulefile_parse(const struct ytree **out, enum rulefile_kind kind, struct arena *arena,
                   const char *path, struct bytes text, struct error *error);

#endif
