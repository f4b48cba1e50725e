#include "kernel/key_set.h"

#include <bpf/bpf.h>

static bool has_key(const uint64_t *keys, size_t count, uint64_t key)
{
	for (size_t i = 0; i < count; i++)
		if (keys[i] == key)
			return true;
	return false;
}

int key_set_replace(int map, const uint64_t *keys, size_t count)
{
	uint64_t old[KEY_SET_MAX];
	size_t old_count = 0;
	const uint8_t present = 1;
	int err = 0;

	while (old_count < KEY_SET_MAX &&
	       bpf_map_get_next_key(map, old_count ? &old[old_count - 1] : NULL, &old[old_count]) ==
	               0)
		old_count++;
	for (size_t i = 0; i < old_count; i++)
		if (!has_key(keys, count, old[i]))
			bpf_map_delete_elem(map, &old[i]);
	for (size_t i = 0; !err && i < count; i++)
		err = bpf_map_update_elem(map, &keys[i], &present, BPF_ANY);
	return err;
}
