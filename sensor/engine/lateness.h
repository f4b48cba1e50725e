/* An input is read in its own order, so one of its items can come after later ones of another. */
#ifndef STRAYFLOW_ENGINE_LATENESS_H
#define STRAYFLOW_ENGINE_LATENESS_H

#include "base/counters.h"

/* Start with all zeroes. */
struct lateness {
	const char *leader;    /* the input that has got furthest */
	int64_t latest, other; /* how far that has got, and how far any other */
	struct counter *counter;
	bool said;
};

int lateness_init(struct lateness *l, struct counters *counters);
/* Counts an item that is late. Inputs are told apart by the address of their path. */
void lateness_note(struct lateness *l, const char *path, int64_t time);

#endif
