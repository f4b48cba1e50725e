/* Whatever a process puts in its frames, the verdict is a bounded number of lines of text. */
#include "enrich/call_stack.h"
#include "fuzz.h"

/* Each line of the input is a frame: FILE, a space, FUNCTION. A first digit gives their width. */
static size_t read_frames(struct bytes input, struct frame_record *frames)
{
	size_t count = 0;

	while (input.len && count < FRAMES_MAX) {
		struct bytes name = bytes_split(&input, '\n'), file = bytes_split(&name, ' ');
		uint8_t width = file.len && ascii_is_digit(file.p[0]) ? file.p[0] - '0' : 1;
		struct frame_record *f = &frames[count++];

		*f = (struct frame_record){ .file_text = { (uint8_t)file.len, width },
			                    .function_text = { (uint8_t)name.len, width } };
		if (file.len)
			memcpy(f->file, file.p, bytes_first(file, sizeof(f->file)).len);
		if (name.len)
			memcpy(f->function, name.p, bytes_first(name, sizeof(f->function)).len);
		if (count % 8 == 0) {
			f->class_text = f->function_text;
			memcpy(f->class, f->function, sizeof(f->class));
		}
	}
	return count;
}

static size_t frames(struct bytes input)
{
	static struct knowledge *knowledge;
	static struct arena arena;
	struct frame_record records[FRAMES_MAX];
	size_t count = read_frames(input, records), lines = 0;
	struct buffer out = { 0 };

	if (!knowledge) {
		const struct ytree *file;
		struct error error;

		FUZZ_CHECK(!ytree_load(&file, &arena, "rules/knowledge/code.yml", &error) &&
		           !knowledge_open(&knowledge, &file, 1, NULL, &error));
	}
	if (!count)
		return 0;
	call_stack_judge(knowledge, records, count, count == FRAMES_MAX, &out);
	FUZZ_CHECK(fuzz_is_text(buffer_bytes(&out), true));
	for (size_t i = 0; i < out.len; i++)
		lines += out.p[i] == '\n';
	FUZZ_CHECK(lines > 4 && lines <= 4 + CALL_STACK_SHOWN);
	buffer_free(&out);
	return count;
}
FUZZ_TARGET("frames", frames, "sensor/enrich/call_stack.c")
