#include "base/text_input.h"

#include "base/text.h"

#define MAX_CHARACTER 4 /* bytes of UTF-8 */

int text_input_init(struct text_input *t, struct input *input, const char *encoding,
                    struct error *error)
{
	struct bytes start;
	int err = input_peek(input, ENCODING_START_SIZE, &start, error);

	*t = (struct text_input){ .input = input };
	if (!err && !(err = encoding_open(&t->encoding, start, encoding, input_name(input), error)))
		input_consume(input, t->encoding.mark);
	return err;
}

int text_input_hold(struct text_input *t, struct bytes text)
{
	*t = (struct text_input){ 0 };
	buffer_add(&t->converted, text);
	return t->converted.failed ? -ENOMEM : 0;
}

void text_input_free(struct text_input *t)
{
	encoding_close(&t->encoding);
	buffer_free(&t->converted);
}

/* UTF-8 is parsed in the input's own buffer, with no copy. */
static bool is_direct(const struct text_input *t)
{
	return t->input && !t->encoding.converter;
}

/* Converts until `want` bytes of text are there, or the input ends or fails. */
static int fill(struct text_input *t, size_t want, struct error *error)
{
	size_t partial = 0; /* the bytes of a character whose end has not been read */

	if (t->consumed)
		buffer_consume(&t->converted, t->consumed);
	t->consumed = 0;
	for (bool last = false; !last && t->converted.len < want;) {
		struct bytes raw;
		int err = input_peek(t->input, partial + 1, &raw, error);

		if (err)
			return err;
		last = raw.len <= partial;
		size_t used = encoding_convert(&t->encoding, &t->converted, raw, last);
		input_consume(t->input, used);
		partial = raw.len - used;
		if (t->converted.failed)
			return error_no_memory(error);
	}
	return 0;
}

static int peek(struct text_input *t, size_t want, struct bytes *out, struct error *error)
{
	if (is_direct(t))
		return input_peek(t->input, want, out, error);
	int err = t->input && t->converted.len - t->consumed < want ? fill(t, want, error) : 0;

	*out = bytes_after(buffer_bytes(&t->converted), t->consumed);
	return out->len < want ? err : 0;
}

/* Bad bytes at the very end may be a character whose rest has not been read yet. */
static void check(struct text_input *t, struct bytes text)
{
	t->checked += text_valid_length(bytes_after(text, t->checked));
	struct bytes rest = bytes_after(text, t->checked);
	t->not_utf8 = rest.len >= MAX_CHARACTER;
	for (size_t i = 0; i < rest.len && !t->not_utf8; i++)
		t->not_utf8 = rest.p[i] < 0x80;
}

int text_input_peek(struct text_input *t, size_t want, struct bytes *out, struct error *error)
{
	int err = peek(t, want, out, error);

	if (!err && t->input && !t->not_utf8 && t->checked < out->len)
		check(t, *out);
	return err;
}

void text_input_consume(struct text_input *t, size_t n)
{
	t->not_utf8 |= t->input && n > t->checked;
	t->checked -= n < t->checked ? n : t->checked;
	if (is_direct(t))
		input_consume(t->input, n);
	else
		t->consumed += n;
}
