#include "source/process/fd_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "kernel/cgroup.h"
#include "source/process/duty_cycle.h"
#include "source/process/inspect.h"

#define SCAN_ONE_IN 20
#define RECENT 4
#define MAX_CGROUP_DEPTH 32
#define MAX_PID_LIST ((size_t)8 << 20)
/* How long it is believed that no watched process holds a socket. */
#define NEGATIVE_CACHE_TIME (2 * SECOND)

struct cached_socket {
	struct table_node node;
	uint32_t inode;
	uint32_t pid, fd; /* the pid is 0 if a whole scan did not find it */
	int64_t cached_at;
};

struct fd_scan {
	int cgroup_fd; /* -1 for the whole host */
	struct table table;
	struct counter *stats;
	struct duty_cycle duty_cycle;
	uint32_t recent[RECENT]; /* the latest owners: the likeliest to have a new socket */
	unsigned next_recent;
	struct buffer pids, file;
	struct privsep_reply reply;
};

static struct cached_socket *cached_socket_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct cached_socket, node);
}

static void free_cached_socket(struct table_node *node)
{
	free(cached_socket_of(node));
}

int fd_scan_open(struct fd_scan **out, const char *cgroup, size_t max, struct counter *stats,
                 struct error *error)
{
	struct fd_scan *scan = malloc(sizeof(*scan));

	if (!scan)
		return error_no_memory(error);
	*scan = (struct fd_scan){ .cgroup_fd = -1,
		                  .stats = stats,
		                  .duty_cycle.one_in = SCAN_ONE_IN };
	int err = table_init(&scan->table, max) ? error_no_memory(error) : 0;
	if (!err && cgroup) {
		scan->cgroup_fd = cgroup_open(cgroup, error);
		err = scan->cgroup_fd < 0 ? scan->cgroup_fd : 0;
	}
	if (err) {
		fd_scan_close(scan);
		return err;
	}
	*out = scan;
	return 0;
}

void fd_scan_close(struct fd_scan *scan)
{
	if (!scan)
		return;
	if (scan->cgroup_fd >= 0)
		close(scan->cgroup_fd);
	table_free(&scan->table, free_cached_socket);
	buffer_free(&scan->pids);
	buffer_free(&scan->file);
	privsep_reply_free(&scan->reply);
	free(scan);
}

static uint64_t hash_of(const struct fd_scan *scan, uint32_t inode)
{
	return table_hash(&scan->table, bytes_make(&inode, sizeof(inode)));
}

static struct cached_socket *cache_find(struct fd_scan *scan, uint32_t inode)
{
	struct table_node *n = table_find(&scan->table, hash_of(scan, inode));

	while (n && cached_socket_of(n)->inode != inode)
		n = table_find_next(n);
	if (n)
		table_touch(&scan->table, n);
	return n ? cached_socket_of(n) : NULL;
}

static void cache_remove(struct fd_scan *scan, struct table_node *node)
{
	table_remove(&scan->table, node);
	free_cached_socket(node);
}

/* Of several processes that share a socket, the first one found stays its owner. */
static void cache_add(struct fd_scan *scan, struct cached_socket found)
{
	struct cached_socket *known = cache_find(scan, found.inode);

	if (known && known->pid)
		return;
	if (known) {
		cache_remove(scan, &known->node);
	} else if (table_full(&scan->table)) {
		cache_remove(scan, scan->table.oldest);
		counter_add(&scan->stats[PROC_STAT_SOCKETS_EVICTED], 1);
	}
	struct cached_socket *copy = malloc(sizeof(*copy));
	if (!copy) {
		counter_add(&scan->stats[PROC_STAT_FAILURES], 1);
		return;
	}
	*copy = found;
	table_insert(&scan->table, &copy->node, hash_of(scan, found.inode));
	counter_set(&scan->stats[PROC_STAT_SOCKETS], scan->table.count);
}

static uint32_t number_in(struct bytes text)
{
	uint64_t number;

	return bytes_to_number(text, UINT32_MAX, &number) ? (uint32_t)number : 0;
}

