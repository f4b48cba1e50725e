/* What an audit event means: its process, and whether it is an exec or a connection. */
#include <stdlib.h>

#include "base/cursor.h"
#include "base/oom.h"
#include "source/logs/formats/audit.h"
#include "source/logs/formats/convert.h"

#define MAX_PROCESSES 16384
#define MAX_COMMAND_LINE 32768
/* The kernel keeps 128 bytes, and then trims a NUL that ends them. */
#define TITLE_CUT_AT 127

#define BLIND_TITLE                                                                                \
	"the kernel has cut this process's proctitle at 128 bytes, so rules miss the rest of its " \
	"command line; audit execve too: -a always,exit -F arch=b64 -S execve,execveat"
#define BLIND_ARCH                                                                                 \
	"the system calls of this architecture are not known by number, so no connection is "      \
	"seen; set 'log_format = ENRICHED' in auditd.conf"

struct known {
	struct table_node node;
	struct process *process;
	uint64_t host; /* the hash of the node's name */
	uint32_t ppid;
	bool from_exec;
};

/* 0 if there is none. */
static uint32_t number_of(const struct record *r, struct bytes name)
{
	uint64_t n;

	return bytes_to_number(convert_value(r, name), UINT32_MAX, &n) ? (uint32_t)n : 0;
}

static bool is(const struct record *r, struct bytes name, const char *value)
{
	return bytes_equal(convert_value(r, name), bytes_of(value));
}

static void release(struct table_node *node)
{
	struct known *k = CONTAINER_OF(node, struct known, node);

	process_release(k->process);
	free(k);
}

static uint64_t hash_of(const struct table *t, uint64_t host, uint32_t pid)
{
	return host ^ table_hash(t, bytes_make(&pid, sizeof(pid)));
}

static struct known *find(struct table *t, uint64_t host, uint32_t pid)
{
	for (struct table_node *n = table_find(t, hash_of(t, host, pid)); n;
	     n = table_find_next(n)) {
		struct known *k = CONTAINER_OF(n, struct known, node);

		if (k->host == host && k->process->facts.pid == pid) {
			table_touch(t, n);
			return k;
		}
	}
	return NULL;
}

static void forget(struct table *t, struct table_node *node)
{
	table_remove(t, node);
	release(node);
}

/* Joins EXECVE's arguments. False if the event has none. */
static bool read_arguments(struct record *r, struct process_facts *f)
{
	struct buffer line = { 0 };
	uint32_t count = 0, expected = number_of(r, BYTES("argc"));

	for (size_t i = 0; count < expected && i < r->event.native_count; i++) {
		const struct native *n = &r->event.natives[i];
		uint64_t at;

		if (!bytes_starts(n->name, BYTES("a")) ||
		    !bytes_to_number(bytes_after(n->name, 1), UINT32_MAX, &at))
			continue;
		if (count++)
			buffer_add_byte(&line, ' ');
		buffer_add(&line, n->value);
	}
	f->command_line =
		arena_copy(&r->event.arena, bytes_first(buffer_bytes(&line), MAX_COMMAND_LINE));
	f->truncated = count < expected || line.len > MAX_COMMAND_LINE || line.failed;
	buffer_free(&line);
	return count;
}

static struct process_facts read_facts(struct record *r, bool is_exec)
{
	struct process_facts f = { .pid = number_of(r, BYTES("pid")),
		                   .start = is_exec ? r->event.time : 0,
		                   .executable = convert_value(r, BYTES("exe")),
		                   .directory = convert_value(r, BYTES("cwd")),
		                   .has_uid = convert_value(r, BYTES("uid")).len,
		                   .uid = number_of(r, BYTES("uid")),
		                   .user = convert_value(r, BYTES("UID")) };

	/* An upgrade replaces the file under a running program. */
	if (bytes_ends(f.executable, BYTES(" (deleted)")))
		f.executable.len -= strlen(" (deleted)");
	if (!is_exec || !read_arguments(r, &f)) {
		f.command_line = convert_value(r, BYTES("proctitle"));
		f.truncated = f.command_line.len >= TITLE_CUT_AT;
	}
	return f;
}

/* Whether the pid still means the known process, which may have a new parent or a new title. */
static bool is_same(const struct known *k, const struct process_facts *now, uint32_t ppid)
{
	const struct process_facts *then = &k->process->facts;

	if (!bytes_equal(then->executable, now->executable))
		return false;
	if (k->from_exec && k->ppid == ppid)
		return true;
	return now->truncated || !now->command_line.len
	               ? bytes_starts(then->command_line, now->command_line)
	               : bytes_equal(then->command_line, now->command_line);
}

/* It holds no time, so that a process has one GUID in each of several rotated files. */
static struct bytes identity_of(struct record *r, const struct process_facts *f)
{
	const struct bytes parts[] = {
		convert_value(r, BYTES("node")),
		BYTES(" "),
		convert_value(r, BYTES("pid")),
		BYTES(" "),
		convert_value(r, BYTES("ppid")),
		BYTES(" "),
		f->executable,
		BYTES(" "),
		bytes_first(f->command_line, TITLE_CUT_AT),
	};

	return arena_join(&r->event.arena, parts, COUNT_OF(parts));
}

/* A forked worker shows its parent's title, so the parent's whole command line is its own. */
static void inherit(struct process_facts *f, const struct known *parent)
{
	f->parent = parent->process;
	if (!f->start && f->truncated && is_same(parent, f, 0)) {
		f->command_line = f->parent->facts.command_line;
		f->truncated = f->parent->facts.truncated;
	}
}

