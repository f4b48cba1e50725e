/* WebSocket frames after an upgrade. The watchers must get the same however the input is cut. */
#include "proto/dissect.h"
#include "wire.h"

struct collector {
	struct body_watcher watcher;
	struct buffer data;
	bool gap;
};

static void collect(struct body_watcher *w, struct bytes piece)
{
	buffer_add(&CONTAINER_OF(w, struct collector, watcher)->data, piece);
}

static void note_gap(struct body_watcher *w, const char *cause)
{
	FUZZ_CHECK(cause);
	CONTAINER_OF(w, struct collector, watcher)->gap = true;
}

static void keep(struct body_watcher *w)
{
	(void)w;
}

static struct event *no_event(struct conversation *c, enum event_action action, enum side asker,
                              const struct first_message *message)
{
	(void)c;
	(void)action;
	(void)asker;
	(void)message;
	return NULL;
}

static void no_name(struct conversation *c, struct bytes name, const struct address *address)
{
	(void)c;
	(void)name;
	(void)address;
}

/* True if the flow was WebSocket to its end. */
static bool play(struct bytes input, size_t step, struct collector got[2])
{
	static const struct conversation_ops ops = { .begin = no_event, .resolved = no_name };
	struct counter counters[PROTO_COUNTERS] = { 0 };
	struct conversations all = { .ops = &ops, .counters = counters };
	struct conversation c = { .shared = &all,
		                  .transport = TRANSPORT_TCP,
		                  .roles_certain = true };
	const struct mark mark = { .time = 1 };
	bool stayed = true;

	for (size_t i = 0; i < 2; i++) {
		got[i] = (struct collector){
			.watcher = { .data = collect, .close = keep, .gap = note_gap }
		};
		c.watchers[i] = &got[i].watcher;
	}
	dissect_data(&c, SIDE_CLIENT, BYTES("GET / HTTP/1.1\r\n\r\n"), &mark);
	dissect_data(&c, SIDE_SERVER, BYTES("HTTP/1.1 101 OK\r\nUpgrade: websocket\r\n\r\n"),
	             &mark);
	const struct protocol *websocket = c.protocol;
	for (struct fuzz_piece piece; fuzz_next_piece(&input, &piece);) {
		unsigned end = piece.how & WIRE_SERVER;

		if (piece.how & WIRE_LOST)
			dissect_gap(&c, end, piece.data.len);
		else
			for (struct bytes rest = piece.data; rest.len;
			     rest = bytes_after(rest, step))
				dissect_data(&c, end, bytes_first(rest, step), &mark);
		stayed &= c.protocol == websocket;
	}
	dissect_release(&c);
	conversation_unwatch(&c);
	conversations_free(&all);
	return stayed;
}

static size_t websocket(struct bytes input)
{
	struct collector whole[2], cut[2];
	bool stayed = play(input, SIZE_MAX, whole);
	size_t total = 0;

	stayed &= play(input, 3, cut);
	for (size_t i = 0; i < 2; i++) {
		if (stayed && !whole[i].gap && !cut[i].gap)
			FUZZ_CHECK(bytes_equal(buffer_bytes(&whole[i].data),
			                       buffer_bytes(&cut[i].data)));
		total += whole[i].data.len;
		buffer_free(&whole[i].data);
		buffer_free(&cut[i].data);
	}
	return total;
}
FUZZ_TARGET("websocket", websocket, "sensor/proto/websocket.c")
