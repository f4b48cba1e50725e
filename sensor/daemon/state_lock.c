/* flock() and fcntl() locks are independent, so one folder carries both. */
#include "daemon/state_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

int state_lock_take(const char *folder, bool follows, struct error *error)
{
	int fd = open(folder, FOLDER_FLAGS);

	if (fd < 0)
		return error_set(error, -EIO, "%s: cannot open it: %m", folder);
	if (follows && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		close(fd);
		return error_set(error, -EBUSY,
		                 "%s: another daemon keeps its checkpoints here; give each its own "
		                 "--state-dir",
		                 folder);
	}
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	return fd;
}

bool state_lock_is_held(int folder)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = openat(folder, ".", FOLDER_FLAGS);

	if (fd < 0)
		return false;
	bool held = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	close(fd);
	return held;
}
