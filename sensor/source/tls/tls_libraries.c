#include "source/tls/tls_libraries.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"
#include "source/tls/libssl_plan.h"

#define FAILURES_ONE_IN 20

_Static_assert(TLS_MAX_SITES <= PRIVSEP_MAX_FDS, "one reply has all of a library's events");

static bool is_among(const struct tls_file *files, size_t count, const struct tls_file *file)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(files[i].id, file->id))
			return true;
	return false;
}

/* The copy is sealed, so nobody can change or shorten it meanwhile. */
static int plan_from_copy(int copy, struct libssl_plan *plan)
{
	struct stat info;

	if (fstat(copy, &info) || !info.st_size)
		return -ENOEXEC;
	size_t size = (size_t)info.st_size;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, copy, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	bool found = libssl_plan_make(bytes_make(bytes, size), plan);
	munmap(bytes, size);
	return found ? 0 : -ENOEXEC;
}

static int attach(struct tls_libraries *l, const struct libssl_plan *plan, const int *perf_events)
{
	struct tls_uprobe uprobes[TLS_MAX_SITES] = { 0 };

	for (size_t i = 0; i < plan->count; i++)
		uprobes[i] = (struct tls_uprobe){ perf_events[i], plan->functions[i],
			                          plan->sites[i].at_return };
	return tls_hooks_probe(l->hooks, uprobes, plan->count);
}

static int probe_file(struct tls_libraries *l, uint32_t pid, const struct tls_file *file,
                      struct privsep_reply *reply)
{
	struct privsep_request request = { .handler = &libssl_copy_handler,
		                           .numbers = { pid },
		                           .text = bytes_of(file->id) };
	struct libssl_identity identity;
	struct libssl_plan plan = { 0 };

	if (l->probes == TLS_MAX_LIBRARIES)
		return -ENOSPC;
	int err = privsep_ask(request, reply);
	if (err || (err = plan_from_copy(reply->fds[0], &plan)))
		return err;
	memcpy(&identity, reply->data.p, sizeof(identity));
	request.handler = &libssl_probe_handler;
	request.numbers[1] = identity.device;
	request.numbers[2] = identity.inode;
	request.more = bytes_make(plan.sites, plan.count * sizeof(*plan.sites));
	err = privsep_ask(request, reply);
	return err ? err : attach(l, &plan, reply->fds);
}

static const char *explain(int err)
{
	switch (err) {
	case -ENOSPC:
		return "too many copies of libssl are probed already";
	case -ENOEXEC:
		return "it is no 64-bit library with OpenSSL's functions";
	case -EFBIG:
		return "it is larger than 64 MiB";
	case -EREMOTE:
		return "it is on a FUSE mount";
	case -ETIMEDOUT:
		return "its file system did not answer in time";
	case -EOPNOTSUPP:
		return "this kernel has no uprobes, or /sys is not mounted";
	case -EPERM:
	case -EACCES:
		return "it needs CAP_SYS_ADMIN and CAP_SYS_PTRACE";
	default:
		return strerror(-err);
	}
}

/* False if the process no longer has the file where it was a moment ago. */
static bool probe(struct tls_libraries *l, uint32_t pid, const struct tls_file *file,
                  struct bytes path)
{
	struct privsep_reply reply = { 0 };
	int64_t began = timestamp_monotonic();
	int err = probe_file(l, pid, file, &reply);

	privsep_reply_free(&reply);
	if (!err) {
		l->probed[l->probes++] = *file;
		counter_set(l->probed_count, l->probes);
		log_info("reading agents' TLS through %.*s", BYTES_ARG(path));
		return true;
	}
	duty_cycle_charge(&l->failures, began, timestamp_monotonic());
	if (err == -ESRCH)
		return false;
	if (l->refusals < TLS_MAX_REFUSED)
		log_warning("cannot read TLS through %.*s of process %u: %s", BYTES_ARG(path), pid,
		            explain(err));
	l->refused[l->refusals++ % TLS_MAX_REFUSED] = *file;
	counter_add(l->refused_count, 1);
	return true;
}

static bool is_known(const struct tls_libraries *l, const struct tls_file *file)
{
	return is_among(l->probed, l->probes, file) || is_among(l->refused, TLS_MAX_REFUSED, file);
}

/* Sets `missed` if a library's mappings changed under it. */
static int search_once(struct tls_libraries *l, uint32_t pid, bool *missed)
{
	int err = privsep_ask(
		(struct privsep_request){ .handler = &libssl_list_handler, .numbers = { pid } },
		&l->list);

	*missed = false;
	for (struct bytes rest = buffer_bytes(&l->list.data); rest.len;) {
		struct bytes id = bytes_split(&rest, '\n'), path = bytes_split(&rest, '\n');
		struct tls_file file;

		snprintf(file.id, sizeof(file.id), "%.*s", BYTES_ARG(id));
		if (is_known(l, &file))
			continue;
		if (!duty_cycle_allows(&l->failures, timestamp_monotonic()))
			return -EAGAIN;
		*missed |= !probe(l, pid, &file, path);
	}
	return err;
}

int tls_libraries_search(struct tls_libraries *l, uint32_t pid)
{
	bool missed = true;
	int err = 0;

	l->failures.one_in = FAILURES_ONE_IN;
	for (int tries = 0; !err && missed && tries < 4; tries++)
		err = search_once(l, pid, &missed);
	return err;
}

void tls_libraries_free(struct tls_libraries *l)
{
	privsep_reply_free(&l->list);
}
