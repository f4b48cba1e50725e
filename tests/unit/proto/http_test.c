#include "proto/dissect.h"
#include "proto/http_reader.h"
#include "support/flow_rig.h"

#define NEXT "GET /next HTTP/1.1\r\n\r\n"
#define EXPECT_ANSWERS(r, text)                                                                    \
	EXPECT(r, text, ACTION_HTTP, FIELD_URL_ORIGINAL, FIELD_HTTP_STATUS,                        \
	       FIELD_HTTP_RESPONSE_BYTES)

static void odd_requests_are_read_wherever_they_are_split(void **state)
{
	static const char *const cases[][2] = {
		{ "get /a b  HTTP/1.1\nhOST :  h \n\n", "get /a b h" },
		{ "\r\n\r\nX-Y\t*\tHTTP/1.1\r\n\r\n", "X-Y * -" },
		{ "GET HTTP://p:1/x HTTP/1.1\r\nHost: h\r\n\r\n", "GET HTTP://p:1/x p" },
		{ "GET /old\r\n", "GET /old -" },
		{ "junk line\r\n" NEXT, "GET /next -" },
		{ "PUT / HTTP/1.1\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nab" NEXT,
		  "PUT / -|GET /next -" },
		{ "PUT / HTTP/1.1\r\nContent-Length: 99\r\nTransfer-Encoding: chunked\r\n\r\n"
		  "0\r\n\r\n" NEXT,
		  "PUT / -|GET /next -" },
		{ "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" NEXT,
		  "PUT / -|GET /next -" },
		{ "CONNECT t:80 HTTP/1.1\r\n\r\n" NEXT, "CONNECT t:80 t|GET /next -" },
		{ "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "" },
		{ "OPTIONS /x RTSP/1.0\r\n\r\n", "" },
		{ "GET key\r\n", "" },
	};
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct bytes text = bytes_of(cases[i][0]);

		for (size_t cut = 0; cut < text.len; cut++) {
			struct pair p = rig_connect(r, 5002);

			rig_send(r, &p, CLIENT, bytes_first(text, cut));
			rig_send(r, &p, CLIENT, bytes_after(text, cut));
			EXPECT(r, cases[i][1], ACTION_HTTP, FIELD_HTTP_METHOD, FIELD_URL_ORIGINAL,
			       FIELD_URL_DOMAIN);
			rig_reset(r);
		}
	}
}

static void headers_become_fields(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	rig_say(r, &p, CLIENT,
	        "POST / HTTP/1.0\r\nUser-Agent:u\r\nCookie: c\r\nReferer: r\r\n"
	        "Content-Length: 9\r\n\r\n");
	EXPECT(r, "1.0 u c r 9 User-Agent: u,Cookie: c,Referer: r,Content-Length: 9", ACTION_HTTP,
	       FIELD_HTTP_VERSION, FIELD_HTTP_USER_AGENT, FIELD_HTTP_COOKIE, FIELD_HTTP_REFERRER,
	       FIELD_HTTP_REQUEST_BYTES, FIELD_HTTP_HEADERS);
}

static void a_request_cut_at_any_length_is_reported_once(void **state)
{
	struct bytes text = BYTES("GET /abc HTTP/1.1\r\nHost: h\r\n\r\n");
	struct rig *r = *state;

	for (size_t cut = 0; cut <= text.len; cut++) {
		for (int ending = 0; ending < 4; ending++) {
			struct pair p = rig_connect(r, 80);
			char want[] = "/abc";

			want[cut < 4 ? 0 : cut < 8 ? cut - 4 : 4] = 0;
			rig_send(r, &p, CLIENT, bytes_first(text, cut));
			if (ending < 2)
				rig_tcp(r, &p, CLIENT, ending ? TCP_FIN : TCP_RST, BYTES(""));
			if (ending < 3) {
				rig_wait(r, ending < 2 ? SECOND : 31 * SECOND);
				EXPECT_TARGETS(r, want);
			}
			flow_table_finish(r->flows);
			EXPECT_TARGETS(r, want);
			assert_int_equal(r->event_count, want[0] ? 3 : 1);
			rig_reset(r);
		}
	}
}

static void a_pause_does_not_hide_the_rest_of_a_head(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	rig_say(r, &p, CLIENT, "GET /?da");
	rig_wait(r, 60 * SECOND);
	rig_say(r, &p, CLIENT, "ta=1 HTTP/1.1\r\n\r\n");
	rig_say(r, &p, SERVER, "HTTP/1.1 304 Same\r\n\r\n");
	EXPECT_ANSWERS(r, "/?da - -|/?data=1 304 0");
}

