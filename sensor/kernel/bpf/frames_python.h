/*
 * Finds the running thread's state in CPython, and reads its frames. It needs no symbol, so it
 * works from a process's first call on, wherever the interpreter was linked. All that it reads is
 * the process's word: each loop is bounded, and a read that fails gives zeroes.
 */
#ifndef STRAYFLOW_KERNEL_BPF_FRAMES_PYTHON_H
#define STRAYFLOW_KERNEL_BPF_FRAMES_PYTHON_H

#include "kernel/bpf/frames_records.h"
#include "kernel/bpf/kernel.h"

/* Offsets that all these versions share. */
#define OBJECT_TYPE 8
#define OBJECT_SIZE 16 /* also a string's length */
#define TYPE_NAME 24
#define TYPE_BASIC_SIZE 32
#define STRING_STATE 32
#define BYTES_DATA 32
#define TUPLE_ITEMS 24
/* Those of 3.10 alone. */
#define OLD_FRAME_LOCALS 352
#define OLD_FRAME_SIZE 360 /* it tells 3.10 from the versions before it */
#define OLD_CODE_VARIABLES 72

#define STRING_COMPACT 0x20
#define STRING_ASCII 0x40
#define FIRST_OWNER_IN_C 3 /* such a frame only marks an entry into the interpreter */
#define REFERENCE_TAGS 3ULL
#define LINE_TABLE_MAX 16384
#define CHUNK 256

/* From each version's headers, for 64 bits and with the GIL. The tests run each. */
struct layout {
	__u16 thread_id, c_frame, frame;          /* PyThreadState; `frame` is in c_frame, if any */
	__u16 previous, code, instruction, owner; /* a frame; 3.10 has no owner */
	__u16 file, function, line_table, first_line, code_size; /* PyCodeObject */
	__u16 ascii_data, other_data;                            /* a string */
};

#define LAYOUTS 5
static const struct layout layouts[LAYOUTS] = {
	{ 176, 0, 24, 24, 32, 96, 0, 104, 112, 120, 40, 176, 48, 72 },  /* 3.10 */
	{ 152, 56, 8, 48, 32, 56, 69, 112, 128, 136, 72, 184, 48, 72 }, /* 3.11 */
	{ 136, 56, 0, 8, 0, 56, 70, 112, 128, 136, 68, 192, 40, 56 },   /* 3.12 */
	{ 152, 0, 72, 8, 0, 56, 70, 112, 128, 136, 68, 200, 40, 56 },   /* 3.13 */
	{ 152, 0, 72, 8, 0, 56, 74, 112, 128, 136, 68, 208, 40, 56 },   /* 3.14 */
};

struct place_in_code {
	__u64 frame, code, offset;
};

