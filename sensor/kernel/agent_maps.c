#include "kernel/agent_maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "kernel/key_set.h"
#include "kernel/pins.h"

enum {
	MARKS,
	OPENS,
	PACKAGES,
	MAP_COUNT
};

static const struct {
	const char *name;
	enum bpf_map_type type;
	unsigned key_size, value_size, entries;
} maps[MAP_COUNT] = {
	[MARKS] = { "agent_marks", BPF_MAP_TYPE_HASH, sizeof(struct process_key),
	            sizeof(struct agent_mark), AGENT_MARKS_MAX },
	[OPENS] = { "agent_opens", BPF_MAP_TYPE_LRU_HASH, sizeof(struct open_key),
	            sizeof(struct open_facts), AGENT_OPENS_MAX },
	[PACKAGES] = { "agent_packages", BPF_MAP_TYPE_HASH, sizeof(uint64_t), sizeof(uint8_t),
	               PACKAGES_MAX },
};

/* The privileged process's handlers have no context, so these belong to the whole process. */
static int fds[MAP_COUNT] = { -1, -1, -1 };

int agent_maps_create(void)
{
	for (int i = 0; i < MAP_COUNT; i++) {
		fds[i] = pins_find_map(maps[i].name, maps[i].type, maps[i].key_size,
		                       maps[i].value_size);
		if (fds[i] < 0)
			fds[i] = bpf_map_create(maps[i].type, maps[i].name, maps[i].key_size,
			                        maps[i].value_size, maps[i].entries, NULL);
		if (fds[i] < 0) {
			int err = -errno;

			agent_maps_close();
			return err;
		}
	}
	return 0;
}

int agent_maps_pin(void)
{
	int err = 0;

	for (int i = 0; !err && i < MAP_COUNT; i++)
		err = pins_keep(maps[i].name, fds[i]);
	return err;
}

int agent_maps_last_fd(void)
{
	int last = -1;

	for (int i = 0; i < MAP_COUNT; i++)
		last = fds[i] > last ? fds[i] : last;
	return last;
}

bool agent_maps_hold(int fd)
{
	return fd == fds[MARKS] || fd == fds[OPENS] || fd == fds[PACKAGES];
}

void agent_maps_close(void)
{
	for (int i = 0; i < MAP_COUNT; i++) {
		if (fds[i] >= 0)
			close(fds[i]);
		fds[i] = -1;
	}
}

/* libbpf closes its descriptor with the object, so something harmless takes that number. */
static int take_descriptor(const struct bpf_map *map)
{
	int harmless = eventfd(0, EFD_CLOEXEC);
	int err = harmless < 0 || dup3(harmless, bpf_map__fd(map), O_CLOEXEC) < 0 ? -errno : 0;

	if (harmless >= 0)
		close(harmless);
	return err;
}

int agent_maps_load(struct bpf_object *object)
{
	int err = 0;

	for (int i = 0; !err && i < MAP_COUNT && fds[i] >= 0; i++)
		err = bpf_map__reuse_fd(bpf_object__find_map_by_name(object, maps[i].name), fds[i]);
	if (!err)
		err = bpf_object__load(object);
	for (int i = 0; !err && i < MAP_COUNT; i++)
		err = take_descriptor(bpf_object__find_map_by_name(object, maps[i].name));
	return err;
}

int agent_maps_set_packages(const uint64_t *packages, size_t count)
{
	return fds[PACKAGES] < 0 ? 0 : key_set_replace(fds[PACKAGES], packages, count);
}

int agent_maps_mark(const struct process_key *process, const struct process_key *agent)
{
	int err = bpf_map_update_elem(fds[MARKS], process, &(struct agent_mark){ .agent = *agent },
	                              BPF_NOEXIST);

	if (err && err != -EEXIST)
		return err;
	return bpf_map_update_elem(fds[OPENS], &(struct open_key){ .opener = *process },
	                           &(struct open_facts){ 0 }, BPF_ANY);
}

bool agent_maps_is_marked(const struct process_key *process)
{
	struct agent_mark mark;

	return !bpf_map_lookup_elem(fds[MARKS], process, &mark);
}

void agent_maps_unmark(const struct process_key *process)
{
	bpf_map_delete_elem(fds[MARKS], process);
}

bool agent_maps_find_open(const struct open_key *key, struct open_facts *out)
{
	return key->inode &&
	       !bpf_map_lookup_elem(fds[OPENS], &(struct open_key){ .opener = key->opener }, out) &&
	       !bpf_map_lookup_elem(fds[OPENS], key, out);
}
