/*
 * Starts the real daemon with the shipped rules, plays an attack before it, and expects the
 * alerts. All of it happens in a network namespace that has only loopback, and in a new cgroup.
 */
#ifndef STRAYFLOW_CMD_DOCTOR_SELF_TEST_H
#define STRAYFLOW_CMD_DOCTOR_SELF_TEST_H

#include "cmd/doctor/findings.h"

/* The calling thread stays in that namespace. */
void self_test_run(struct doctor *d);

#endif
