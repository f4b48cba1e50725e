#include "cmd/doctor/doctor_gate.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "kernel/gate.h"
#include "kernel/pins.h"

static void check_kernel(struct doctor *d)
{
	struct error error;

	if (!d->ebpf) {
		doctor_say(d, VERDICT_FAIL, "--enforce block needs the eBPF hooks");
		return;
	}
	if (gate_probe(&error)) {
		doctor_say(d, VERDICT_FAIL, "--enforce block cannot be enforced: %s", error.text);
		return;
	}
	doctor_say(d, VERDICT_OK, "the address rules of --enforce block load");
	if (!gate_has_unix_hooks()) {
		doctor_say(d, VERDICT_WARN,
		           "this kernel cannot refuse a connection to a Unix socket");
		doctor_fix("use Linux 6.7 or later; until then 'run' starts only with "
		           "--define 'internal_services=unix:/*'");
	}
	if (!pins_can_be_kept()) {
		doctor_say(d, VERDICT_WARN,
		           "the address rules would end if the sensor were killed");
		doctor_fix(
			"mount the BPF file system at /sys/fs/bpf, writable; give a container the "
			"host's");
	}
}

static void check_leftovers(struct doctor *d)
{
	struct buffer names = { 0 };
	char path[PATH_MAX];
	int fd = open(PINS_FOLDERS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd >= 0)
		file_list_fd(fd, &names);
	for (size_t at = 0; at < names.len; at += strlen((char *)names.p + at) + 1) {
		snprintf(path, sizeof(path), PINS_FOLDERS "/%s", (char *)names.p + at);
		if (names.p[at] == '.' || !pins_are_abandoned(path))
			continue;
		doctor_say(d, VERDICT_WARN,
		           "a daemon that has ended left its address rules in force");
		doctor_fix("start it again with the same --state-dir, or lift them: rm -r %s",
		           path);
	}
	buffer_free(&names);
}

void doctor_check_gate(struct doctor *d)
{
	if (d->config->detection.enforce.mode == ENFORCE_BLOCK)
		check_kernel(d);
	check_leftovers(d);
}
