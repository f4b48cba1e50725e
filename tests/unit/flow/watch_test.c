/* Every payload byte of a watched flow reaches a stage, or its watchers hear of a gap. */
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "proto/conversation.h"
#include "support/flow_rig.h"

#define SECRET "flag{7c1f-very-secret-value}"
#define GET "GET / HTTP/1.1\r\nHost: h\r\n\r\n"
#define CHUNKED "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define HELLO                                                                                      \
	"\x16\x03\x01\x00\x2d\x01\x00\x00\x29\x03\x03"                                             \
	"\x81\x82\x83\x84\x85\x86\x87\x88\x81\x82\x83\x84\x85\x86\x87\x88"                         \
	"\x81\x82\x83\x84\x85\x86\x87\x88\x81\x82\x83\x84\x85\x86\x87\x88"                         \
	"\x00\x00\x02\x13\x01\x01\x00"

/* What the watchers of all connections got, by CLIENT and SERVER. */
static struct seen {
	struct body_watcher watcher;
	struct buffer data;
	const char *gap;
	size_t open;
} seen[2];
static size_t connections, bypasses;

static void on_data(struct body_watcher *w, struct bytes piece)
{
	buffer_add(&CONTAINER_OF(w, struct seen, watcher)->data, piece);
}

static void on_gap(struct body_watcher *w, const char *cause)
{
	CONTAINER_OF(w, struct seen, watcher)->gap = cause;
}

static void on_close(struct body_watcher *w)
{
	CONTAINER_OF(w, struct seen, watcher)->open--;
}

static void watch(void *context, struct event *e)
{
	(void)context;
	if (e->action != ACTION_CONNECTION)
		return;
	connections++;
	seen[CLIENT].open++;
	seen[SERVER].open++;
	e->sent = &seen[CLIENT].watcher;
	e->received = &seen[SERVER].watcher;
}

static void forget(struct rig *r)
{
	rig_reset(r);
	connections = bypasses = 0;
	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(seen[i].open, 0);
		buffer_free(&seen[i].data);
		seen[i] = (struct seen){
			.watcher = { .data = on_data, .close = on_close, .gap = on_gap }
		};
	}
}

static struct rig *watched(void **state, struct flow_limits limits)
{
	struct rig *r = *state;
	struct process *agent = process_new(&(struct process_facts){ .pid = 7 });
	struct flow_table_options options = {
		.events = { watch, NULL }, .assumed = agent, .lazy_labeller = true, .limits = limits
	};
	struct error error;

	forget(r);
	flow_table_close(r->flows);
	counters_close(r->counters);
	assert_int_equal(counters_open(&r->counters), 0);
	options.counters = r->counters;
	assert_int_equal(flow_table_open(&r->flows, &options, &error), 0);
	process_release(agent);
	return r;
}

#define WATCHED(state) watched(state, (struct flow_limits){ 0 })
#define EXPECT_DATA(side, text) assert_string_equal(buffer_text(&seen[side].data), text)

static bool got_secret(unsigned side)
{
	return bytes_search(buffer_bytes(&seen[side].data), BYTES(SECRET)) < seen[side].data.len;
}

static void send_cut(struct rig *r, struct pair *p, unsigned from, struct bytes data, size_t step)
{
	for (; data.len; data = bytes_after(data, step))
		rig_send(r, p, from, bytes_first(data, step));
}

static void add_filler(struct buffer *out, uint8_t byte, size_t count)
{
	while (count--)
		buffer_add_byte(out, byte);
}

