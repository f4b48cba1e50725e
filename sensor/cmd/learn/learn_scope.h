/* The narrowest service or filter that covers an event. Text lives in the patterns' arena. */
#ifndef STRAYFLOW_CMD_LEARN_LEARN_SCOPE_H
#define STRAYFLOW_CMD_LEARN_LEARN_SCOPE_H

#include "cmd/learn/learn_pattern.h"

struct learn_scope {
	struct bytes yaml;    /* the lines that name the agent and the destination */
	struct bytes request; /* a YAML value; empty if the event is no request */
};

/* For people, and redacted. */
struct bytes learn_scope_who(struct learn_patterns *p, const struct event *e);
struct bytes learn_scope_where(struct learn_patterns *p, const struct event *e);

/* Whether an agent used an internal service that nobody has declared. */
bool learn_scope_is_undeclared(const struct event *e);
/* Whether that service is a proxy, which took the event on to the outside. */
bool learn_scope_is_proxied(const struct event *e);

/* Each is false if it cannot cover the event without covering much else. */
bool learn_scope_of_service(struct learn_patterns *p, const struct event *e,
                            struct learn_scope *out);
bool learn_scope_of_filter(struct learn_patterns *p, const struct event *e,
                           struct learn_scope *out);
/* NAME:PORT of a request's server, or none. */
struct bytes learn_scope_named_place(struct learn_patterns *p, const struct event *e);
/* A row for an outside server, by its name. */
bool learn_scope_of_receiver(struct learn_patterns *p, const struct event *e,
                             struct learn_scope *out);

/* A row at a place that the policy has named. With `only_reach`, it lists no real request. */
bool learn_scope_of_place(struct learn_patterns *p, const struct event *e, struct bytes at,
                          bool only_reach, struct learn_scope *out);

#endif
