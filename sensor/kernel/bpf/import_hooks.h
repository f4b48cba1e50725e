/*
 * Reports imports of agent frameworks. To import a package, Python first asks whether
 * PACKAGE/__init__*.so exists, and then opens PACKAGE/[__pycache__/]__init__*.pyc, even if that is
 * not there. Nothing else does both: find_spec only asks, and compileall and cp only open. So
 * the pair also shows that the process is Python, whatever its program is called.
 *
 * To load a file, Node asks for its status, then for its status as a link, on one thread, and then
 * opens it. require.resolve() only asks, and installers, bundlers and grep do not ask in that way.
 */
#ifndef STRAYFLOW_KERNEL_BPF_IMPORT_HOOKS_H
#define STRAYFLOW_KERNEL_BPF_IMPORT_HOOKS_H

#include "kernel/bpf/process_hooks.h"

#define WORD_SIZE 8
#define STATX_NO_FOLLOW 0x100 /* AT_SYMLINK_NOFOLLOW */

const volatile struct path_syscall path_calls[PATH_SYSCALLS] SEC(".rodata.calls") = {};

/* The hashes of the names to report. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, PACKAGES_MAX);
	__type(key, __u64);
	__type(value, __u8);
} packages SEC(".maps");

struct folder {
	__u64 program; /* where the stack starts: a fork keeps that, and an exec moves it */
	__u64 hash;
};

/*
 * Folders that were taken for packages, by path. One that falls out of a full map counts as a
 * folder of sys.path.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct folder);
	__type(value, __u8);
} probed SEC(".maps");

/* The wanted packages among them, by last name alone: PYTHONPYCACHEPREFIX changes the rest. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct folder);
	__type(value, __u64);
	__uint(map_flags, BPF_F_RDONLY); /* to the sensor, since an entry leads to a mark */
} awaited SEC(".maps");

/* How far Node has come with a wanted file. */
struct resolution {
	__u32 thread;
	__u32 is_complete;
};

/* By the file's path below the last node_modules, which pnpm's links do not change. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, struct folder);
	__type(value, struct resolution);
	__uint(map_flags, BPF_F_RDONLY); /* to the sensor, since an entry leads to a mark */
} resolutions SEC(".maps");

/* A path, and hashes of the part that has been read. */
struct path_reading {
	struct folder whole, last; /* of the folders: all, and the innermost but for __pycache__ */
	__u64 package;             /* of the dotted name that the folders stand for */
	__u64 path, name, dotted;  /* the same three, with the name that is being read */
	__u32 name_at;
	bool is_stat, is_identifier, is_installed;
	char text[PATH_TEXT_MAX + WORD_SIZE];
};

/* The kernel does not run a tracepoint's program twice at once on one processor. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct path_reading));
} readings SEC(".maps");

/* `size` is a constant, and at most WORD_SIZE. */
static __always_inline bool has_word(const struct path_reading *p, __u64 at, const char *word,
                                     __u32 size)
{
	__u64 wanted = 0, found = 0;

	barrier_var(at);
	if (at >= PATH_TEXT_MAX)
		return false;
	__builtin_memcpy(&wanted, word, size);
	__builtin_memcpy(&found, p->text + at, size);
	return found == wanted;
}

#define HAS_AT(p, at, literal) has_word(p, at, literal, sizeof(literal) - 1)
#define HAS_BEFORE(p, end, literal) HAS_AT(p, (__u64)(end) - (sizeof(literal) - 1), literal)

/*
 * sentry_sdk/integrations/pydantic_ai is not pydantic_ai. A dotted name starts below
 * site-packages or dist-packages, or else below the last folder that was not taken for a package.
 */
static __always_inline void end_folder(struct path_reading *p, __u32 at)
{
	if (!HAS_AT(p, p->name_at, "__pycach") || !HAS_AT(p, p->name_at + WORD_SIZE, "e__/"))
		p->last.hash = p->name;
	p->whole.hash = p->path;
	p->package = p->dotted;
	if (!p->is_identifier)
		p->is_installed = HAS_BEFORE(p, at, "packages");
	bool is_package = p->is_stat && p->is_identifier &&
	                  (p->is_installed || bpf_map_lookup_elem(&probed, &p->whole));

	p->dotted = is_package ? name_hash_add(p->dotted, '.') : NAME_HASH_START;
	p->name = NAME_HASH_START;
	p->name_at = at + 1;
	p->is_identifier = true;
}

static long read_character(__u32 at, struct path_reading **context)
{
	struct path_reading *p = *context;
	__u8 c = p->text[at & (PATH_TEXT_MAX - 1)];

	if (c == '/') {
		end_folder(p, at);
	} else {
		p->name = name_hash_add(p->name, c);
		p->dotted = name_hash_add(p->dotted, c);
		if (c == '.' || c == '-')
			p->is_identifier = false;
	}
	p->path = name_hash_add(p->path, c);
	return 0;
}

