/*
 * Which DNS servers are the host's. An agent can run a server of its own, or ask a stranger's, and
 * have it put any name at any address.
 */
#ifndef STRAYFLOW_ENRICH_RESOLVERS_H
#define STRAYFLOW_ENRICH_RESOLVERS_H

#include "base/lru.h"
#include "enrich/target.h"

#define RESOLVERS_MAX_CONFIGURED 16

struct resolvers {
	struct address configured[RESOLVERS_MAX_CONFIGURED]; /* on this host */
	size_t configured_count;
	struct lru shared; /* the addresses that other programs than agents ask */
	struct lru first;  /* by agent: the unknown server that it asked first */
};

int resolvers_init(struct resolvers *r, struct counter *evicted);
void resolvers_free(struct resolvers *r);
/* Reads this host's resolv.conf, which counts for live traffic only. */
void resolvers_read_host(struct resolvers *r);

/* For a look-up, or a connection that carries one: whether the server is one of the host's. */
bool resolvers_trust(struct resolvers *r, const struct knowledge *k, const struct place *server,
                     const struct event *e);
/* Sets the fields of a connection to a resolver, and returns whether it is one. */
bool resolvers_judge(struct resolvers *r, const struct knowledge *k, const struct target *t,
                     struct event *e);

/*
 * For enforcement. Live, only a configured or declared one is open, as in the kernel's rules. A
 * recording does not say which were configured, so there it is each that is trusted.
 */
bool resolvers_may_be_reached(struct resolvers *r, const struct knowledge *k,
                              const struct place *server, const struct event *e);

#endif
