/* Advisories in the Open Source Vulnerability format (https://ossf.github.io/osv-schema/). */
#ifndef STRAYFLOW_PACKAGES_ADVISORIES_H
#define STRAYFLOW_PACKAGES_ADVISORIES_H

#include "base/ytree.h"
#include "event/alert.h"
#include "packages/package.h"

/* What one record says of one package. It borrows from the record's tree. */
struct advisory {
	struct advisory *next;
	struct package package; /* with no version */
	struct bytes id;        /* the CVE, if the record names one */
	struct bytes summary;
	enum level severity;
	const struct ytree *ranges, *versions;
};

/*
 * Puts a record's advisories at the head of the list. It adds none for a withdrawn record, or for
 * another ecosystem.
 */
int advisories_add(struct advisory **list, const struct ytree *record, struct arena *arena,
                   struct error *error);

/* False if the package's version is unknown. */
bool advisory_covers(const struct advisory *a, const struct package *p);
/* The first version after the package's that the record calls fixed, or empty. */
struct bytes advisory_fixed_in(const struct advisory *a, const struct package *p);

#endif
