/* The files of container engines. The first byte chooses the kind. */
#include <stdlib.h>

#include "fuzz.h"
#include "source/process/container_state.h"

static size_t containers(struct bytes input)
{
	struct container_state state = { 0 };
	size_t found = 0;

	if (input.len)
		container_state_parse(input.p[0] % CONTAINER_FILE_COUNT, bytes_after(input, 1),
		                      BYTES("ab"), &state);
	for (size_t i = 0; i < CONTAINER_NAME_COUNT; i++) {
		if (state.names[i][CONTAINER_NAME_SIZE - 1] || strpbrk(state.names[i], " \n\033"))
			abort();
		found += strlen(state.names[i]);
	}
	return found;
}
FUZZ_TARGET("containers", containers, "sensor/source/process/container_state.c")
