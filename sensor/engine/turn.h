/* A token that threads pass round in a fixed order. Only its holder may do a certain step. */
#ifndef STRAYFLOW_ENGINE_TURN_H
#define STRAYFLOW_ENGINE_TURN_H

#include <stdalign.h>
#include <stdatomic.h>

/* One thread's place in the round. */
struct turn {
	alignas(64) atomic_int state;
};

/* Returns once the turn has been given, with all that the giver wrote before. */
void turn_take(struct turn *t);
void turn_give(struct turn *t);

#endif
