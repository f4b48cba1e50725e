#include "output/spool/spool_format.h"

#include <endian.h>

#include <zlib.h>

#define MARK "\xFFSP"
#define MARK_BYTES (sizeof(MARK) - 1)
#define CHECKED_BYTES (SPOOL_HEAD_BYTES - sizeof(uint32_t))

static uint32_t crc_of(struct bytes data)
{
	return (uint32_t)crc32_z(0, data.p, data.len);
}

static void add_le32(struct buffer *out, uint32_t number)
{
	uint32_t stored = htole32(number);

	buffer_add(out, bytes_make(&stored, sizeof(stored)));
}

void spool_frame_write(struct buffer *out, struct spool_frame frame)
{
	size_t start = out->len;

	if (!buffer_reserve(out, SPOOL_HEAD_BYTES + frame.text.len))
		return;
	buffer_add(out, BYTES(MARK));
	buffer_add_byte(out, SPOOL_VERSION);
	add_le32(out, (uint32_t)frame.text.len);
	add_le32(out, (uint32_t)frame.sequence);
	add_le32(out, (uint32_t)(frame.sequence >> 32));
	add_le32(out, crc_of(frame.text));
	add_le32(out, crc_of(bytes_after(buffer_bytes(out), start)));
	buffer_add(out, frame.text);
}

static bool starts_with_head(struct cursor c)
{
	struct bytes checked = cursor_take(&c, CHECKED_BYTES);
	uint32_t sum = cursor_le32(&c);

	return !c.bad && bytes_equal(bytes_first(checked, MARK_BYTES), BYTES(MARK)) &&
	       sum == crc_of(checked);
}

/* After a power cut a file may have its new size, and zeroes for what was not written. */
static enum spool_reading pass_over_damage(struct cursor *c)
{
	bool torn = c->left < SPOOL_HEAD_BYTES, zeroes = true;

	do
		zeroes &= cursor_u8(c) == 0;
	while (c->left && !starts_with_head(*c));
	return !c->left && (torn || zeroes) ? SPOOL_TORN : SPOOL_DAMAGED;
}

enum spool_reading spool_frame_read(struct cursor *c, struct spool_frame *out)
{
	if (c->bad || !c->left)
		return SPOOL_END;
	if (!starts_with_head(*c))
		return pass_over_damage(c);

	struct cursor head = cursor_sub(c, SPOOL_HEAD_BYTES);
	cursor_skip(&head, MARK_BYTES);
	if (cursor_u8(&head) != SPOOL_VERSION)
		return SPOOL_OTHER_VERSION;
	size_t len = cursor_le32(&head);
	uint64_t sequence = cursor_le64(&head);
	if (len > c->left) {
		cursor_skip(c, c->left);
		return SPOOL_TORN;
	}
	struct bytes text = cursor_take(c, len);
	if (sequence > SPOOL_MAX_SEQUENCE || cursor_le32(&head) != crc_of(text))
		return SPOOL_DAMAGED;
	*out = (struct spool_frame){ sequence, text };
	return SPOOL_FRAME;
}