static void raw_flows_are_handed_on_whole(void **state)
{
	struct rig *r = WATCHED(state);
	struct pair p = rig_connect(r, 6379);

	rig_say(r, &p, CLIENT, "*1\r\n$4\r\nPING\r\n");
	rig_say(r, &p, SERVER, "+PONG\r\n");
	rig_wait(r, 3600 * SECOND);
	rig_say(r, &p, SERVER, SECRET);
	EXPECT_DATA(CLIENT, "*1\r\n$4\r\nPING\r\n");
	EXPECT_DATA(SERVER, "+PONG\r\n" SECRET);
	rig_tcp(r, &p, CLIENT, TCP_FIN | TCP_ACK, BYTES(""));
	rig_tcp(r, &p, SERVER, TCP_FIN | TCP_ACK, BYTES(""));
	assert_int_equal(seen[CLIENT].open, 0);
	assert_int_equal(connections, 1);
	p.seq[CLIENT]--; /* the FIN was forged, so the real stream goes on in its place */
	rig_say(r, &p, CLIENT, SECRET);
	assert_true(got_secret(CLIENT));
	forget(r);

	p = rig_connect(r, 3306);
	rig_say(r, &p, SERVER, SECRET);
	EXPECT_DATA(SERVER, SECRET);
	forget(r);

	p = pair_of("10.0.0.1", 40000, "10.0.0.2", 9999);
	rig_udp(r, &p, CLIENT, BYTES("one"));
	rig_udp(r, &p, SERVER, BYTES("two"));
	rig_udp(r, &p, CLIENT, BYTES("three"));
	EXPECT_DATA(CLIENT, "onethree");
	EXPECT_DATA(SERVER, "two");
}

static void what_events_and_bodies_hold_is_not_repeated(void **state)
{
	struct rig *r = WATCHED(state);
	struct pair p = rig_connect(r, 80);

	rig_say(r, &p, CLIENT, GET CHUNKED "3\r\nabc\r\n0\r\n\r\n");
	rig_say(r, &p, SERVER,
	        "HTTP/1.1 200 OK\r\nServer: s\r\nSet-Cookie: k=v\r\nContent-Length: 2\r\n\r\nhi");
	EXPECT_DATA(CLIENT, "");
	EXPECT_DATA(SERVER, "k=v\n");
	assert_null(seen[CLIENT].gap);
}

static void no_corner_of_a_stream_hides_a_secret(void **state)
{
	const struct bytes streams[] = {
		BYTES(SECRET),
		BYTES("word " SECRET),
		BYTES("SET key " SECRET "\r\n"),
		BYTES(GET SECRET "\n" GET),
		BYTES(GET SECRET GET),
		BYTES(GET SECRET),
		BYTES("GET / HTTP/" SECRET "\r\n\r\n"),
		BYTES(CHUNKED "1;" SECRET "\r\na\r\n0\r\n\r\n"),
		BYTES(CHUNKED "0\r\n" SECRET "\r\n\r\n"),
		BYTES(CHUNKED SECRET),
		BYTES("CONNECT h:1 HTTP/1.1\r\n\r\n" SECRET),
		BYTES("\x05\x01\x00\x05\x01\x00\x01\x0a\x00\x00\x01\x00\x50" SECRET),
		BYTES(PREFACE "\x00\x00\x1c\x77\x00\x00\x00\x00\x00" SECRET),
		BYTES(PREFACE "\x00\x00\x1c\x00\x00\x00\x00\x00\x09" SECRET),
		BYTES(PREFACE "\x00\x00\x1d\x00\x08\x00\x00\x00\x01\x1c" SECRET),
		BYTES(PREFACE "\x00\x00\x20\x01\x04\x00\x00\x00\x01\x00\x01x\x1c" SECRET),
		BYTES("\x16\x03\x01\x40\x00\x01" SECRET),
		BYTES(HELLO SECRET),
	};
	struct rig *r = WATCHED(state);

	for (size_t i = 0; i < COUNT_OF(streams); i++) {
		for (size_t step = 1; step <= streams[i].len; step++) {
			struct pair p = rig_connect(r, 8000);

			send_cut(r, &p, CLIENT, streams[i], step);
			flow_table_finish(r->flows);
			if (!got_secret(CLIENT))
				fail_msg("stream %zu in pieces of %zu", i, step);
			forget(r);
		}
	}
}

static void heads_that_are_too_long_or_never_end(void **state)
{
	const char *const starts[] = { "GET /", "GET / HTTP/1.1\r\nX: " };
	const size_t lengths[] = { 65500, 65520, 70000, 300000 };
	struct rig *r = WATCHED(state);
	struct buffer head = { 0 };

	for (size_t i = 0; i < COUNT_OF(starts) * COUNT_OF(lengths); i++) {
		struct pair p = rig_connect(r, 80);

		buffer_add_text(&head, starts[i % 2]);
		add_filler(&head, 'a', lengths[i / 2]);
		buffer_add_text(&head, SECRET " HTTP/1.1\r\nHost: h\r\n\r\n");
		send_cut(r, &p, CLIENT, buffer_bytes(&head), 1400);
		assert_true(got_secret(CLIENT));
		buffer_free(&head);
		forget(r);
	}
	struct pair p = rig_connect(r, 80);
	rig_say(r, &p, CLIENT, "GET / HTTP/1.1\r\nX: " SECRET "\r\n");
	rig_wait(r, 3 * SECOND);
	rig_say(r, &p, CLIENT, "Y");
	assert_true(got_secret(CLIENT));
}