/* When the table is full the longest unused process goes, and is then known by its title. */
static struct known *learn(struct record *r, struct table *t, bool is_exec)
{
	struct process_facts f = read_facts(r, is_exec);
	uint64_t host = table_hash(t, convert_value(r, BYTES("node")));
	uint32_t ppid = number_of(r, BYTES("ppid"));
	struct known *old = find(t, host, f.pid), *parent, *k;

	if (old && !is_exec && is_same(old, &f, ppid))
		return old;
	if ((parent = find(t, host, ppid)) && parent != old)
		inherit(&f, parent);
	f.identity = identity_of(r, &f);
	if (!(k = oom_check(malloc(sizeof(*k)))))
		return NULL;
	*k = (struct known){
		.process = process_new(&f), .host = host, .ppid = ppid, .from_exec = is_exec
	};
	if (!k->process) {
		free(k);
		return NULL;
	}
	r->forgot_process = !old && table_full(t);
	if (old || r->forgot_process)
		forget(t, old ? &old->node : t->oldest);
	table_insert(t, &k->node, hash_of(t, host, f.pid));
	return k;
}

static struct process *set_process(struct record *r, struct table *t, bool is_exec)
{
	struct event *e = &r->event;
	struct known *k = t->buckets || !table_init(t, MAX_PROCESSES) ? learn(r, t, is_exec) : NULL;

	if (!k) {
		r->dropped++;
		return NULL;
	}
	event_set_process(e, k->process, ATTRIBUTION_LOG);
	if (!k->process->facts.parent && k->ppid)
		event_set_number(e, FIELD_PARENT_PID, k->ppid);
	/* The user may have changed since the exec. */
	event_set_text(e, FIELD_USER_ID, convert_value(r, BYTES("uid")));
	event_set_text(e, FIELD_USER_NAME, convert_value(r, BYTES("UID")));
	if (k->process->facts.truncated && !k->from_exec)
		r->blind = BLIND_TITLE;
	return process_hold(k->process);
}

/* A struct sockaddr_in or sockaddr_in6, whose family is in the byte order of the log's host. */
static bool read_address(struct bytes raw, struct endpoint *out)
{
	enum {
		INET = 2,
		INET6 = 10
	};
	struct cursor c = { raw.p, raw.len, false };
	uint16_t family = cursor_be16(&c);

	out->port = cursor_be16(&c);
	if ((family == INET || family == INET << 8) && raw.len >= 8)
		out->address = address_v4(raw.p + 4);
	else if ((family == INET6 || family == INET6 << 8) && raw.len >= 24)
		out->address = address_v6(raw.p + 8);
	else
		return false;
	return true;
}

/* Success proves nothing, since a connect on a UDP socket sends no packet. */
static const char *state_of(const struct record *r)
{
	static const char *const states[][2] = {
		{ "-111", "refused" },    /* ECONNREFUSED */
		{ "-110", "unanswered" }, /* ETIMEDOUT */
		{ "-101", "unroutable" }, /* ENETUNREACH */
		{ "-113", "unroutable" }, /* EHOSTUNREACH */
	};

	for (size_t i = 0; i < COUNT_OF(states); i++)
		if (is(r, BYTES("exit"), states[i][0]))
			return states[i][1];
	return NULL;
}

static void convert_connect(struct record *r)
{
	struct event *e = &r->event;
	struct endpoint server;

	/* EALREADY and EISCONN ask after an earlier call. Port 0 only asks for a route. */
	if (is(r, BYTES("exit"), "-114") || is(r, BYTES("exit"), "-106") ||
	    !read_address(audit_unhex(r, convert_value(r, BYTES("saddr"))), &server) ||
	    !server.port)
		return;
	event_set(e, FIELD_DESTINATION_IP, (union field_value){ .address = server.address });
	event_set_number(e, FIELD_DESTINATION_PORT, server.port);
	event_set_text(e, FIELD_CONNECTION_STATE, bytes_of(state_of(r)));
	event_set_text(e, FIELD_NETWORK_DIRECTION, BYTES("egress"));
	convert_flow(r, ACTION_CONNECTION, bytes_make(NULL, 0), true);
}

/* grep or rotation may part EXECVE from its call. Redaction needs the command line even so. */
static void convert_bare_arguments(struct record *r)
{
	struct process_facts f = { 0 };

	if (!read_arguments(r, &f))
		return;
	r->event.action = ACTION_PROCESS;
	event_set_text(&r->event, FIELD_PROCESS_COMMAND_LINE, f.command_line);
	if (f.truncated)
		event_set_number(&r->event, FIELD_PROCESS_TRUNCATED, true);
}

struct process *audit_convert(struct record *r, struct log_history *history)
{
	struct table *processes = &history->processes;

	history->release = release;
	const struct bytes call = BYTES("SYSCALL");
	bool is_exec = convert_value(r, BYTES("argc")).p ||
	               (bytes_starts(convert_value(r, call), BYTES("execve")) &&
	                is(r, BYTES("success"), "yes"));

	if (!is(r, BYTES("type"), "SYSCALL") || !number_of(r, BYTES("pid"))) {
		convert_bare_arguments(r);
		return NULL;
	}
	struct process *process = set_process(r, processes, is_exec);
	if (is_exec)
		r->event.action = ACTION_PROCESS;
	else if (is(r, call, "connect") || (is(r, call, "socketcall") && is(r, BYTES("a0"), "3")))
		convert_connect(r);
	else if (!convert_value(r, call).p && convert_value(r, BYTES("saddr")).p &&
	         !audit_arch_known(convert_value(r, BYTES("arch"))))
		r->blind = BLIND_ARCH;
	return process;
}
