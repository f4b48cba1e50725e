#include "support/flow_rig.h"

#include <stdlib.h>

#include "event/pack.h"

#define SEGMENT_MAX 16000

static void record(void *context, struct event *e)
{
	struct rig *r = context;

	assert_true(event_has(e, FIELD_ATTRIBUTION));
	r->events = reallocarray(r->events, r->event_count + 1, sizeof(*r->events));
	assert_non_null(r->events);
	r->events[r->event_count] = (struct buffer){ 0 };
	event_pack(e, &r->events[r->event_count++]);
}

static void close_net(struct rig *r)
{
	if (r->flows)
		rig_reset(r);
	flow_table_close(r->flows);
	counters_close(r->counters);
}

void rig_reopen(struct rig *r, struct flow_table_options options)
{
	struct error error;

	if (r->flows)
		close_net(r);
	assert_int_equal(counters_open(&r->counters), 0);
	options.counters = r->counters;
	options.events = (struct event_sink){ record, r };
	assert_int_equal(flow_table_open(&r->flows, &options, &error), 0);
	r->packet = (struct packet){ .time = RIG_START };
}

int rig_setup(void **state)
{
	struct rig *r = calloc(1, sizeof(*r));

	if (!r)
		return -1;
	rig_reopen(r, (struct flow_table_options){ .want_responses = true });
	*state = r;
	return 0;
}

int rig_teardown(void **state)
{
	struct rig *r = *state;

	close_net(r);
	event_free(&r->event);
	buffer_free(&r->text);
	free(r->events);
	free(r);
	return 0;
}

void rig_reset(struct rig *r)
{
	flow_table_finish(r->flows);
	EXPECT_COUNT(r, "flows_held_bytes", 0);
	while (r->event_count)
		buffer_free(&r->events[--r->event_count]);
}

void rig_wait(struct rig *r, int64_t duration)
{
	r->packet.time += duration;
	flow_table_advance(r->flows, r->packet.time);
}

uint64_t rig_counter(const struct rig *r, const char *name)
{
	const struct counter_def *def;
	uint64_t value;

	for (size_t i = 0; (def = counters_at(r->counters, i, &value)); i++)
		if (strcmp(def->name, name) == 0)
			return value;
	fail_msg("no counter %s", name);
	return 0;
}

struct pair pair_of(const char *client, uint16_t client_port, const char *server, uint16_t port)
{
	struct pair p = { { { .port = client_port }, { .port = port } }, { 1000, 700000000 }, 1 };

	assert_true(address_parse(bytes_of(client), &p.ends[CLIENT].address));
	assert_true(address_parse(bytes_of(server), &p.ends[SERVER].address));
	return p;
}

struct pair rig_connect(struct rig *r, uint16_t port)
{
	struct pair p = pair_of("10.0.0.1", (uint16_t)(40000 + r->packet.origin.record % 20000),
	                        "10.9.8.7", port);

	rig_handshake(r, &p);
	return p;
}

void add_be(struct buffer *out, uint64_t value, unsigned width)
{
	while (width--)
		buffer_add_byte(out, (uint8_t)(value >> 8 * width));
}

void add_ip(struct buffer *out, const struct pair *p, unsigned from, int flags, struct bytes data)
{
	bool v4 = address_is_v4(&p->ends[from].address), udp = flags < 0;
	size_t length = data.len + (udp ? 8 : 20);
	uint8_t protocol = udp ? TRANSPORT_UDP : TRANSPORT_TCP;

	add_be(out, v4 ? 0x4500 : 0x60000000, v4 ? 2 : 4);
	add_be(out, length + (v4 ? 20 : 0), 2);
	if (v4) {
		add_be(out, p->ip_id, 2);
		add_be(out, 0x400040, 3);
	}
	add_be(out, protocol, 1);
	add_be(out, 64, v4 ? 2 : 1);
	for (unsigned i = 0; i < 2; i++)
		buffer_add(out, bytes_after(bytes_make(p->ends[from ^ i].address.bytes, 16),
		                            v4 ? 12 : 0));
	add_be(out, p->ends[from].port, 2);
	add_be(out, p->ends[!from].port, 2);
	if (udp) {
		add_be(out, length << 16, 4);
	} else {
		add_be(out, p->seq[from], 4);
		add_be(out, flags & TCP_ACK ? p->seq[!from] : 0, 4);
		add_be(out, 0x5000 | (unsigned)flags, 2);
		add_be(out, 0xffff00000000, 6);
	}
	buffer_add(out, data);
}

