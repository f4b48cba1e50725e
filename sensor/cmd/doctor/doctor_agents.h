/* Says of the agents that run now whether their TLS can be read. */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_AGENTS_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_AGENTS_H

#include "cmd/doctor/findings.h"
#include "enrich/knowledge.h"

/* Prints nothing unless TLS is to be read and the eBPF hooks work. */
void doctor_check_agents(struct doctor *d, const struct knowledge *k);

#endif
