#include "flow/stream.h"
#include "support/flow_rig.h"

#define GET(target) "GET " target " HTTP/1.1\r\n\r\n"

static const char pipeline[] =
	"POST /a?data=00112233 HTTP/1.1\r\nHost: one\r\nContent-Length: 20\r\n\r\n"
	"GET /no HTTP/1.1\r\n\r\n"
	"FROB /b c HTTP/1.1\nHost: two\nTransfer-Encoding: chunked\n\n"
	"11;x=y\r\nGET /no HTTP/1.1\n\r\n0\r\nTrailer: 1\r\n\r\n"
	"\r\nGET /c HTTP/1.0\r\nHost: three\r\n\r\n";

static size_t below(uint64_t *seed, size_t limit)
{
	*seed = *seed * 6364136223846793005U + 1442695040888963407U;
	return (size_t)(*seed >> 33) % limit;
}

struct cut {
	size_t offset, len;
	int flags;
};

/* Cuts the stream, adds overlapping repeats, perhaps a SYN and a FIN, and shuffles them all. */
static size_t plan(uint64_t *seed, struct cut *cuts, size_t total)
{
	size_t count = 0, longest = 1 + below(seed, total);

	for (size_t at = 0; at < total; at += cuts[count++].len)
		cuts[count] = (struct cut){ at, 1 + below(seed, longest), TCP_ACK };
	for (size_t repeats = below(seed, 8); repeats; repeats--)
		cuts[count++] = (struct cut){ below(seed, total), 1 + below(seed, 60), TCP_ACK };
	for (size_t syns = below(seed, 3); syns; syns--)
		cuts[count++] = (struct cut){ 0, 0, TCP_SYN };
	if (below(seed, 2))
		cuts[count++] = (struct cut){ total, 0, TCP_FIN | TCP_ACK };
	for (size_t i = count; i > 1; i--) {
		size_t other = below(seed, i);
		struct cut moved = cuts[i - 1];

		cuts[i - 1] = cuts[other];
		cuts[other] = moved;
	}
	return count;
}

static void no_cutting_or_order_hides_a_request(void **state)
{
	struct rig *r = *state;
	struct bytes stream = bytes_of(pipeline);
	struct cut cuts[sizeof(pipeline) + 16];

	for (uint64_t round = 0; round < 3000; round++) {
		uint64_t seed = round;
		struct pair p = pair_of("10.0.0.1", 40000, "10.0.0.2", 9000);
		size_t count = plan(&seed, cuts, stream.len);
		uint32_t start = UINT32_MAX - (uint32_t)below(&seed, 2 * stream.len);

		p.seq[CLIENT] = start - 1;
		if (below(&seed, 2))
			rig_handshake(r, &p);
		for (size_t i = 0; i < count; i++) {
			p.seq[CLIENT] =
				start + (uint32_t)cuts[i].offset - (cuts[i].flags == TCP_SYN);
			rig_tcp(r, &p, CLIENT, cuts[i].flags,
			        bytes_first(bytes_after(stream, cuts[i].offset), cuts[i].len));
		}
		flow_table_finish(r->flows);
		const char *got = SHOW(r, ACTION_COUNT, FIELD_URL_ORIGINAL, FIELD_URL_DOMAIN);
		if (strcmp(got, "- -|/a?data=00112233 one|/b c two|/c three") != 0)
			fail_msg("seed %u: %s", (unsigned)round, got);
		rig_reset(r);
	}
	EXPECT_COUNT(r, "tcp_gaps", 0);
	EXPECT_COUNT(r, "tcp_overlap_conflicts", 0);
}

