/* An eBPF hash map that is used as a set of 64-bit keys. Its values are one byte. */
#ifndef STRAYFLOW_KERNEL_KEY_SET_H
#define STRAYFLOW_KERNEL_KEY_SET_H

#include <stddef.h>
#include <stdint.h>

#define KEY_SET_MAX 1024

/* A key that stays in the set is never out of the map, so no program misses it meanwhile. */
int key_set_replace(int map, const uint64_t *keys, size_t count);

#endif
