/* Finds rules that load, but cannot fire with this configuration on this host. */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_RULES_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_RULES_H

#include "cmd/doctor/findings.h"

void doctor_check_rules(struct doctor *d);

#endif