static void responses_pair_with_requests_wherever_they_are_split(void **state)
{
	struct bytes answers = BYTES("HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n"
	                             "HTTP/1.1 100 Continue\r\n\r\n"
	                             "HTTP/1.1 201\r\nTransfer-Encoding: chunked\r\n\r\n"
	                             "2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
	                             "HTTP/1.0 404 No\r\n\r\nHTTP/1.1 500 x\r\n\r\n");
	struct rig *r = *state;

	for (size_t cut = 0; cut < answers.len; cut++) {
		struct pair p = rig_connect(r, 80);

		rig_say(r, &p, CLIENT,
		        "HEAD /1 HTTP/1.1\n\nGET /2 HTTP/1.1\n\nGET /3 HTTP/1.1\n\n" NEXT);
		rig_send(r, &p, SERVER, bytes_first(answers, cut));
		rig_send(r, &p, SERVER, bytes_after(answers, cut));
		rig_tcp(r, &p, SERVER, TCP_FIN | TCP_ACK, BYTES(""));
		EXPECT_ANSWERS(r, "/1 200 0|/2 201 3|/3 404 18|/next - -");
		rig_reset(r);
	}
}

static void a_lost_response_is_not_mistaken_for_the_next(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	rig_say(r, &p, CLIENT, "GET /lost HTTP/1.1\r\n\r\n");
	p.seq[SERVER] += 300;
	rig_say(r, &p, CLIENT, NEXT);
	rig_say(r, &p, SERVER, "HTTP/1.1 204 Fine\r\n\r\n");
	EXPECT_ANSWERS(r, "/lost - -|/next 204 0");
}

static void requests_follow_refusals_and_switches(void **state)
{
	static const char *const cases[][3] = {
		{ "PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 500\r\n\r\n",
		  "HTTP/1.1 417 No\r\nContent-Length: 0\r\n\r\n", "/a 417 0|/next 204 0" },
		{ "CONNECT t:1 HTTP/1.1\r\n\r\n", "HTTP/1.1 407 Who\r\nContent-Length: 1\r\n\r\nx",
		  "t:1 407 1|/next 204 0" },
		{ "CONNECT t:1 HTTP/1.1\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n",
		  "t:1 200 0|/next 204 0" },
		{ "GET /ws HTTP/1.1\r\nUpgrade: x\r\n\r\n", "HTTP/1.1 101 Go\r\n\r\n\x81\1a",
		  "/ws 101 0|/next 204 0" },
	};
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct pair p = rig_connect(r, 80);

		rig_say(r, &p, CLIENT, cases[i][0]);
		rig_say(r, &p, SERVER, cases[i][1]);
		rig_say(r, &p, CLIENT, NEXT);
		rig_say(r, &p, SERVER, "HTTP/1.1 204 Fine\r\n\r\n");
		EXPECT_ANSWERS(r, cases[i][2]);
		rig_reset(r);
	}
}

static void repeat(struct rig *r, struct pair *p, const char *text, size_t times)
{
	struct buffer all = { 0 };

	while (times--)
		buffer_add_text(&all, text);
	rig_send(r, p, CLIENT, buffer_bytes(&all));
	buffer_free(&all);
}

static void an_overlong_head_keeps_its_host_and_its_framing(void **state)
{
	static const char *const fillers[][2] = {
		{ "PUT /a HTTP/1.1\r\nX: y", "\r\nX: y" },
		{ "PUT /a HTTP/1.1\r\nX: ", "yyyyyy" },
		{ "PUT /a?", "zzzzzz" },
	};
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(fillers); i++) {
		struct pair p = rig_connect(r, 80);

		rig_say(r, &p, CLIENT, fillers[i][0]);
		repeat(r, &p, fillers[i][1], HTTP_HEAD_MAX);
		assert_in_range(rig_counter(r, "flows_held_bytes"), 1, 2 * HTTP_HEAD_MAX);
		rig_say(r, &p, CLIENT,
		        " HTTP/1.1\r\nHost: h\r\nContent-Length: 22\r\n\r\n" NEXT NEXT);
		EXPECT(r, "/a h|/next -", ACTION_HTTP, FIELD_URL_PATH, FIELD_URL_DOMAIN);
		EXPECT_COUNT(r, "http_heads_overlong", i + 1);
		rig_reset(r);
	}
}

