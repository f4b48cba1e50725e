/* Compiles rule text and runs events through it, for the tests of the Sigma library. */
#ifndef SIGMA_HARNESS_H
#define SIGMA_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "sigma.h"

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* A rule of four lines and a marker; its detection is on the fourth. */
#define DETECTION(name, body)                                                                      \
	"title: " name "\nname: " name "\nlogsource: {category: test}\n"                           \
	"detection: {" body "}\n---\n"
#define SELECTION(name, tests) DETECTION(name, "s: {" tests "}, condition: s")
#define FILTER(body) "title: f\nlogsource: {category: test}\nfilter: {" body "}\n---\n"
#define CORRELATION(name, body) "title: " name "\nname: " name "\ncorrelation: {" body "}\n---\n"

struct engine {
	struct sigma_ruleset *set;
	struct sigma_route *indexed;
	struct sigma_route *unindexed;
	struct sigma_matcher *matcher;
	char diagnostics[4096]; /* "LINE: reason\n" for each */
};

/* Defines the placeholders `hosts` (alpha, b*), `nets` (10.0.0.0/8, ::1) and `none`. */
void engine_open_bytes(struct engine *e, const char *text, size_t len);
void engine_open(struct engine *e, const char *text);

/*
 * Matches an event written `field=value;field=value`, where a field without `=` is null. Fails the
 * test unless the index and the full evaluation agree. `event` must outlive the result.
 */
const struct sigma_hits *engine_match(struct engine *e, const char *event);
void engine_close(struct engine *e);

/* Fails the test unless exactly one rule is refused, and the diagnostics hold `expected`. */
void assert_refused(const char *text, const char *expected);

/* `head`, `count` times `unit`, and `tail`. The caller frees it. */
char *repeat_text(const char *head, const char *unit, size_t count, const char *tail);

/* A seeded generator: a number below `limit`. */
unsigned draw_below(uint64_t *seed, size_t limit);

#endif