static void overlaps_are_read_as_linux_reads_them(void **state)
{
	const struct {
		size_t offsets[2];
		const char *texts[2], *want;
	} cases[] = {
		{ { 1, 1 }, { "AAA", "BBB" }, "/xAAAx" }, { { 1, 1 }, { "AA", "BBB" }, "/xBBBx" },
		{ { 1, 2 }, { "AA", "BB" }, "/xAABx" },   { { 2, 1 }, { "AA", "BB" }, "/xBBAx" },
		{ { 1, 0 }, { "AAA", "xBB" }, "/xBBAx" },
	};
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct pair p = rig_connect(r, 80);

		rig_say(r, &p, CLIENT, "GET /");
		for (size_t n = 0; n < 2; n++)
			rig_send_at(r, &p, CLIENT, cases[i].offsets[n],
			            bytes_of(cases[i].texts[n]));
		rig_send_at(r, &p, CLIENT, 4, BYTES("x HTTP/1.1\r\n\r\n"));
		rig_say(r, &p, CLIENT, "x");
		EXPECT_TARGETS(r, cases[i].want);
		EXPECT_COUNT(r, "tcp_overlap_conflicts", i + 1);
		rig_reset(r);
	}
}

static void a_request_behind_a_gap_is_reported(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	p.seq[CLIENT] += 100;
	rig_say(r, &p, CLIENT, "tail of a body" GET("/answered"));
	rig_say(r, &p, SERVER, "HTTP/1.1 204 No Content\r\n\r\n");
	EXPECT(r, "/answered 204", ACTION_HTTP, FIELD_URL_ORIGINAL, FIELD_HTTP_STATUS);
	p.seq[CLIENT] += 100;
	rig_say(r, &p, CLIENT, "{\"a\":1}GE");
	rig_say(r, &p, CLIENT, "T /acknowledged HTTP/1.1\r\n\r\n");
	rig_tcp(r, &p, SERVER, TCP_ACK, BYTES(""));
	rig_wait(r, SECOND);
	EXPECT_TARGETS(r, "/answered|/acknowledged");
	p.seq[CLIENT] += 100;
	rig_say(r, &p, CLIENT, GET("/last"));
	flow_table_finish(r->flows);
	EXPECT_TARGETS(r, "/answered|/acknowledged|/last");
	EXPECT_COUNT(r, "tcp_gaps", 3);
}

static void bytes_that_the_peer_lacks_are_waited_for(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	rig_send_at(r, &p, CLIENT, 7, BYTES("ow HTTP/1.1\r\n\r\n"));
	rig_wait(r, 600 * SECOND);
	rig_say(r, &p, CLIENT, "GET /sl");
	EXPECT_TARGETS(r, "/slow");
}

static void a_snapped_body_keeps_the_framing(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);
	struct bytes request = BYTES("PUT /a HTTP/1.1\r\nContent-Length: 6\r\n\r\n123456");
	struct buffer frame = { 0 };

	add_ip(&frame, &p, CLIENT, TCP_ACK, request);
	rig_frame(r, LINK_RAW, buffer_bytes(&frame), 4);
	rig_send_at(r, &p, CLIENT, request.len, BYTES(GET("/b")));
	EXPECT_TARGETS(r, "/a|/b");
	EXPECT_COUNT(r, "packets_snapped", 1);
	buffer_free(&frame);
}

static void stray_flags_hide_nothing(void **state)
{
	static const int flags[] = { TCP_RST, TCP_SYN, TCP_FIN | TCP_ACK };
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		struct pair p = rig_connect(r, 80), stray = p;

		rig_say(r, &p, CLIENT, "GET /a");
		stray.seq[CLIENT] += 5000;
		rig_tcp(r, &stray, CLIENT, flags[i], BYTES(""));
		rig_say(r, &p, CLIENT, "b HTTP/1.1\r\n\r\n");
		EXPECT(r, "-|/ab", ACTION_COUNT, FIELD_URL_ORIGINAL);
		rig_reset(r);
	}
}