void rig_frame(struct rig *r, enum link_type link, struct bytes frame, size_t cut)
{
	size_t kept = frame.len - cut;
	uint8_t *copy = kept ? malloc(kept) : NULL;

	if (copy)
		memcpy(copy, frame.p, kept);
	r->packet.time += MICROSECOND;
	r->packet.origin.record++;
	r->packet.link = link;
	r->packet.data = bytes_make(copy, kept);
	r->packet.wire_length = (uint32_t)frame.len;
	flow_table_packet(r->flows, &r->packet);
	free(copy);
}

void rig_tcp(struct rig *r, struct pair *p, unsigned from, int flags, struct bytes data)
{
	struct buffer frame = { 0 };

	add_ip(&frame, p, from, flags, data);
	rig_frame(r, LINK_RAW, buffer_bytes(&frame), 0);
	buffer_free(&frame);
	p->seq[from] += (uint32_t)data.len + !!(flags & (TCP_SYN | TCP_FIN));
	p->ip_id++;
}

void rig_udp(struct rig *r, struct pair *p, unsigned from, struct bytes data)
{
	rig_tcp(r, p, from, -1, data);
}

void rig_handshake(struct rig *r, struct pair *p)
{
	rig_tcp(r, p, CLIENT, TCP_SYN, BYTES(""));
	rig_tcp(r, p, SERVER, TCP_SYN | TCP_ACK, BYTES(""));
	rig_tcp(r, p, CLIENT, TCP_ACK, BYTES(""));
}

void rig_send(struct rig *r, struct pair *p, unsigned from, struct bytes data)
{
	for (; data.len; data = bytes_after(data, SEGMENT_MAX))
		rig_tcp(r, p, from, TCP_ACK, bytes_first(data, SEGMENT_MAX));
}

void rig_say(struct rig *r, struct pair *p, unsigned from, const char *text)
{
	rig_send(r, p, from, bytes_of(text));
}

void rig_send_at(struct rig *r, const struct pair *p, unsigned from, size_t offset,
                 struct bytes data)
{
	struct pair ahead = *p;

	ahead.seq[from] += (uint32_t)offset;
	rig_send(r, &ahead, from, data);
}

struct event *rig_event(struct rig *r, size_t index)
{
	assert_true(index < r->event_count);
	assert_int_equal(event_unpack(&r->event, buffer_bytes(&r->events[index])), 0);
	return &r->event;
}

static void show_field(struct buffer *out, const struct event *e, enum field f)
{
	char scratch[FIELD_TEXT_SIZE];

	if (!event_has(e, f)) {
		buffer_add_byte(out, '-');
	} else if (field_def(f)->type != TYPE_LIST) {
		buffer_add(out, field_text(f, &e->values[f], scratch));
	} else {
		for (size_t i = 0; i < e->values[f].list.count; i++)
			buffer_printf(out, "%s%.*s", i ? "," : "",
			              BYTES_ARG(e->values[f].list.items[i]));
	}
}

const char *rig_show(struct rig *r, enum event_action action, const enum field *fields, size_t n)
{
	enum event_stage hidden = STAGE_RESPONSE;

	for (size_t i = 0; i < n; i++)
		if (fields[i] == FIELD_HTTP_STATUS)
			hidden = STAGE_REQUEST;
	buffer_clear(&r->text);
	for (size_t at = 0; at < r->event_count; at++) {
		const struct event *e = rig_event(r, at);

		if ((action != ACTION_COUNT && e->action != action) ||
		    (e->action == ACTION_HTTP && e->stage == hidden))
			continue;
		for (size_t i = 0; i < n; i++) {
			if (r->text.len)
				buffer_add_byte(&r->text, i ? ' ' : '|');
			show_field(&r->text, e, fields[i]);
		}
	}
	return buffer_text(&r->text);
}

void add_dns(struct buffer *out, uint16_t id, const char *name, bool response)
{
	add_be(out, id, 2);
	add_be(out, response ? 0x818000010001 : 0x010000010000, 6);
	add_be(out, 0, 4);
	for (struct bytes rest = bytes_of(name); rest.len;) {
		struct bytes label = bytes_split(&rest, '.');

		add_be(out, label.len, 1);
		buffer_add(out, label);
	}
	add_be(out, 0x0000010001, 5);
	if (response)
		buffer_add(out, BYTES("\xc0\x0c\0\1\0\1\0\0\0\x3c\0\4\x0a\x09\x08\x07"));
}
