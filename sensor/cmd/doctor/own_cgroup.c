#include "cmd/doctor/own_cgroup.h"

#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int own_cgroup_make(char path[PATH_MAX], struct error *error)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	int err = error_set(error, -ENOENT, "no cgroup2 hierarchy is mounted");
	struct mntent mount;
	char text[2 * PATH_MAX];

	while (mounts && err && getmntent_r(mounts, &mount, text, sizeof(text))) {
		if (strcmp(mount.mnt_type, "cgroup2") != 0)
			continue;
		snprintf(path, PATH_MAX, "%s/strayflow-doctor-XXXXXX", mount.mnt_dir);
		err = mkdtemp(path) ? 0
		                    : error_set(error, -EPERM, "cannot make a cgroup in %s: %m",
		                                mount.mnt_dir);
	}
	if (mounts)
		endmntent(mounts);
	if (!err)
		chmod(path, 0755); /* as other cgroups are, for a daemon that has dropped root */
	return err;
}