/* The work on one stack. It lives in a map, where the verifier does not follow its values. */
struct walk {
	struct layout layout;
	__u64 thread_pointer, state, frame, code_type, from, count, hash;
	struct {
		__u64 table, size, left, number, shift;
		__s64 line;
		__u64 in_number, found;
	} lines;
	__u8 chunk[CHUNK];
	struct place_in_code places[FRAMES_MAX];
	struct stack_record record;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

struct line_key {
	__u64 thread_group, code, table, offset, first_line;
};

/* Finding a line means decoding its function's table from the start, so it is done once. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct line_key);
	__type(value, __u32);
} known_lines SEC(".maps");

static __always_inline struct walk *current_walk(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&walks, &first);
}

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* pthread_self() is the thread pointer on x86-64, and lies just below it on arm64. */
static __always_inline bool names_this_thread(const struct walk *w, __u64 id)
{
	return id && w->thread_pointer - id < 4096;
}

/*
 * Whether `state` is this thread's PyThreadState in that layout. Its frame must lead to a type
 * named "code" of the layout's size, which differs from version to version. If so, the walk can
 * start.
 */
__noinline int start_walk(__u64 state, __u32 version)
{
	struct walk *w = current_walk();

	if (!w || version >= LAYOUTS)
		return 0;
	const struct layout *l = &layouts[version];
	if (!names_this_thread(w, word_at(state + l->thread_id)))
		return 0;
	__u64 frame = word_at((l->c_frame ? word_at(state + l->c_frame) : state) + l->frame);
	__u64 type = word_at((word_at(frame + l->code) & ~REFERENCE_TAGS) + OBJECT_TYPE);
	if (word_at(type + TYPE_BASIC_SIZE) != l->code_size ||
	    (word_at(word_at(type + TYPE_NAME)) & 0xffffffffff) != 0x65646f63 /* "code" */)
		return 0;
	if (!l->owner && word_at(word_at(frame + OBJECT_TYPE) + TYPE_BASIC_SIZE) != OLD_FRAME_SIZE)
		return 0;
	w->layout = *l;
	w->state = state;
	w->frame = frame;
	w->code_type = type;
	return 1;
}

struct thread {
	__u64 state; /* or 0 */
	__u64 version, searched_at, execs;
};

static long try_word(__u32 index, struct thread *found)
{
	struct walk *w = current_walk();
	__u64 state = w ? word_at(w->from + index * 8ULL) : 0;

	if (state < 0x10000 || state >> 48 || state % 8)
		return 0;
	for (__u32 version = 0; version < LAYOUTS; version++) {
		if (start_walk(state, version)) {
			found->state = state;
			found->version = version;
			return 1;
		}
	}
	return 0;
}

/*
 * Python keeps the state's address under a pthread key, and glibc keeps the first keys beside the
 * thread pointer. With another C library, the address is among what the calls left on the stack.
 */
static __always_inline void search_state(struct walk *w, struct thread *found, __u64 control_block,
                                         __u64 stack)
{
	w->from = control_block;
	bpf_loop(2048 / 8, try_word, found, 0);
	w->from = stack;
	if (!found->state)
		bpf_loop(4096 / 8, try_word, found, 0);
}

static long take_place(__u32 step, void *unused)
{
	struct walk *w = current_walk();

	if (!w || !w->frame)
		return 1;
	const struct layout *l = &w->layout;
	__u64 frame = w->frame, count = w->count;
	if (!l->owner || (__u8)word_at(frame + l->owner) < FIRST_OWNER_IN_C) {
		__u64 code = word_at(frame + l->code) & ~REFERENCE_TAGS;
		__u64 at = word_at(frame + l->instruction);

		barrier_var(count);
		if (count >= FRAMES_MAX || word_at(code + OBJECT_TYPE) != w->code_type)
			return 1;
		/* The instructions follow the code object. 3.10 counts them, at two bytes each. */
		at = l->owner ? at - code - l->code_size : (__u64)(__u32)at * 2;
		w->places[count] = (struct place_in_code){ frame, code, at };
		w->count = count + 1;
		w->hash = (w->hash ^ code ^ at << 48) * 0x9e3779b97f4a7c15 + 1;
	}
	w->frame = word_at(frame + l->previous);
	return 0;
}

/* Notes where each frame stands. That is cheap, and its hash tells whether the stack is new. */
static __always_inline void take_places(struct walk *w)
{
	bpf_loop(2 * FRAMES_MAX, take_place, NULL, 0);
	w->record.is_cut = w->frame != 0;
}

/* One byte of co_linetable, as CPython's InternalDocs/code_objects.md defines it. 1 at the end. */
static __always_inline long follow_locations(struct walk *w, __u8 byte)
{
	if (byte & 0x80) {
		__u64 form = byte >> 3 & 15, size = ((byte & 7) + 1) * 2ULL;

		if (w->lines.found)
			return 1;
		w->lines.found = w->lines.left < size;
		w->lines.left -= size;
		w->lines.line += form == 11 || form == 12 ? (__s64)form - 10 : 0;
		w->lines.in_number = form == 13 || form == 14;
		w->lines.number = w->lines.shift = 0;
	} else if (w->lines.in_number) {
		__u64 number = w->lines.number |= (__u64)(byte & 63) << (w->lines.shift & 31);

		w->lines.shift += 6;
		w->lines.in_number = byte & 64;
		if (!(byte & 64))
			w->lines.line += number & 1 ? -(__s64)(number >> 1) : (__s64)(number >> 1);
	}
	return 0;
}

/* In 3.10 the table is pairs: a count of bytes, and a step in lines or -128 for none. */
static __always_inline long follow_pairs(struct walk *w, __u32 index, __u8 byte)
{
	if (index % 2 == 0) {
		w->lines.found = w->lines.left < byte;
		w->lines.left -= byte;
		return 0;
	}
	w->lines.line += byte == 0x80 ? 0 : (__s8)byte;
	return (long)(w->lines.found & 1);
}

static long follow_line_table(__u32 index, struct walk **context)
{
	struct walk *w = *context;

	if (index % CHUNK == 0) {
		__u64 size = w->lines.size - index;

		barrier_var(size);
		if (size > CHUNK)
			size = CHUNK;
		if (bpf_probe_read_user(w->chunk, size, (void *)(w->lines.table + index)))
			return 1;
	}
	__u8 byte = w->chunk[index % CHUNK];
	return w->layout.owner ? follow_locations(w, byte) : follow_pairs(w, index, byte);
}

/* 0 if it is not known. */
__noinline int line_of(__u64 code, __u64 offset)
{
	struct walk *w = current_walk(), *context = w;

	if (!w)
		return 0;
	struct line_key key = { bpf_get_current_pid_tgid() >> 32, code,
		                word_at(code + w->layout.line_table), offset,
		                (__u32)word_at(code + w->layout.first_line) };
	__u32 *known = bpf_map_lookup_elem(&known_lines, &key);
	if (known)
		return (int)*known;
	__u64 size = word_at(key.table + OBJECT_SIZE);
	__builtin_memset(&w->lines, 0, sizeof(w->lines));
	w->lines.table = key.table + BYTES_DATA;
	w->lines.size = size;
	w->lines.left = offset;
	w->lines.line = (__s64)key.first_line;
	bpf_loop(size < LINE_TABLE_MAX ? size : LINE_TABLE_MAX, follow_line_table, &context, 0);
	__u32 line = w->lines.found && w->lines.line > 0 ? w->lines.line : 0;
	bpf_map_update_elem(&known_lines, &key, &line, BPF_ANY);
	return (int)line;
}

/* Copies a string, or as much of its end as fits. */
static __always_inline struct frame_text copy_string(const struct layout *l, __u64 string,
                                                     __u8 *out, __u64 room)
{
	__u8 state = word_at(string + STRING_STATE), width = state >> 2 & 7;
	__u64 whole = (__u32)word_at(string + OBJECT_SIZE) * (__u64)width, size = whole;
	__u64 data = string + (state & STRING_ASCII ? l->ascii_data : l->other_data);

	barrier_var(size);
	if (size > room)
		size = room;
	if (!(state & STRING_COMPACT) ||
	    bpf_probe_read_user(out, size, (void *)(data + whole - size)))
		return (struct frame_text){};
	return (struct frame_text){ size, width };
}

/* In 3.10 a method's name lacks its class, so the type of `self` stands in. */
static __always_inline struct frame_text copy_class(const struct layout *l,
                                                    const struct place_in_code *at, __u8 *out)
{
	__u64 names = word_at(at->code + OLD_CODE_VARIABLES);

	if (!word_at(names + OBJECT_SIZE) ||
	    (word_at(word_at(names + TUPLE_ITEMS) + l->ascii_data) & 0xffffffffff) !=
	            0x666c6573 /* "self" */)
		return (struct frame_text){};
	__u64 type = word_at(word_at(at->frame + OLD_FRAME_LOCALS) + OBJECT_TYPE);
	long size = bpf_probe_read_user_str(out, FRAME_NAME_MAX, (void *)word_at(type + TYPE_NAME));
	return (struct frame_text){ size > 0 ? size - 1 : 0, 1 };
}

__noinline int describe_frame(__u64 index)
{
	struct walk *w = current_walk();

	if (!w || index >= FRAMES_MAX)
		return 0;
	const struct layout *l = &w->layout;
	const struct place_in_code *at = &w->places[index];
	struct frame_record *f = &w->record.frames[index];

	/* Nothing of an earlier stack may stay, since the reader tells stacks apart by their bytes.
	 */
	__builtin_memset(f, 0, sizeof(*f));
	f->line = line_of(at->code, at->offset);
	f->file_text = copy_string(l, word_at(at->code + l->file), f->file, FRAME_FILE_MAX);
	f->function_text =
		copy_string(l, word_at(at->code + l->function), f->function, FRAME_NAME_MAX);
	if (!l->owner)
		f->class_text = copy_class(l, at, f->class);
	return 0;
}

static long describe_next(__u32 index, void *unused)
{
	describe_frame(index);
	return 0;
}

static __always_inline void describe_frames(struct walk *w)
{
	bpf_loop(w->count, describe_next, NULL, 0);
}

#endif