static struct pair upgrade(struct rig *r)
{
	struct pair p = rig_connect(r, 80);

	rig_say(r, &p, CLIENT, GET);
	rig_say(r, &p, SERVER, "HTTP/1.1 101 OK\r\nUpgrade: WebSocket\r\n\r\n");
	return p;
}

static void add_frame(struct buffer *out, uint8_t first, struct bytes payload)
{
	buffer_add_byte(out, first);
	buffer_add_byte(out, 0x80 | (payload.len < 126 ? (uint8_t)payload.len : 126));
	if (payload.len >= 126)
		add_be(out, payload.len, 2);
	buffer_add_text(out, "mask");
	for (size_t i = 0; i < payload.len; i++)
		buffer_add_byte(out, payload.p[i] ^ (uint8_t) "mask"[i % 4]);
}

static void websocket_payloads_are_unmasked_and_inflated(void **state)
{
	struct rig *r = WATCHED(state);
	struct buffer frames = { 0 };

	add_frame(&frames, 0x01, BYTES("frag"));
	add_frame(&frames, 0x89, BYTES("ping"));
	add_frame(&frames, 0x80, BYTES("ment"));
	/* RFC 7692, 7.2.3: in two fragments, by reference to the last, and as a final block. */
	add_frame(&frames, 0x41, BYTES("\xf2\x48\xcd"));
	add_frame(&frames, 0x80, BYTES("\xc9\xc9\x07\x00"));
	add_frame(&frames, 0xc1, BYTES("\xf2\x00\x11\x00\x00"));
	add_frame(&frames, 0xc1, BYTES("\xf3\x48\xcd\xc9\xc9\x07\x00\x00"));
	add_frame(&frames, 0xc1, BYTES("\xf2\x00\x11\x00\x00"));
	for (size_t step = 1; step <= frames.len; step++) {
		struct pair p = upgrade(r);

		rig_say(r, &p, SERVER, "\x81\x02hino frame");
		send_cut(r, &p, CLIENT, buffer_bytes(&frames), step);
		EXPECT_DATA(CLIENT, "fragpingmentHelloHelloHelloHello");
		EXPECT_DATA(SERVER, "hino frame");
		assert_null(seen[CLIENT].gap);
		forget(r);
	}
	buffer_free(&frames);
	struct pair p = upgrade(r);
	rig_say(r, &p, CLIENT, SECRET);
	EXPECT_DATA(CLIENT, SECRET);
}

static void a_websocket_bomb_is_a_gap(void **state)
{
	struct rig *r = WATCHED(state);
	struct pair p = upgrade(r);
	struct buffer frame = { 0 };
	const size_t size = (size_t)8 << 20;
	uint8_t *zeroes = calloc(1, size), packed[16384];
	uLongf length = sizeof(packed);

	assert_int_equal(compress(packed, &length, zeroes, size), Z_OK);
	add_frame(&frame, 0xc2, bytes_make(packed + 2, length - 2));
	rig_send(r, &p, CLIENT, buffer_bytes(&frame));
	assert_string_equal(seen[CLIENT].gap, GAP_WEBSOCKET);
	assert_true(seen[CLIENT].data.len < size);
	buffer_free(&frame);
	free(zeroes);
}

static void dns_hides_nothing(void **state)
{
	struct rig *r = WATCHED(state);
	struct pair p = pair_of("10.0.0.1", 40000, "10.0.0.2", 53);
	struct buffer m = { 0 };

	add_dns(&m, 1, "a.example", false);
	rig_udp(r, &p, CLIENT, buffer_bytes(&m));
	EXPECT_DATA(CLIENT, "");
	m.p[11] = 1;
	buffer_add(&m, BYTES("\x00\x00\x10\x00\x01\x00\x00\x00\x00\x00\x1d\x1c" SECRET));
	const struct bytes datagrams[] = { buffer_bytes(&m), BYTES(SECRET) };
	for (size_t i = 0; i < COUNT_OF(datagrams); i++) {
		buffer_clear(&seen[CLIENT].data);
		rig_udp(r, &p, CLIENT, datagrams[i]);
		assert_true(got_secret(CLIENT));
	}
	buffer_free(&m);
}

