#include "source/tls/tls_libraries.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"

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
static int plan_from_copy(int copy, struct tls_plan *plan)
{
	struct stat info;

	if (fstat(copy, &info) || !info.st_size)
		return -ENOEXEC;
	size_t size = (size_t)info.st_size;
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, copy, 0);
	if (bytes == MAP_FAILED)
		return -errno;
	bool found = tls_hooks_plan(bytes_make(bytes, size), plan);
	munmap(bytes, size);
	return found ? 0 : -ENOEXEC;
}

static int probe_file(struct tls_libraries *l, uint32_t pid, const struct tls_file *file,
                      struct privsep_reply *reply)
{
	struct privsep_request request = { .kind = PRIVSEP_LIBRARY_COPY,
		                           .numbers = { pid },
		                           .text = bytes_of(file->id) };
	struct libssl_identity identity;
	struct tls_plan plan = { 0 };

	if (l->probes == TLS_MAX_LIBRARIES)
		return -ENOSPC;
	int err = privsep_ask(request, inspect_serve_libssl_copy, reply);
	if (err || (err = plan_from_copy(reply->fds[0], &plan)))
		return err;
	memcpy(&identity, reply->data.p, sizeof(identity));
	request.kind = PRIVSEP_LIBRARY_PROBE;
	request.numbers[1] = identity.device;
	request.numbers[2] = identity.inode;
	request.more = bytes_make(plan.sites, plan.count * sizeof(*plan.sites));
	err = privsep_ask(request, inspect_serve_libssl_probe, reply);
	return err ? err : tls_hooks_probe(l->hooks, &plan, reply->fds);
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
	budget_spend(&l->failures, began, timestamp_monotonic());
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
		(struct privsep_request){ .kind = PRIVSEP_LIBRARY_LIST, .numbers = { pid } },
		inspect_serve_libssl_list, &l->list);

	*missed = false;
	for (struct bytes rest = buffer_bytes(&l->list.data); rest.len;) {
		struct bytes id = bytes_split(&rest, '\n'), path = bytes_split(&rest, '\n');
		struct tls_file file;

		snprintf(file.id, sizeof(file.id), "%.*s", BYTES_ARG(id));
		if (is_known(l, &file))
			continue;
		if (!budget_allows(&l->failures, timestamp_monotonic()))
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
