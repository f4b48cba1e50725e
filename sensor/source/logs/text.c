#include "source/logs/text.h"

#include "base/text.h"

/* UTF-16 with no mark shows in the zero halves of its first two characters. */
int log_text_init(struct log_text *t, struct input *input, struct error *error)
{
	struct bytes b;
	int err = input_peek(input, 4, &b, error);

	*t = (struct log_text){ .input = input };
	if (err)
		return err;
	bool little = bytes_starts(b, BYTES("\xff\xfe")), big = bytes_starts(b, BYTES("\xfe\xff"));
	if (little || (b.len >= 4 && b.p[0] && !b.p[1] && b.p[2] && !b.p[3]))
		t->encoding = ENCODING_UTF16LE;
	if (big || (b.len >= 4 && !b.p[0] && b.p[1] && !b.p[2] && b.p[3]))
		t->encoding = ENCODING_UTF16BE;
	input_consume(input, little || big ? 2 : bytes_starts(b, BYTES("\xef\xbb\xbf")) ? 3 : 0);
	return 0;
}

int log_text_hold(struct log_text *t, struct bytes text)
{
	*t = (struct log_text){ .encoding = ENCODING_HELD };
	buffer_add(&t->converted, text);
	return t->converted.failed ? -ENOMEM : 0;
}

void log_text_free(struct log_text *t)
{
	buffer_free(&t->converted);
}

static uint16_t unit_at(const struct log_text *t, struct bytes b, size_t at)
{
	size_t high = t->encoding == ENCODING_UTF16LE;

	return at + 2 <= b.len ? (uint16_t)(b.p[at + high] << 8 | b.p[at + !high]) : 0;
}

/* Half of a surrogate pair waits for the other, unless nothing else is there. */
static size_t convert(struct log_text *t, struct bytes b)
{
	size_t at = 0;

	if (!buffer_reserve(&t->converted, b.len * 2 + 4))
		return 0;
	while (at + 2 <= b.len && (!at || at + 4 <= b.len || unit_at(t, b, at) >> 10 != 0x36)) {
		uint32_t code_point;

		at += 2 * text_decode_utf16(unit_at(t, b, at), unit_at(t, b, at + 2), &code_point);
		t->converted.len += text_encode(code_point, t->converted.p + t->converted.len);
	}
	return at;
}

int log_text_peek(struct log_text *t, size_t want, struct bytes *out, struct error *error)
{
	int err = 0;

	if (t->encoding == ENCODING_UTF8)
		return input_peek(t->input, want, out, error);
	while (!err && t->input && t->converted.len - t->consumed < want) {
		struct bytes raw;

		buffer_consume(&t->converted, t->consumed);
		t->consumed = 0;
		err = input_peek(t->input, 4, &raw, error);
		size_t used = convert(t, raw);
		input_consume(t->input, used);
		if (t->converted.failed)
			err = error_no_memory(error);
		if (!used)
			break;
	}
	*out = bytes_after(buffer_bytes(&t->converted), t->consumed);
	return out->len < want ? err : 0;
}

void log_text_consume(struct log_text *t, size_t n)
{
	if (t->encoding == ENCODING_UTF8)
		input_consume(t->input, n);
	else
		t->consumed += n;
}
