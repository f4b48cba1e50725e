#include "cmd/command.h"
#include "cmd/doctor/doctor.h"

static enum exit_status run(struct config *config, struct ytree_texts operands)
{
	(void)operands;
	return doctor_run(config);
}

const struct command command_doctor = {
	.name = "doctor",
	.operands = "",
	.summary = "check what this host lets the sensor see",
	.details = "Checks what 'run' would see with the same options, and says how to fix\n"
		   "what it would not: privileges, kernel hooks, interfaces, logs, rules that\n"
		   "cannot fire, and outputs. It connects to the outputs, but sends no record.\n"
		   "Exits with 1 if a check fails.\n\n"
		   "Examples:\n"
		   "  sudo strayflow doctor -c /etc/strayflow/strayflow.yml\n"
		   "  sudo strayflow doctor --self-test\n",
	.options = FOR_RUN | FOR_DOCTOR,
	.run = run,
};
