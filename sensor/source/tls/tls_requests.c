#include "source/tls/tls_requests.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/tls_hooks.h"
#include "source/process/agent_requests.h"

_Static_assert(UPROBE_SITES_MAX <= PRIVSEP_MAX_FDS, "one reply can hold all of a file's links");

/* The first number is the pid, and the text is the process's key. */
static int admit_agent(const struct grants *grants, const struct privsep_request *request)
{
	struct process_key process;

	(void)grants;
	if (request->text.len != sizeof(process) || request->numbers[0] > INT32_MAX)
		return -EINVAL;
	memcpy(&process, request->text.p, sizeof(process));
	return agent_requests_check_mark(request->numbers[0], &process);
}

struct probing {
	uint32_t pid;
	const struct uprobe_program *program;
	struct tls_probed probed;
	struct privsep_reply *reply;
};

static enum tls_cause probe_file(void *context, const struct tls_file *file)
{
	struct probing *p = context;
	struct privsep_reply *reply = p->reply;

	for (size_t i = 0; i < p->probed.count; i++)
		if (!memcmp(&p->probed.files[i], &file->id, sizeof(file->id)))
			return TLS_CAUSE_NONE;
	if (p->probed.count == TLS_FILES_MAX)
		return TLS_CAUSE_TOO_MANY;
	if (reply->fd_count + file->plan.count > PRIVSEP_MAX_FDS) {
		p->probed.unfinished = true;
		return TLS_CAUSE_NONE;
	}
	int links = uprobes_attach(p->program, p->pid, file->fd, file->plan.sites, file->plan.count,
	                           reply->fds + reply->fd_count);
	if (links < 0)
		return tls_cause_of_error(links);
	reply->fd_count += (size_t)links;
	p->probed.files[p->probed.count++] = file->id;
	return TLS_CAUSE_NONE;
}

static int serve_probes(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct probing p = { (uint32_t)request->numbers[0], tls_hooks_program(), .reply = reply };

	if (request->more.len != sizeof(p.probed))
		return -EINVAL;
	memcpy(&p.probed, request->more.p, sizeof(p.probed));
	if (!p.program || p.probed.count > TLS_FILES_MAX)
		return -EINVAL;
	p.probed.unfinished = false;
	p.probed.cause = tls_files_walk(p.pid, p.program->may_probe_returns, probe_file, &p);
	buffer_add(&reply->data, bytes_make(&p.probed, sizeof(p.probed)));
	return 0;
}

int tls_request_probes(uint32_t pid, const struct process_key *process, struct tls_probed *probed,
                       struct privsep_reply *reply)
{
	int err =
		privsep_ask((struct privsep_request){ .handler = &tls_probe_handler,
	                                              .numbers = { pid },
	                                              .text = bytes_make(process, sizeof(*process)),
	                                              .more = bytes_make(probed, sizeof(*probed)) },
	                    reply);

	if (!err && reply->data.len != sizeof(*probed))
		return -EIO;
	if (!err)
		memcpy(probed, reply->data.p, sizeof(*probed));
	return err;
}

/* Uncorking a socket that has no cork changes nothing, but makes TCP send. */
static int serve_push(const struct privsep_request *request, struct privsep_reply *reply)
{
	int process = (int)syscall(SYS_pidfd_open, (pid_t)request->numbers[0], 0), corked = 0;
	socklen_t size = sizeof(corked);

	(void)reply;
	if (process < 0)
		return -errno;
	int fd = (int)syscall(SYS_pidfd_getfd, process, (int)request->numbers[1], 0);
	int err = fd < 0 || getsockopt(fd, IPPROTO_TCP, TCP_CORK, &corked, &size) ||
	                          (!corked && setsockopt(fd, IPPROTO_TCP, TCP_CORK, &corked, size))
	                  ? -errno
	                  : 0;
	if (fd >= 0)
		close(fd);
	close(process);
	return err;
}

int tls_request_push(uint32_t pid, const struct process_key *process, uint32_t fd)
{
	struct privsep_reply reply = { 0 };
	int err = privsep_ask(
		(struct privsep_request){ .handler = &tls_push_handler,
	                                  .numbers = { pid, fd },
	                                  .text = bytes_make(process, sizeof(*process)) },
		&reply);

	privsep_reply_free(&reply);
	return err;
}

/* Both touch files that the agent chose, perhaps on a mount that never answers. */
const struct privsep_handler tls_probe_handler = {
	.name = "tls_probe",
	.admit = admit_agent,
	.serve = serve_probes,
	.capabilities = TLS_FILES_CAPABILITIES,
	.syscalls = "bpf perf_event_open close_range capget capset",
	.may_hang = true,
};

const struct privsep_handler tls_push_handler = {
	.name = "tls_push",
	.admit = admit_agent,
	.serve = serve_push,
	.capabilities = INSPECT_CAPABILITIES,
	.syscalls = "bpf pidfd_open pidfd_getfd getsockopt setsockopt",
	.may_hang = true,
};
