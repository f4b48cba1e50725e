/*
 * Reports the files that agents open, rename and link, and their environments. User space says
 * which files hold credentials. The kernel knows only hints: how the names of such files, or of
 * their folders, start. A hinted file is reported for a process that is no agent yet, and what an
 * agent reads of one is copied, since the file may be gone when the sensor looks for it.
 */
#ifndef STRAYFLOW_KERNEL_BPF_AGENT_FILES_H
#define STRAYFLOW_KERNEL_BPF_AGENT_FILES_H

#include "kernel/bpf/agent_call.h"

#define AT_FDCWD (-100)
#define FMODE_READ 1
#define PROC_MAGIC 0x9fa0
#define FUSE_MAGIC 0x65735546
#define NANOSECOND_BITS 0x3fffffff

/* The first eight or four bytes of a name, filled up with NULs. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, NAME_HINTS_MAX);
	__type(key, __u64);
	__type(value, __u8);
} name_hints SEC(".maps");

static __always_inline bool has_hinted_name(struct dentry *dentry)
{
	__u64 name[2] = {};

	bpf_probe_read_kernel_str(name, sizeof(name[0]) + 1, BPF_CORE_READ(dentry, d_name.name));
	if (bpf_map_lookup_elem(&name_hints, name))
		return true;
	((__u32 *)name)[1] = 0;
	return bpf_map_lookup_elem(&name_hints, name);
}

static __always_inline bool is_hinted(struct file *file)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	return has_hinted_name(dentry) || has_hinted_name(BPF_CORE_READ(dentry, d_parent));
}

static __always_inline __u64 change_time(struct inode *inode)
{
	struct inode___6_11 *split = (void *)inode;
	struct inode___6_6 *hidden = (void *)inode;

	if (bpf_core_field_exists(split->i_ctime_sec))
		return BPF_CORE_READ(split, i_ctime_sec) * 1000000000ULL +
		       (BPF_CORE_READ(split, i_ctime_nsec) & NANOSECOND_BITS);
	if (bpf_core_field_exists(hidden->__i_ctime))
		return BPF_CORE_READ(hidden, __i_ctime.tv_sec) * 1000000000ULL +
		       BPF_CORE_READ(hidden, __i_ctime.tv_nsec);
	return BPF_CORE_READ(inode, i_ctime.tv_sec) * 1000000000ULL +
	       BPF_CORE_READ(inode, i_ctime.tv_nsec);
}

static __always_inline void describe_file(struct agent_record *r, struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);

	r->device = BPF_CORE_READ(inode, i_sb, s_dev);
	r->inode = BPF_CORE_READ(inode, i_ino);
	r->total = BPF_CORE_READ(inode, i_size);
	r->changed = change_time(inode);
	r->is_synthetic = magic == PROC_MAGIC || magic == FUSE_MAGIC;
}

static __always_inline void add_folder(struct draft *d, int which, int fd)
{
	struct fs_struct *fs = BPF_CORE_READ(current_task(), fs);
	struct path *path = __builtin_preserve_access_index(&fs->pwd);

	if (fd != AT_FDCWD)
		path = __builtin_preserve_access_index(&file_of(fd)->f_path);
	add_path(d, which, path);
}

/* Gives the size that it added. */
static __always_inline long add_user_name(struct draft *d, __u64 address)
{
	__u64 used = d->used;

	if (used > PROCESS_TEXT_MAX - PATH_TEXT_MAX)
		return 0;
	d->text[used] = 0;
	long size = bpf_probe_read_user_str(d->text + used, PATH_TEXT_MAX, (void *)address);
	d->used += size > 0 ? size : 1;
	return size;
}

static long hash_character(__u32 at, struct draft **context)
{
	struct draft *d = *context;
	__u64 place = sizeof(struct agent_record) + (__u64)at;

	barrier_var(place);
	if (place >= PROCESS_TEXT_MAX)
		return 1;
	d->state = name_hash_add(d->state, d->text[place]);
	return 0;
}