/* False unless the file is some __init__. */
static __always_inline bool read_folders(struct path_reading *p, __u32 length, bool is_stat)
{
	struct path_reading *context = p;

	p->whole.program = p->last.program = BPF_CORE_READ(current_task(), mm, start_stack);
	p->path = p->name = p->dotted = NAME_HASH_START;
	p->name_at = 0;
	p->is_stat = is_stat;
	p->is_identifier = true;
	p->is_installed = false;
	bpf_loop(length, read_character, &context, 0);
	return p->name_at && HAS_AT(p, p->name_at, "__init__");
}

static __always_inline void note_probe(struct path_reading *p)
{
	__u8 present = 1;

	bpf_map_update_elem(&probed, &p->whole, &present, BPF_ANY);
	if (bpf_map_lookup_elem(&packages, &p->package))
		bpf_map_update_elem(&awaited, &p->last, &p->package, BPF_ANY);
	else
		bpf_map_delete_elem(&awaited, &p->last);
}

static __always_inline void report_import(__u64 package)
{
	struct import_record r = { .key = current_key(), .package = package };

	if (bpf_map_lookup_elem(&agent_packages, &r.package) && !agent_mark_new(&r.key))
		count_lost();
	ensure_described(current_task(), &r.key);
	send_record(NULL, &r.head, RECORD_IMPORT, sizeof(r));
}

static __always_inline void note_open(struct path_reading *p)
{
	__u64 *package = bpf_map_lookup_elem(&awaited, &p->last);

	/* The entry stays, because a sibling of the same fork may be between its two calls. */
	if (package)
		report_import(*package);
}

static long read_script_character(__u32 at, struct path_reading **context)
{
	struct path_reading *p = *context;
	__u8 c = p->text[at & (PATH_TEXT_MAX - 1)];

	p->path = name_hash_add(p->path, c);
	if (c == '/' && HAS_BEFORE(p, at, "_modules") && HAS_BEFORE(p, at - WORD_SIZE, "/node")) {
		p->path = NAME_HASH_START;
		p->is_installed = true;
	}
	return 0;
}

/* `flags_address` is that of statx's flags, or 0 if the file is being opened. */
static __always_inline void note_script(struct path_reading *p, __u32 length, __u64 flags_address)
{
	struct path_reading *context = p;
	struct resolution now = { .thread = (__u32)bpf_get_current_pid_tgid() };
	__u64 flags = 0;

	p->path = NAME_HASH_START;
	p->is_installed = false;
	bpf_loop(length, read_script_character, &context, 0);
	struct folder file = { BPF_CORE_READ(current_task(), mm, start_stack), p->path };
	if (!p->is_installed || !bpf_map_lookup_elem(&packages, &file.hash))
		return;
	struct resolution *before = bpf_map_lookup_elem(&resolutions, &file);
	if (before && before->is_complete) {
		if (!flags_address)
			report_import(file.hash);
	} else if (flags_address &&
	           !bpf_probe_read_kernel(&flags, sizeof(flags), (void *)flags_address)) {
		if (!(flags & STATX_NO_FOLLOW))
			bpf_map_update_elem(&resolutions, &file, &now, BPF_ANY);
		else if (before && before->thread == now.thread)
			before->is_complete = true;
	}
}

/* Global, so that the verifier reads it once. */
__noinline int read_path_syscall(__u64 argument_address, int is_stat, __u64 flags_address)
{
	__u32 first = 0;
	struct path_reading *p = bpf_map_lookup_elem(&readings, &first);
	const char *path = NULL;

	if (!p || bpf_probe_read_kernel(&path, sizeof(path), (void *)argument_address))
		return 0;
	long length = bpf_probe_read_user_str(p->text, PATH_TEXT_MAX, path) - 1;
	if (length <= 0)
		return 0;
	if (HAS_BEFORE(p, length, ".js") || HAS_BEFORE(p, length, ".cjs") ||
	    HAS_BEFORE(p, length, ".mjs")) {
		if ((!is_stat || flags_address) && is_watched(current_task()))
			note_script(p, length, flags_address);
		return 0;
	}
	if (!(is_stat ? HAS_BEFORE(p, length, ".so") : HAS_BEFORE(p, length, ".pyc")) ||
	    !is_watched(current_task()) || !read_folders(p, length, is_stat))
		return 0;
	if (is_stat)
		note_probe(p);
	else
		note_open(p);
	return 0;
}

/* Every system call of the host comes through here, and most leave after five comparisons. */
SEC("raw_tp/sys_enter")
int on_system_call(struct bpf_raw_tracepoint_args *context)
{
	__u64 registers = context->args[0];
	__s64 number = (__s64)context->args[1];

#pragma unroll
	for (int i = 0; i < PATH_SYSCALLS; i++)
		if (number == path_calls[i].number)
			return read_path_syscall(
				registers + path_calls[i].path_offset, path_calls[i].is_stat != 0,
				path_calls[i].flags_offset ? registers + path_calls[i].flags_offset
							   : 0);
	return 0;
}

#endif
