/* What the advisories say of the packages that an agent has loaded. */
#ifndef STRAYFLOW_ENRICH_EXPOSURE_H
#define STRAYFLOW_ENRICH_EXPOSURE_H

#include "enrich/knowledge.h"

/* Start with all zeroes. It owns its text. */
struct exposure {
	struct bytes version; /* the framework's; empty if it is unknown */
	struct text_list packages, ids;
	enum level severity; /* the highest, if there are ids */
	bool is_complete;    /* every version is known */
	struct arena arena;
};

/* `packages` is a list as packages/package.h has it. */
void exposure_judge(struct exposure *x, const struct knowledge *k, struct bytes framework,
                    struct bytes packages);
void exposure_free(struct exposure *x);

/* Sets the version and the advisories' ids. The event borrows them. */
void exposure_mark(const struct exposure *x, struct event *e);
/* The same, and what only the inventory has: the packages, the severity and the verdict. */
void exposure_describe(const struct exposure *x, struct event *e);

#endif
