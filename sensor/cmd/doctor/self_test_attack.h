/* The self-test's mock servers, and the hijacked agent that visits them with made-up secrets. */
#ifndef STRAYFLOW_CMD_DOCTOR_SELF_TEST_ATTACK_H
#define STRAYFLOW_CMD_DOCTOR_SELF_TEST_ATTACK_H

#include "base/error.h"

/* Kept for documentation (RFC 5737), as the collector's address is. */
#define SELF_TEST_METADATA "192.0.2.10"

/* Moves this thread to a new network namespace. Returns the socket on which the mocks listen. */
int self_test_open_mocks(struct error *error);
/* Runs the agent, as a child in the cgroup, to its end. */
int self_test_attack(int listener, const char *cgroup, struct error *error);

#endif
