/* Checks followed logs, outputs and the state folder. Creates nothing, and sends no record. */
#ifndef STRAYFLOW_CMD_DOCTOR_DOCTOR_FILES_H
#define STRAYFLOW_CMD_DOCTOR_DOCTOR_FILES_H

#include "cmd/doctor/findings.h"

void doctor_check_logs(struct doctor *d);
void doctor_check_outputs(struct doctor *d);

#endif