static void a_request_is_found_after_a_long_line_of_junk(void **state)
{
	struct rig *r = *state;

	for (size_t len = HTTP_HEAD_MAX - 30; len < HTTP_HEAD_MAX + 3; len++) {
		struct pair p = rig_connect(r, 80);

		rig_say(r, &p, CLIENT, NEXT);
		repeat(r, &p, "{", len);
		rig_say(r, &p, CLIENT, NEXT);
		EXPECT_TARGETS(r, "/next|/next");
		rig_reset(r);
	}
}

static void a_long_pipeline_stays_paired(void **state)
{
	struct rig *r = *state;
	struct pair p = rig_connect(r, 80);

	rig_say(r, &p, CLIENT, "GET /first HTTP/1.1\r\n\r\n");
	repeat(r, &p, NEXT, 256);
	EXPECT_COUNT(r, "http_pipeline_overflows", 1);
	rig_say(r, &p, SERVER, "HTTP/1.1 304 a\r\n\r\nHTTP/1.1 204 b\r\n\r\n");
	EXPECT_ANSWERS(r, "/first - -|/next 204 0");
}

struct kept_body {
	struct body_watcher watcher;
	struct buffer text;
};

struct listener {
	struct conversation conversation;
	struct event event;
	struct kept_body bodies[2];
};

static void keep_data(struct body_watcher *w, struct bytes data)
{
	buffer_add(&CONTAINER_OF(w, struct kept_body, watcher)->text, data);
}

static void keep_head(struct body_watcher *w, const struct response_head *head)
{
	keep_data(w, head->content_encoding);
}

static void keep_end(struct body_watcher *w)
{
	keep_data(w, BYTES("."));
}

static struct event *begin_bare(struct conversation *c, enum event_action action, enum side asker,
                                const struct first_message *message)
{
	(void)action, (void)asker, (void)message;
	return &CONTAINER_OF(c, struct listener, conversation)->event;
}

static void watch_both(struct conversation *c, struct event *e)
{
	struct kept_body *bodies = CONTAINER_OF(c, struct listener, conversation)->bodies;

	bodies[0].watcher = bodies[1].watcher =
		(struct body_watcher){ NULL, keep_head, keep_data, keep_end, NULL };
	e->sent = &bodies[SIDE_CLIENT].watcher;
	e->received = &bodies[SIDE_SERVER].watcher;
}

static void bodies_are_handed_out_without_their_framing(void **state)
{
	static const struct conversation_ops ops = { .begin = begin_bare, .emit = watch_both };
	const struct rig *r = *state;
	struct conversations all = { 0 };
	struct listener l = { .conversation = { .shared = &all, .transport = TRANSPORT_TCP } };
	const struct mark mark = { 0 };

	assert_int_equal(conversations_init(&all, &ops, r->counters), 0);
	dissect_data(&l.conversation, 0,
	             BYTES("PUT / HTTP/1.1\nTransfer-Encoding: chunked\n\n2\nab\n1;x\nc\n0\n\n"),
	             &mark);
	dissect_data(&l.conversation, 1,
	             BYTES("HTTP/1.1 200\nContent-Length: 2\nContent-Encoding: X\n\ndef"), &mark);
	assert_string_equal(buffer_text(&l.bodies[SIDE_CLIENT].text), "abc.");
	assert_string_equal(buffer_text(&l.bodies[SIDE_SERVER].text), "Xde.");
	dissect_release(&l.conversation);
	conversations_free(&all);
	event_free(&l.event);
	buffer_free(&l.bodies[SIDE_CLIENT].text);
	buffer_free(&l.bodies[SIDE_SERVER].text);
}

