#include "enrich/call_stack.h"

/* A byte of a Python string takes at most two in UTF-8. */
struct frame {
	uint8_t text[2 * (FRAME_FILE_MAX + 2 * FRAME_NAME_MAX) + 1];
	struct bytes file, function;
	const struct code_row *row; /* NULL for the application's own code */
};

struct verdict {
	struct bytes origin, tool, lost_at, job;
	size_t frame; /* the one that decided */
};

static uint8_t *put_character(uint8_t *out, uint32_t c)
{
	if (c < ' ' || (c >= 0x7f && c < 0xa0) || (c >= 0xd800 && c < 0xe000) || c > 0x10ffff)
		c = '?';
	unsigned more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	*out++ = (uint8_t)(more ? 0xff80U >> more | c >> 6 * more : c);
	while (more--)
		*out++ = (uint8_t)(0x80 | (c >> 6 * more & 63));
	return out;
}

static uint8_t *put_string(uint8_t *out, struct frame_text text, const uint8_t *data, size_t room)
{
	if (text.size > room || (text.width != 1 && text.width != 2 && text.width != 4))
		return out;
	for (size_t at = 0; at + text.width <= text.size; at += text.width) {
		uint32_t c = 0;

		for (size_t i = text.width; i--;)
			c = c << 8 | data[at + i];
		out = put_character(out, c);
	}
	return out;
}

static void read_frame(const struct knowledge *k, const struct frame_record *r, struct frame *f)
{
	uint8_t *name = put_string(f->text, r->file_text, r->file, sizeof(r->file));
	uint8_t *end = put_string(name, r->class_text, r->class, sizeof(r->class));

	if (end > name)
		*end++ = '.';
	end = put_string(end, r->function_text, r->function, sizeof(r->function));
	f->file = bytes_make(f->text, (size_t)(name - f->text));
	f->function = bytes_make(name, (size_t)(end - name));
	f->row = NULL;
	EACH_ROW(row, k->code) {
		if (globs_allow(&row->functions, f->function) &&
		    globs_allow(&row->files, f->file)) {
			f->row = row;
			break;
		}
	}
}

static bool has_role(const struct frame *f, const char *role)
{
	return f->row && bytes_equal(f->row->role, bytes_of(role));
}

/* A tool that is a class goes by the class's name, and one that is a function by the function's. */
static struct bytes tool_name(const struct frame *f)
{
	static const char *const methods[] = { ".forward", "._run", "._arun", ".run", ".__call__" };
	struct bytes name = f->function;

	for (size_t i = 0; i < COUNT_OF(methods); i++)
		if (bytes_ends(f->function, bytes_of(methods[i])))
			name.len -= strlen(methods[i]);
	size_t dot = bytes_find_last(name, '.');
	return dot < name.len ? bytes_after(name, dot + 1) : name;
}

/*
 * The innermost frame with a telling role decides. A client library is only a means, so the search
 * goes on: generated code that uses one is still generated code, and a tool that does is named.
 */
static struct verdict judge(const struct frame *frames, size_t count, bool is_cut)
{
	struct verdict v = { 0 };
	bool has_own_code = false;

	for (size_t i = 0; i < count; i++) {
		const struct frame *f = &frames[i];

		has_own_code |= !f->row;
		if (has_role(f, "generated"))
			return (struct verdict){ .origin = f->row->role, .frame = i };
		if (has_role(f, "tool") || (has_role(f, "tool-caller") && i)) {
			size_t at = has_role(f, "tool") ? i : i - 1;
			struct bytes name = f->row->names.count ? f->row->names.items[0]
			                                        : tool_name(&frames[at]);

			return (struct verdict){ v.origin.len ? v.origin : BYTES("tool"), name,
				                 .frame = at };
		}
		if (has_role(f, "model-client") || (has_role(f, "sdk") && !v.origin.len))
			v = (struct verdict){ .origin = f->row->role, .frame = i };
		if (has_role(f, "agent")) {
			is_cut = false;
			break;
		}
		/* What lies beyond these started the loop or the thread, and did not make the call.
		 */
		if (has_role(f, "worker") && i && !frames[i - 1].row) {
			v.job = tool_name(&frames[i - 1]);
			v.frame = i - 1;
		}
		if (has_role(f, "event-loop") || has_role(f, "worker"))
			v.lost_at = BYTES("asyncio");
		if (has_role(f, "thread") && !has_own_code)
			v.lost_at = BYTES("thread");
		if (v.lost_at.len)
			return v;
	}
	if (is_cut)
		v.lost_at = BYTES("depth");
	else if (!v.origin.len)
		v.origin = BYTES("application");
	return v;
}

static void add_line(struct buffer *out, struct bytes text)
{
	buffer_add(out, text);
	buffer_add_byte(out, '\n');
}

void call_stack_judge(const struct knowledge *k, const struct frame_record *records, size_t count,
                      bool is_cut, struct buffer *out)
{
	struct frame frames[FRAMES_MAX];
	size_t shown = 0;

	for (size_t i = 0; i < count; i++)
		read_frame(k, &records[i], &frames[i]);
	struct verdict v = judge(frames, count, is_cut);
	add_line(out, v.origin);
	add_line(out, v.tool);
	add_line(out, v.lost_at);
	add_line(out, v.job);
	for (size_t i = 0; i < count && shown < CALL_STACK_SHOWN; i++) {
		const struct frame *f = &frames[i];
		bool is_inner = i && i + 1 < count && f->row && f->row == frames[i + 1].row;
		bool takes_last_room = i < v.frame && shown == CALL_STACK_SHOWN - 1;

		/* Of a run of frames in one library, the outermost tells what was asked of it. */
		if (i != v.frame && (is_inner || takes_last_room))
			continue;
		buffer_printf(out, "%.*s:%u in %.*s\n", BYTES_ARG(f->file), records[i].line,
		              BYTES_ARG(f->function));
		shown++;
	}
}