static void note_bypass(void *context, uint64_t netns, const struct endpoint ends[2], int64_t since)
{
	(void)context;
	(void)netns;
	(void)ends;
	bypasses += since != 0;
}

static void ciphertext_is_not_handed_on_and_is_bypassed(void **state)
{
	struct rig *r = WATCHED(state);
	struct pair p = rig_connect(r, 443);
	struct buffer record = { 0 };

	flow_table_set_bypass(r->flows, note_bypass, NULL);
	rig_send(r, &p, CLIENT, BYTES(HELLO));
	rig_send(r, &p, CLIENT, BYTES("\x17\x03\x03\x00\x1c" SECRET));
	assert_true(got_secret(CLIENT));
	buffer_clear(&seen[CLIENT].data);
	buffer_add(&record, BYTES("\x17\x03\x03\x04\x00"));
	add_filler(&record, 0x9c, 1024);
	for (unsigned i = 0; i < 64; i++)
		rig_send(r, &p, i % 2, buffer_bytes(&record));
	assert_int_equal(seen[CLIENT].data.len + seen[SERVER].data.len, 0);
	assert_int_equal(bypasses, 1);
	buffer_free(&record);
}

static void losses_and_caps_are_gaps(void **state)
{
	struct rig *r = WATCHED(state);
	struct pair p = rig_connect(r, 9000);

	rig_say(r, &p, CLIENT, "{one}");
	p.seq[CLIENT] += 10;
	rig_say(r, &p, CLIENT, "{two}");
	rig_say(r, &p, SERVER, "{ok}");
	assert_string_equal(seen[CLIENT].gap, GAP_NOT_CAPTURED);
	EXPECT_DATA(CLIENT, "{one}{two}");
	forget(r);

	p = rig_connect(r, 80);
	for (size_t i = 0; i < 257; i++)
		rig_say(r, &p, CLIENT, GET);
	assert_string_equal(seen[SERVER].gap, GAP_PIPELINE);
	rig_say(r, &p, SERVER, "HTTP/1.1 200 OK\r\n\r\n" SECRET);
	assert_true(got_secret(SERVER));

	r = watched(state, (struct flow_limits){ .flows = 1 });
	p = rig_connect(r, 80);
	rig_say(r, &p, CLIENT, GET);
	rig_connect(r, 80);
	assert_string_equal(seen[CLIENT].gap, GAP_EVICTED);

	r = watched(state, (struct flow_limits){ .total_bytes = 1 });
	p = rig_connect(r, 80);
	rig_say(r, &p, CLIENT, "GET / HTTP/1.1\r\nX");
	assert_string_equal(seen[CLIENT].gap, GAP_MEMORY);
}

static void a_full_backlog_settles_the_connection(void **state)
{
	struct rig *r = WATCHED(state);
	struct pair p = rig_connect(r, 9000);
	struct buffer data = { 0 };

	add_filler(&data, 0x9c, BACKLOG_MAX_BYTES + 1);
	send_cut(r, &p, CLIENT, buffer_bytes(&data), 1400);
	assert_int_equal(seen[CLIENT].data.len, data.len);
	buffer_free(&data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(raw_flows_are_handed_on_whole),
		RIG_TEST(what_events_and_bodies_hold_is_not_repeated),
		RIG_TEST(no_corner_of_a_stream_hides_a_secret),
		RIG_TEST(heads_that_are_too_long_or_never_end),
		RIG_TEST(websocket_payloads_are_unmasked_and_inflated),
		RIG_TEST(a_websocket_bomb_is_a_gap),
		RIG_TEST(dns_hides_nothing),
		RIG_TEST(ciphertext_is_not_handed_on_and_is_bypassed),
		RIG_TEST(losses_and_caps_are_gaps),
		RIG_TEST(a_full_backlog_settles_the_connection),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