static void a_late_end_that_adds_nothing_is_not_reported_again(void **state)
{
	static const char *const cases[][4] = {
		{ "GET /a HTTP/1.1\r\nHost: h\r\n", "\r", "\n", "/a 204 0" },
		{ "GET /a HTTP/1.1\r\nHost: h", "\r\n", "\r\n", "/a 204 0" },
		{ "GET /a", " HT", "TP/1.1\r\n\r\n", "/a 204 0" },
		{ "PUT /a HTTP/1.1\r\nContent-Length: 22\r\n", "\r", "\n" NEXT, "/a 204 0" },
		{ "GET /a HTTP/1.1\r\nHost: h", "2\r\n", "\r\n", "/a - -|/a 204 0" },
		{ "GET /a HTTP/1.1\r\n", "X: y\r\n", "\r\n", "/a - -|/a 204 0" },
	};
	struct rig *r = *state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct pair p = rig_connect(r, 80);

		for (size_t piece = 0; piece < 3; piece++) {
			rig_wait(r, 40 * SECOND);
			rig_say(r, &p, CLIENT, cases[i][piece]);
		}
		rig_say(r, &p, SERVER, "HTTP/1.1 204 Fine\r\n\r\n");
		flow_table_finish(r->flows);
		EXPECT_ANSWERS(r, cases[i][3]);
		rig_reset(r);
	}
}

static void a_body_that_never_comes_hides_no_later_request(void **state)
{
	static const char *const heads[] = {
		"PUT /a HTTP/1.1\r\nContent-Length: 99999\r\n\r\n",
		"PUT /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nffff\r\n",
	};
	const struct bytes next = BYTES("\r\n" NEXT);
	struct rig *r = *state;
	uint64_t abandoned = 0;

	for (size_t i = 0; i < COUNT_OF(heads); i++) {
		for (size_t cut = 0; cut < next.len; cut++) {
			struct pair p = rig_connect(r, 80);

			rig_say(r, &p, CLIENT, heads[i]);
			rig_say(r, &p, CLIENT, "GET /quoted HTTP/1.1\r\n\r\n");
			rig_say(r, &p, SERVER, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
			rig_say(r, &p, CLIENT, "more body\nGET /quoted HTTP/1.1\r\n\r\n");
			rig_send(r, &p, CLIENT, bytes_first(next, cut));
			rig_send(r, &p, CLIENT, bytes_after(next, cut));
			rig_say(r, &p, SERVER, "HTTP/1.1 204 Fine\r\n\r\n");
			EXPECT_ANSWERS(r, "/a 200 0|/next 204 0");
			EXPECT_COUNT(r, "http_bodies_abandoned", ++abandoned);
			rig_reset(r);
		}
	}
}

static void a_watcher_outlasts_a_pause_and_ends_with_an_abandoned_body(void **state)
{
	static const struct conversation_ops ops = { .begin = begin_bare, .emit = watch_both };
	static const char *const pieces[] = { "\r", "\nab", "HTTP/1.1 204\n\n", "c", "GET /" };
	const struct rig *r = *state;
	struct conversations all = { 0 };
	struct listener l = { .conversation = { .shared = &all, .transport = TRANSPORT_TCP } };
	struct conversation *c = &l.conversation;
	const struct mark mark = { 0 };

	assert_int_equal(conversations_init(&all, &ops, r->counters), 0);
	dissect_data(c, CLIENT, BYTES("PUT / HTTP/1.1\nContent-Length: 99\n"), &mark);
	dissect_flush(c, CLIENT, false);
	for (size_t i = 0; i < COUNT_OF(pieces); i++)
		dissect_data(c, i == 2 ? SERVER : CLIENT, bytes_of(pieces[i]), &mark);
	assert_string_equal(buffer_text(&l.bodies[SIDE_CLIENT].text), "abc.");
	dissect_release(c);
	conversations_free(&all);
	event_free(&l.event);
	for (unsigned side = 0; side < 2; side++)
		buffer_free(&l.bodies[side].text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(odd_requests_are_read_wherever_they_are_split),
		RIG_TEST(headers_become_fields),
		RIG_TEST(a_request_cut_at_any_length_is_reported_once),
		RIG_TEST(a_pause_does_not_hide_the_rest_of_a_head),
		RIG_TEST(responses_pair_with_requests_wherever_they_are_split),
		RIG_TEST(a_lost_response_is_not_mistaken_for_the_next),
		RIG_TEST(requests_follow_refusals_and_switches),
		RIG_TEST(an_overlong_head_keeps_its_host_and_its_framing),
		RIG_TEST(a_request_is_found_after_a_long_line_of_junk),
		RIG_TEST(a_long_pipeline_stays_paired),
		RIG_TEST(bodies_are_handed_out_without_their_framing),
		RIG_TEST(a_late_end_that_adds_nothing_is_not_reported_again),
		RIG_TEST(a_body_that_never_comes_hides_no_later_request),
		RIG_TEST(a_watcher_outlasts_a_pause_and_ends_with_an_abandoned_body),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
