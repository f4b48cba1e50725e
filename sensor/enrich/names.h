/*
 * Which name a server really has. A Host header and a ClientHello are the client's word, so a name
 * counts only where a resolver of the host has put it.
 */
#ifndef STRAYFLOW_ENRICH_NAMES_H
#define STRAYFLOW_ENRICH_NAMES_H

#include "base/lru.h"
#include "enrich/target.h"

struct names {
	struct lru resolved; /* by address and the name that a client would state: the whole name */
	struct lru latest;   /* by address: the name that it was last given for */
	struct lru listed;   /* by address: a declared name that /etc/hosts gives it */
	struct lru inside;   /* by name: the internal address that DNS gave it */
	struct lru hellos;   /* by flow: the name in its ClientHello */
	struct lru tunnels;  /* by flow: the target of its CONNECT */
};

int names_init(struct names *n, struct counter *evicted);
void names_free(struct names *n);

/* Learns from a DNS answer. Only a `trusted` one can vouch for a name. */
void names_note_answer(struct names *n, const struct knowledge *k, struct event *e, bool trusted);
/* For each of an agent's events: follows its flow, and leads a target through the flow's tunnel. */
void names_follow_flow(struct names *n, const struct knowledge *k, struct target *t,
                       struct event *e);
/* Gives a name behind a proxy the internal address that DNS was seen to give it. */
void names_resolve(struct names *n, const struct knowledge *k, struct target *t);

/* The name that DNS has put at the place's address, if the place states no other. Or empty. */
struct bytes names_at(struct names *n, const struct place *p, struct arena *arena);
/* Whatever the client states: the name that DNS has last put at the place's address. Or empty. */
struct bytes names_latest(struct names *n, const struct place *p, struct arena *arena);
/* Notes the declared names of /etc/hosts, which count for what may be reached. */
void names_read_host(struct names *n, const struct knowledge *k);
struct bytes names_listed(struct names *n, const struct place *p, struct arena *arena);
/* Whether the event's Host header and its flow's ClientHello name no other server than `p`. */
bool names_agree(struct names *n, const struct place *p, struct event *e);

#endif
