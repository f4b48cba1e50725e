/* Checks that --enforce block can be enforced, and looks for rules that a crash left in force. */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_GATE_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_GATE_H

#include "cmd/doctor/findings.h"

/* Reads `d->ebpf`. */
void doctor_check_gate(struct doctor *d);

#endif
