/* Checks privileges, the kernel and interfaces, with the daemon's own code where possible. */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_HOST_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_HOST_H

#include "cmd/doctor/findings.h"

/* Sets `d->ebpf`, which the check of the rules reads. */
void doctor_check_host(struct doctor *d);

#endif