static void a_full_stream_drops_what_is_furthest(void **state)
{
	static const uint8_t junk[1000];
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	for (size_t i = 0; i < STREAM_MAX_SEGMENTS + 5; i++)
		rig_send_at(r, &p, CLIENT, 1000 + 2 * i, BYTES("x"));
	EXPECT_COUNT(r, "tcp_segments_dropped", 5);
	rig_reopen(r, (struct flow_table_options){ .limits.stream_bytes = 4000 });
	p = rig_connect(r, 80);
	for (size_t i = 1; i <= 10; i++)
		rig_send_at(r, &p, CLIENT, 2000 * i, bytes_make(junk, sizeof(junk)));
	EXPECT_COUNT(r, "tcp_segments_dropped", 7);
	rig_send_at(r, &p, CLIENT, 4, BYTES("/near HTTP/1.1\r\n\r\n"));
	rig_say(r, &p, CLIENT, "GET ");
	EXPECT_TARGETS(r, "/near");
}

static void the_longest_holders_give_up_their_memory(void **state)
{
	struct rig *r = *state;

	rig_reopen(r, (struct flow_table_options){ .limits.total_bytes = 1024 });
	for (size_t i = 0; i < 20; i++) {
		struct pair p = rig_connect(r, 80);

		rig_say(r, &p, CLIENT, "GET /held HTTP/1.1\r\nHo");
		assert_in_range(rig_counter(r, "flows_held_bytes"), 1, 1024);
	}
	EXPECT_COUNT(r, "flows_shed", 12);
	EXPECT_COUNT(r, "http_incomplete", 12);
}

/* The sanitizers and the rig's check of the memory are the judges. */
static void random_segments_leave_nothing_behind(void **state)
{
	static const int flags[] = { TCP_ACK, TCP_ACK, TCP_ACK, TCP_ACK, TCP_ACK,          TCP_SYN,
		                     TCP_RST, -1,      0,       TCP_FIN, TCP_SYN | TCP_ACK };
	const struct bytes words[] = {
		bytes_of(pipeline),
		BYTES("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"),
		BYTES("HTTP/1.1 101 Switching\r\n\r\nHTTP/1.1 100 Continue\r\n\r\n"),
		BYTES("CONNECT a:1 HTTP/1.1\r\n\r\n"),
		BYTES("\x16\3\1\0\x09\1\0\0\x30\3\3abc"),
		BYTES("\0\x13\0\1\1\0\0\1\0\0\0\0\0\0\1a\0\0\1\0\1"),
	};
	struct rig *r = *state;
	uint64_t seed = 1;

	rig_reopen(r, (struct flow_table_options){ .want_responses = true,
	                                           .limits = { 2, 2, 600, 2000 } });
	for (size_t round = 0; round < 2000; round++) {
		struct pair p = pair_of("10.0.0.1", 40000, "10.0.0.2", round % 2 ? 53 : 80);

		for (size_t i = 0; i < 30; i++) {
			struct bytes word = words[below(&seed, COUNT_OF(words))];
			unsigned from = (unsigned)below(&seed, 2);

			if (!below(&seed, 4))
				p.seq[from] += (uint32_t)below(&seed, 80) - 40;
			if (!below(&seed, 10))
				rig_wait(r, (int64_t)below(&seed, 40) * SECOND);
			word = bytes_after(word, below(&seed, 3) ? 0 : below(&seed, word.len));
			rig_tcp(r, &p, from, flags[below(&seed, COUNT_OF(flags))],
			        bytes_first(word, below(&seed, 3 * word.len)));
		}
		rig_reset(r);
	}
	EXPECT_COUNT(r, "flows_tracked", 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(no_cutting_or_order_hides_a_request),
		RIG_TEST(overlaps_are_read_as_linux_reads_them),
		RIG_TEST(a_request_behind_a_gap_is_reported),
		RIG_TEST(bytes_that_the_peer_lacks_are_waited_for),
		RIG_TEST(a_snapped_body_keeps_the_framing),
		RIG_TEST(stray_flags_hide_nothing),
		RIG_TEST(a_full_stream_drops_what_is_furthest),
		RIG_TEST(the_longest_holders_give_up_their_memory),
		RIG_TEST(random_segments_leave_nothing_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
