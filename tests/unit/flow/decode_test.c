#include "support/flow_rig.h"

#define REQUEST BYTES("GET /x HTTP/1.1\r\n\r\n")
#define MACS "\2\0\0\0\0\1\2\0\0\0\0\2"

static struct buffer frame_of(struct bytes link_header, bool v6)
{
	struct pair p = v6 ? pair_of("fd00::1", 40000, "fd00::2", 80)
	                   : pair_of("10.0.0.1", 40000, "10.0.0.2", 80);
	struct buffer frame = { 0 };

	buffer_add(&frame, link_header);
	add_ip(&frame, &p, CLIENT, TCP_ACK, REQUEST);
	return frame;
}

/* Consumes the frame. */
static void expect_read(struct rig *r, enum link_type link, struct buffer frame, const char *want)
{
	rig_frame(r, link, buffer_bytes(&frame), 0);
	flow_table_finish(r->flows);
	EXPECT_TARGETS(r, want);
	for (size_t cut = 1; cut <= frame.len; cut++) {
		rig_frame(r, link, buffer_bytes(&frame), cut);
		rig_frame(r, link, bytes_make(frame.p, frame.len - cut), 0);
		flow_table_finish(r->flows);
	}
	rig_reset(r);
	buffer_free(&frame);
}

static void every_link_type_is_read_and_may_be_cut_anywhere(void **state)
{
	const struct {
		enum link_type link;
		bool v6;
		struct bytes header;
	} cases[] = {
		{ LINK_ETHERNET, false, BYTES(MACS "\x08\0") },
		{ LINK_ETHERNET, true, BYTES(MACS "\x88\xa8\0\1\x81\0\0\2\x86\xdd") },
		{ LINK_SLL, false, BYTES("\0\4\0\1\0\6\2\0\0\0\0\1\0\0\x08\0") },
		{ LINK_SLL2, true, BYTES("\x86\xdd\0\0\0\0\0\1\0\1\4\6\2\0\0\0\0\1\0\0") },
		{ LINK_NULL, false, BYTES("\2\0\0\0") },
		{ LINK_NULL, true, BYTES("\0\0\0\x1e") },
		{ LINK_LOOP, false, BYTES("\0\0\0\2") },
		{ LINK_IPV4, false, BYTES("") },
		{ LINK_IPV6, true, BYTES("") },
	};
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		expect_read(r, cases[i].link, frame_of(cases[i].header, cases[i].v6), "/x");
	assert_true(rig_counter(r, "packets_malformed") && rig_counter(r, "packets_snapped"));
	EXPECT_COUNT(r, "packets", r->packet.origin.record);
}

static void a_length_of_zero_means_the_whole_frame(void **state)
{
	for (int v6 = 0; v6 < 2; v6++) {
		struct buffer frame = frame_of(BYTES(""), v6);

		frame.p[v6 ? 5 : 3] = 0;
		expect_read(*state, LINK_RAW, frame, "/x");
	}
}

static void padding_is_no_payload(void **state)
{
	struct buffer frame = frame_of(BYTES(""), false);

	buffer_add(&frame, REQUEST);
	expect_read(*state, LINK_RAW, frame, "/x");
}

static struct buffer with_extensions(uint8_t first, struct bytes headers)
{
	struct buffer plain = frame_of(BYTES(""), true), frame = { 0 };

	plain.p[5] += headers.len;
	plain.p[6] = first;
	buffer_add(&frame, bytes_first(buffer_bytes(&plain), 40));
	buffer_add(&frame, headers);
	buffer_add(&frame, bytes_after(buffer_bytes(&plain), 40));
	buffer_free(&plain);
	return frame;
}

static void extension_headers_are_passed_over(void **state)
{
	/* Hop-by-hop options, a fragment header of a whole packet, and authentication. */
	struct bytes headers =
		BYTES("\x2c\0\0\0\0\0\0\0\x33\0\0\0\0\0\0\1\6\1\0\0\0\0\0\0\0\0\0\0");

	expect_read(*state, LINK_RAW, with_extensions(0, headers), "/x");
}

static void expect_counted(struct rig *r, enum link_type link, struct buffer frame,
                           const char *counter, uint64_t count)
{
	rig_frame(r, link, buffer_bytes(&frame), 0);
	flow_table_finish(r->flows);
	assert_int_equal(r->event_count, 0);
	EXPECT_COUNT(r, counter, count);
	buffer_free(&frame);
}

static void what_is_not_read_is_counted(void **state)
{
	static const uint8_t endless[17 * 8] = { [16 * 8] = TRANSPORT_TCP };
	struct rig *r = *state;
	struct buffer frame = frame_of(BYTES(""), false);

	frame.p[6] = 0x20;
	expect_counted(r, LINK_RAW, frame, "packets_fragments", 1);
	frame = with_extensions(44, BYTES("\6\0\0\1\0\0\0\1"));
	expect_counted(r, LINK_RAW, frame, "packets_fragments", 2);
	expect_counted(r, 105, frame_of(BYTES(""), false), "packets_unsupported_link", 1);
	frame = frame_of(BYTES(""), false);
	frame.p[32] = 0x40;
	expect_counted(r, LINK_RAW, frame, "packets_malformed", 1);
	frame = with_extensions(0, bytes_make(endless, sizeof(endless)));
	expect_counted(r, LINK_RAW, frame, "packets_malformed", 2);
	/* A packet quoted in an ICMP error. */
	frame = frame_of(
		BYTES("\x45\0\0\x57\0\0\0\0\x40\1\0\0\x0a\0\0\2\x0a\0\0\1\3\3\0\0\0\0\0\0"), false);
	expect_counted(r, LINK_RAW, frame, "flows", 0);
}

static void a_length_beyond_the_wire_does_not_advance_the_stream(void **state)
{
	struct rig *r = *state;

	for (int i = 0; i < 4; i++) {
		bool v6 = i & 1, udp = i & 2;
		struct pair p = v6 ? pair_of("fd00::1", 40000, "fd00::2", 80)
		                   : pair_of("10.0.0.1", 40000, "10.0.0.2", 80);
		struct buffer frame = { 0 };

		rig_handshake(r, &p);
		add_ip(&frame, &p, CLIENT, udp ? -1 : TCP_ACK, BYTES(""));
		frame.p[udp ? frame.len - 4 : v6 ? 4 : 2] = 0xea;
		rig_frame(r, LINK_RAW, buffer_bytes(&frame), 0);
		rig_send(r, &p, CLIENT, REQUEST);
		EXPECT_TARGETS(r, "/x");
		EXPECT_COUNT(r, "packets_malformed", i + 1);
		rig_reset(r);
		buffer_free(&frame);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(every_link_type_is_read_and_may_be_cut_anywhere),
		RIG_TEST(a_length_of_zero_means_the_whole_frame),
		RIG_TEST(padding_is_no_payload),
		RIG_TEST(extension_headers_are_passed_over),
		RIG_TEST(what_is_not_read_is_counted),
		RIG_TEST(a_length_beyond_the_wire_does_not_advance_the_stream),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
