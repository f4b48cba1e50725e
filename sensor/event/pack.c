#include "event/pack.h"

#include <errno.h>

#include "base/cursor.h"

struct pack_head {
	int64_t time;
	struct origin origin;
	const char *format;
	uint64_t present[EVENT_WORDS];
	enum event_action action;
	enum event_stage stage;
	bool relayed;
};

static void pack_size(struct buffer *out, size_t size)
{
	uint32_t narrow = (uint32_t)size; /* no source makes a value of 4 GiB */

	buffer_add(out, bytes_make(&narrow, sizeof(narrow)));
}

static inline void pack_text(struct buffer *out, struct bytes text)
{
	uint32_t size = (uint32_t)text.len;

	if (!buffer_reserve(out, sizeof(size) + size))
		return;
	uint8_t *at = out->p + out->len;
	out->len += sizeof(size) + size;
	memcpy(at, &size, sizeof(size));
	if (size)
		memcpy(at + sizeof(size), text.p, size);
}

static size_t fixed_size(enum field_type type)
{
	return type == TYPE_ADDRESS ? sizeof(struct address) : sizeof(int64_t);
}

void event_pack(const struct event *e, struct buffer *out)
{
	struct pack_head head = { e->time,   e->origin, e->format, { 0 },
		                  e->action, e->stage,  e->relayed };

	memcpy(head.present, e->present, sizeof(head.present));
	buffer_add(out, bytes_make(&head, sizeof(head)));
	EVENT_EACH_FIELD(f, e) {
		const union field_value *value = &e->values[f];
		enum field_type type = field_def(f)->type;

		if (type == TYPE_TEXT) {
			pack_text(out, value->text);
		} else if (type == TYPE_LIST) {
			pack_size(out, value->list.count);
			for (size_t i = 0; i < value->list.count; i++)
				pack_text(out, value->list.items[i]);
		} else {
			buffer_add(out, bytes_make(value, fixed_size(type)));
		}
	}
	pack_size(out, e->native_count);
	for (size_t i = 0; i < e->native_count; i++) {
		pack_text(out, e->natives[i].name);
		pack_text(out, e->natives[i].value);
		buffer_add_byte(out, (uint8_t)e->natives[i].type);
	}
}

static inline size_t unpack_size(struct cursor *c)
{
	uint32_t size;

	cursor_copy(c, &size, sizeof(size));
	return size;
}

static inline struct bytes unpack_text(struct cursor *c)
{
	return cursor_take(c, unpack_size(c));
}

static int unpack_list(struct cursor *c, struct arena *arena, struct text_list *out)
{
	size_t count = unpack_size(c);

	if (count > c->left)
		return -EINVAL;
	struct bytes *items = arena_array(arena, count, sizeof(*items));
	if (!items)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		items[i] = unpack_text(c);
	*out = (struct text_list){ items, count };
	return 0;
}

static int unpack_natives(struct cursor *c, struct event *e)
{
	size_t count = unpack_size(c);

	if (count > c->left)
		return -EINVAL;
	struct native *natives = arena_array(&e->arena, count, sizeof(*natives));
	if (!natives)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		natives[i].name = unpack_text(c);
		natives[i].value = unpack_text(c);
		natives[i].type = cursor_u8(c);
	}
	e->natives = natives;
	e->native_count = count;
	return 0;
}

static int unpack_event(struct cursor *c, struct event *e)
{
	struct pack_head head;
	int err = 0;

	cursor_copy(c, &head, sizeof(head));
	event_begin(e, head.action, head.time, head.origin);
	e->stage = head.stage;
	e->format = head.format;
	e->relayed = head.relayed;
	memcpy(e->present, head.present, sizeof(e->present));
	EVENT_EACH_FIELD(f, e) {
		enum field_type type = field_def(f)->type;

		if (type == TYPE_TEXT)
			e->values[f].text = unpack_text(c);
		else if (type != TYPE_LIST)
			cursor_copy(c, &e->values[f], fixed_size(type));
		else if ((err = unpack_list(c, &e->arena, &e->values[f].list)))
			break;
	}
	if (!err)
		err = unpack_natives(c, e);
	if (!err && c->bad)
		err = -EINVAL;
	if (err)
		memset(e->present, 0, sizeof(e->present));
	return err;
}

int event_unpack(struct event *e, struct bytes packed)
{
	struct cursor c = cursor_over(packed);

	return unpack_event(&c, e);
}

static void pack_values(struct buffer *out, const struct alert_value *values, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		pack_text(out, values[i].name);
		pack_text(out, values[i].value);
		buffer_add_byte(out, (uint8_t)values[i].privacy);
	}
}

void alert_pack(const struct alert *alert, struct buffer *out)
{
	const struct alert_correlation *correlation = alert->correlation;

	buffer_add(out, bytes_make(alert, sizeof(*alert)));
	event_pack(alert->event, out);
	pack_values(out, alert->matches, alert->match_count);
	if (!correlation)
		return;
	buffer_add(out, bytes_make(correlation, sizeof(*correlation)));
	pack_values(out, correlation->group, correlation->group_count);
	for (size_t i = 0; i < correlation->event_count; i++)
		event_pack(&correlation->events[i], out);
}

static const struct alert_value *unpack_values(struct cursor *c, struct arena *arena, size_t count)
{
	struct alert_value *values = arena_array(arena, count, sizeof(*values));

	for (size_t i = 0; values && i < count; i++) {
		values[i].name = unpack_text(c);
		values[i].value = unpack_text(c);
		values[i].privacy = cursor_u8(c);
	}
	return values;
}

static int unpack_correlation(struct cursor *c, struct unpacked_alert *u)
{
	struct alert_correlation *correlation = &u->correlation;

	cursor_copy(c, correlation, sizeof(*correlation));
	u->alert.correlation = correlation;
	correlation->events = u->evidence;
	correlation->group = unpack_values(c, &u->event.arena, correlation->group_count);
	if (correlation->event_count > ALERT_MAX_EVIDENCE)
		return -EINVAL;
	int err = correlation->group ? 0 : -ENOMEM;
	for (size_t i = 0; !err && i < correlation->event_count; i++)
		err = unpack_event(c, &u->evidence[i]);
	return err;
}

int alert_unpack(struct unpacked_alert *u, struct bytes packed)
{
	struct cursor c = cursor_over(packed);

	cursor_copy(&c, &u->alert, sizeof(u->alert));
	u->alert.event = &u->event;
	int err = unpack_event(&c, &u->event);
	if (err)
		return err;
	u->alert.matches = unpack_values(&c, &u->event.arena, u->alert.match_count);
	if (!u->alert.matches)
		return -ENOMEM;
	if (u->alert.correlation)
		err = unpack_correlation(&c, u);
	return !err && c.bad ? -EINVAL : err;
}

void unpacked_alert_free(struct unpacked_alert *u)
{
	event_free(&u->event);
	for (size_t i = 0; i < ALERT_MAX_EVIDENCE; i++)
		event_free(&u->evidence[i]);
}
