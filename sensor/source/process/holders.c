#include "source/process/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "kernel/cgroup.h"
#include "source/process/budget.h"
#include "source/process/inspect.h"

#define SCAN_ONE_IN 20
#define RECENT 4
#define MAX_CGROUP_DEPTH 32
#define MAX_PID_LIST ((size_t)8 << 20)
/* How long it is believed that no watched process holds a socket. */
#define UNHELD_KEPT (2 * SECOND)

struct holding {
	struct table_node node;
	uint32_t inode;
	uint32_t pid, fd; /* the pid is 0 if a whole scan did not find it */
	int64_t noted;
};

struct holders {
	int cgroup_fd; /* -1 for the whole host */
	struct table table;
	struct counter *stats;
	struct budget budget;
	uint32_t recent[RECENT]; /* the latest holders: the likeliest to have a new socket */
	unsigned next_recent;
	struct buffer pids, file;
	struct privsep_reply reply;
};

static struct holding *holding_of(struct table_node *node)
{
	return CONTAINER_OF(node, struct holding, node);
}

static void free_holding(struct table_node *node)
{
	free(holding_of(node));
}

int holders_open(struct holders **out, const char *cgroup, size_t max, struct counter *stats,
                 struct error *error)
{
	struct holders *h = malloc(sizeof(*h));

	if (!h)
		return error_no_memory(error);
	*h = (struct holders){ .cgroup_fd = -1, .stats = stats, .budget.one_in = SCAN_ONE_IN };
	int err = table_init(&h->table, max) ? error_no_memory(error) : 0;
	if (!err && cgroup) {
		h->cgroup_fd = cgroup_open(cgroup, error);
		err = h->cgroup_fd < 0 ? h->cgroup_fd : 0;
	}
	if (err) {
		holders_close(h);
		return err;
	}
	*out = h;
	return 0;
}

void holders_close(struct holders *h)
{
	if (!h)
		return;
	if (h->cgroup_fd >= 0)
		close(h->cgroup_fd);
	table_free(&h->table, free_holding);
	buffer_free(&h->pids);
	buffer_free(&h->file);
	privsep_reply_free(&h->reply);
	free(h);
}

static uint64_t hash_of(const struct holders *h, uint32_t inode)
{
	return table_hash(&h->table, bytes_make(&inode, sizeof(inode)));
}

static struct holding *recall(struct holders *h, uint32_t inode)
{
	struct table_node *n = table_find(&h->table, hash_of(h, inode));

	while (n && holding_of(n)->inode != inode)
		n = table_find_next(n);
	if (n)
		table_touch(&h->table, n);
	return n ? holding_of(n) : NULL;
}

static void forget(struct holders *h, struct table_node *node)
{
	table_remove(&h->table, node);
	free_holding(node);
}

/* Of several holders, the first one found stays. */
static void note(struct holders *h, struct holding found)
{
	struct holding *known = recall(h, found.inode);

	if (known && known->pid)
		return;
	if (known) {
		forget(h, &known->node);
	} else if (table_full(&h->table)) {
		forget(h, h->table.oldest);
		counter_add(&h->stats[PROC_STAT_SOCKETS_EVICTED], 1);
	}
	struct holding *copy = malloc(sizeof(*copy));
	if (!copy) {
		counter_add(&h->stats[PROC_STAT_FAILURES], 1);
		return;
	}
	*copy = found;
	table_insert(&h->table, &copy->node, hash_of(h, found.inode));
	counter_set(&h->stats[PROC_STAT_SOCKETS], h->table.count);
}

static uint32_t number_in(struct bytes text)
{
	uint64_t number;

	return bytes_to_number(text, UINT32_MAX, &number) ? (uint32_t)number : 0;
}

/* Notes the sockets of a process until it comes to the wanted one. True if it does. */
static bool read_descriptors(struct holders *h, uint32_t pid, uint32_t fd, uint32_t wanted)
{
	struct inspect_socket s = { 0 };

	inspect_sockets(pid, fd, wanted, &h->reply);
	for (size_t at = 0; at + sizeof(s) <= h->reply.data.len; at += sizeof(s)) {
		memcpy(&s, h->reply.data.p + at, sizeof(s));
		if (fd == INSPECT_ALL_FDS)
			note(h, (struct holding){ .inode = s.inode, .pid = pid, .fd = s.fd });
	}
	return s.inode == wanted;
}

static void list_pid(struct holders *h, struct bytes text)
{
	uint32_t pid = number_in(text);

	if (pid && h->pids.len < MAX_PID_LIST)
		buffer_add(&h->pids, bytes_make(&pid, sizeof(pid)));
}

static void list_cgroup(struct holders *h, int parent, const char *name, int depth)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		if (fd >= 0)
			close(fd);
		return;
	}
	file_read_at(fd, "cgroup.procs", MAX_PID_LIST, &h->file);
	for (struct bytes rest = buffer_bytes(&h->file); rest.len;)
		list_pid(h, bytes_split(&rest, '\n'));
	for (struct dirent *entry; depth < MAX_CGROUP_DEPTH && (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			list_cgroup(h, fd, entry->d_name, depth + 1);
	closedir(folder);
}

static void list_host(struct holders *h)
{
	for (uint32_t last = 0; h->pids.len < MAX_PID_LIST && !inspect_list(last, &h->reply);) {
		struct bytes more = buffer_bytes(&h->reply.data);

		buffer_add(&h->pids, more);
		if (more.len < PRIVSEP_MAX_DATA)
			break;
		memcpy(&last, more.p + more.len - sizeof(last), sizeof(last));
	}
}

static bool is_recent(const struct holders *h, uint32_t pid)
{
	for (size_t i = 0; i < RECENT; i++)
		if (h->recent[i] == pid)
			return true;
	return false;
}

/* Tries the latest holders, then the rest from the highest pid down, which is mostly the newest. */
static uint32_t search(struct holders *h, uint32_t inode)
{
	buffer_clear(&h->pids);
	if (h->cgroup_fd >= 0)
		list_cgroup(h, h->cgroup_fd, ".", 0);
	else
		list_host(h);
	const uint32_t *pids = (const uint32_t *)(const void *)h->pids.p;

	for (int round = 0; round < 2; round++)
		for (size_t i = h->pids.len / sizeof(*pids); i--;)
			if (is_recent(h, pids[i]) == (round == 0) &&
			    read_descriptors(h, pids[i], INSPECT_ALL_FDS, inode))
				return pids[i];
	return 0;
}

uint32_t holders_find(struct holders *h, uint32_t inode)
{
	struct holding *known = recall(h, inode);
	int64_t began = timestamp_monotonic();

	if (known && (known->pid ? read_descriptors(h, known->pid, known->fd, inode)
	                         : began - known->noted < UNHELD_KEPT))
		return known->pid;
	if (known)
		forget(h, &known->node);
	if (!budget_allows(&h->budget, began)) {
		counter_add(&h->stats[PROC_STAT_SCANS_SKIPPED], 1);
		return 0;
	}
	counter_add(&h->stats[PROC_STAT_SCANS], 1);
	uint32_t pid = search(h, inode);
	budget_spend(&h->budget, began, timestamp_monotonic());
	if (!pid)
		note(h, (struct holding){ .inode = inode, .noted = began });
	else if (!is_recent(h, pid))
		h->recent[h->next_recent++ % RECENT] = pid;
	return pid;
}