/* Caches the sockets of a process until it comes to the wanted one. True if it does. */
static bool read_descriptors(struct fd_scan *scan, uint32_t pid, uint32_t fd, uint32_t wanted)
{
	struct inspect_socket s = { 0 };

	inspect_sockets(pid, fd, wanted, &scan->reply);
	for (size_t at = 0; at + sizeof(s) <= scan->reply.data.len; at += sizeof(s)) {
		memcpy(&s, scan->reply.data.p + at, sizeof(s));
		if (fd == INSPECT_ALL_FDS)
			cache_add(scan, (struct cached_socket){
						.inode = s.inode, .pid = pid, .fd = s.fd });
	}
	return s.inode == wanted;
}

static void list_pid(struct fd_scan *scan, struct bytes text)
{
	uint32_t pid = number_in(text);

	if (pid && scan->pids.len < MAX_PID_LIST)
		buffer_add(&scan->pids, bytes_make(&pid, sizeof(pid)));
}

static void list_cgroup(struct fd_scan *scan, int parent, const char *name, int depth)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		if (fd >= 0)
			close(fd);
		return;
	}
	file_read_at(fd, "cgroup.procs", MAX_PID_LIST, &scan->file);
	for (struct bytes rest = buffer_bytes(&scan->file); rest.len;)
		list_pid(scan, bytes_split(&rest, '\n'));
	for (struct dirent *entry; depth < MAX_CGROUP_DEPTH && (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			list_cgroup(scan, fd, entry->d_name, depth + 1);
	closedir(folder);
}

static void list_host(struct fd_scan *scan)
{
	for (uint32_t last = 0;
	     scan->pids.len < MAX_PID_LIST && !inspect_list(last, &scan->reply);) {
		struct bytes more = buffer_bytes(&scan->reply.data);

		buffer_add(&scan->pids, more);
		if (more.len < PRIVSEP_MAX_DATA)
			break;
		memcpy(&last, more.p + more.len - sizeof(last), sizeof(last));
	}
}

static bool is_recent(const struct fd_scan *scan, uint32_t pid)
{
	for (size_t i = 0; i < RECENT; i++)
		if (scan->recent[i] == pid)
			return true;
	return false;
}

/* Tries the latest owners, then the rest from the highest pid down, which is mostly the newest. */
static uint32_t search(struct fd_scan *scan, uint32_t inode)
{
	buffer_clear(&scan->pids);
	if (scan->cgroup_fd >= 0)
		list_cgroup(scan, scan->cgroup_fd, ".", 0);
	else
		list_host(scan);
	const uint32_t *pids = (const uint32_t *)(const void *)scan->pids.p;

	for (int round = 0; round < 2; round++)
		for (size_t i = scan->pids.len / sizeof(*pids); i--;)
			if (is_recent(scan, pids[i]) == (round == 0) &&
			    read_descriptors(scan, pids[i], INSPECT_ALL_FDS, inode))
				return pids[i];
	return 0;
}

uint32_t fd_scan_find(struct fd_scan *scan, uint32_t inode)
{
	struct cached_socket *known = cache_find(scan, inode);
	int64_t began = timestamp_monotonic();

	if (known && (known->pid ? read_descriptors(scan, known->pid, known->fd, inode)
	                         : began - known->cached_at < NEGATIVE_CACHE_TIME))
		return known->pid;
	if (known)
		cache_remove(scan, &known->node);
	if (!duty_cycle_allows(&scan->duty_cycle, began)) {
		counter_add(&scan->stats[PROC_STAT_SCANS_SKIPPED], 1);
		return 0;
	}
	counter_add(&scan->stats[PROC_STAT_SCANS], 1);
	uint32_t pid = search(scan, inode);
	duty_cycle_charge(&scan->duty_cycle, began, timestamp_monotonic());
	if (!pid)
		cache_add(scan, (struct cached_socket){ .inode = inode, .cached_at = began });
	else if (!is_recent(scan, pid))
		scan->recent[scan->next_recent++ % RECENT] = pid;
	return pid;
}