/* A process's second open of an unchanged file, by the same names, is not reported. */
static __always_inline void send_open(struct draft *d, struct file *file)
{
	struct agent_record *r = record_in(d);
	struct draft *context = d;
	char *mount =
		(char *)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);

	d->state = NAME_HASH_START;
	bpf_loop(d->used - sizeof(*r), hash_character, &context, 0);
	struct open_key key = { r->process, r->device, r->inode };
	struct open_facts facts = { r->changed, BPF_CORE_READ((struct mount *)mount, mnt_id),
		                    d->state + r->agent.pid };
	struct open_facts *old = bpf_map_lookup_elem(&agent_opens, &key);
	if (old && old->changed == facts.changed && old->names == facts.names) {
		release_draft(d);
		return;
	}
	bpf_map_update_elem(&agent_opens, &key, &facts, BPF_ANY);
	if (!end_record(d))
		bpf_map_delete_elem(&agent_opens, &key);
}

/* The functions that take a call are global, so that the verifier reads each once. */
__noinline int report_open(const struct call *call)
{
	if (!call)
		return 0;
	struct file *file = file_of(call->result);
	bool at = call->kind == CALL_OPEN_AT;

	if ((!call->agent.pid && (!is_hinted(file) || !is_watched(current_task()))) ||
	    type_of(file) != FILE_REGULAR || !(BPF_CORE_READ(file, f_mode) & FMODE_READ))
		return 0;
	if (call->agent.pid)
		agent_vouch_for(&call->process);
	struct draft *d = begin_record(call, AGENT_OPENED);
	if (!d)
		return 0;
	describe_file(record_in(d), file);
	record_in(d)->fd = call->result;
	add_path(d, 0, __builtin_preserve_access_index(&file->f_path));
	add_folder(d, 1, at ? (int)call->argument[0] : AT_FDCWD);
	add_user_name(d, at ? call->argument[1] : call->argument[0]);
	send_open(d, file);
	return 0;
}

__noinline int report_rename(const struct call *call)
{
	struct draft *d = call ? begin_record(call, AGENT_RENAMED) : NULL;

	if (!d)
		return 0;
	bool at = call->kind == CALL_RENAME_AT;
	add_folder(d, 0, at ? (int)call->argument[0] : AT_FDCWD);
	add_folder(d, 1, at ? (int)call->argument[2] : AT_FDCWD);
	add_user_name(d, at ? call->argument[1] : call->argument[0]);
	add_user_name(d, at ? call->argument[3] : call->argument[1]);
	end_record(d);
	return 0;
}

__noinline int report_file_data(const struct call *call)
{
	if (!call || call->result <= 0)
		return 0;
	struct file *file = file_of(call->argument[0]);
	if (!is_hinted(file) || BPF_CORE_READ(file, f_pos) - call->result >= SECRET_FILE_MAX)
		return 0;
	struct draft *d = begin_record(call, AGENT_FILE_DATA);
	if (!d)
		return 0;
	describe_file(record_in(d), file);
	send_data(d, call->argument[1], call->kind == CALL_READ_VECTOR,
	          call->result < SECRET_FILE_MAX ? call->result : SECRET_FILE_MAX);
	release_draft(d);
	return 0;
}

/* If this record is lost too, the next call tries again. */
__noinline int report_loss(const struct call *call)
{
	struct draft *d = call ? begin_record(call, AGENT_LOST) : NULL;

	if (d)
		end_record(d);
	return 0;
}

__noinline int report_environment(const struct call *call)
{
	struct mm_struct *mm = BPF_CORE_READ(current_task(), mm);
	struct draft *d = call ? begin_record(call, AGENT_ENVIRONMENT) : NULL;

	if (!d)
		return 0;
	__u64 start = BPF_CORE_READ(mm, env_start), size = BPF_CORE_READ(mm, env_end) - start;
	if (size > AGENT_CALL_MAX) {
		count_lost();
		note_loss(call->process, call->agent, AGENT_ENVIRONMENT);
	}
	record_in(d)->total = size;
	send_data(d, start, false, size);
	release_draft(d);
	return 0;
}

#endif
