#include "support/input_fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

struct input *input_fixture(struct bytes content)
{
	static char path[32]; /* an input borrows its path */
	struct input *in;
	struct error error;
	int fd = memfd_create("fixture", MFD_CLOEXEC);

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (fd < 0 || file_write_all(fd, content) || input_open(&in, path, &error))
		abort();
	close(fd);
	return in;
}
