/* An agent reads the first piece from inside, and sends the others out or gets them as pages. */
#include "wire.h"

#define IN_TARGET 0x04
#define AS_PAGE 0x08
#define AS_STREAM 0x10
#define AS_DATAGRAM 0x20

static void send_message(struct rig *rig, struct pair *flow, unsigned from, const char *first_line,
                         struct fuzz_piece body)
{
	static const char *const encodings[] = { "identity", "gzip", "deflate", "zstd" };
	struct buffer head = { 0 };

	buffer_printf(&head, "%s\r\nHost: h\r\nContent-Encoding: %s\r\nContent-Length: %zu\r\n\r\n",
	              first_line, encodings[body.how % COUNT_OF(encodings)], body.data.len);
	rig_send(rig, flow, from, buffer_bytes(&head));
	rig_send(rig, flow, from, bytes_first(body.data, body.data.len / 2));
	rig_send(rig, flow, from, bytes_after(body.data, body.data.len / 2));
	buffer_free(&head);
}

static size_t leaks(struct bytes input)
{
	struct pair inside = pair_of("10.0.0.1", 40000, "10.9.8.7", 80);
	struct pair outside = pair_of("10.0.0.1", 40001, "203.0.113.9", 80);
	struct pair raw = pair_of("10.0.0.1", 40002, "203.0.113.9", 4444);
	struct pair datagrams = pair_of("10.0.0.1", 40003, "203.0.113.9", 4444);
	uint64_t before = counters_get(downstream_counters(), "leaks");
	struct fuzz_piece piece;

	if (!fuzz_next_piece(&input, &piece))
		return 0;
	struct rig *rig = wire_begin(NULL);
	rig_handshake(rig, &inside);
	if (piece.how & AS_STREAM) {
		rig_say(rig, &inside, CLIENT, "\x01\x02\x03\x04");
		rig_send(rig, &inside, SERVER, piece.data);
	} else {
		rig_say(rig, &inside, CLIENT, "GET /secret HTTP/1.1\r\nHost: h\r\n\r\n");
		send_message(rig, &inside, SERVER, "HTTP/1.1 200 OK", piece);
	}
	rig_handshake(rig, &raw);
	rig_handshake(rig, &outside);
	while (fuzz_next_piece(&input, &piece)) {
		if (piece.how & IN_TARGET) {
			rig_say(rig, &outside, CLIENT, "GET /");
			rig_send(rig, &outside, CLIENT, piece.data);
			rig_say(rig, &outside, CLIENT, " HTTP/1.1\r\nHost: h\r\n\r\n");
		} else if (piece.how & AS_PAGE) {
			rig_say(rig, &outside, CLIENT, "GET / HTTP/1.1\r\nHost: h\r\n\r\n");
			send_message(rig, &outside, SERVER, "HTTP/1.1 200 OK", piece);
		} else if (piece.how & AS_STREAM) {
			rig_send(rig, &raw, CLIENT, piece.data);
		} else if (piece.how & AS_DATAGRAM) {
			rig_udp(rig, &datagrams, CLIENT, bytes_first(piece.data, 1400));
		} else {
			send_message(rig, &outside, CLIENT, "POST / HTTP/1.1", piece);
		}
	}
	wire_end();
	return counters_get(downstream_counters(), "leaks") - before;
}
FUZZ_TARGET("leaks", leaks, "sensor/taint/*.c")
