#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/timestamp.h"
#include "flow/plaintext.h"

struct fixture {
	struct counters *counters;
	struct plaintext *plaintext;
	struct process *process;
	struct buffer seen;     /* "URL port initiated;" for each request */
	struct endpoint remote; /* of the pieces that are fed; they are untied if it has no port */
	struct tap {
		struct body_watcher watcher;
		struct buffer got; /* with "|" for a gap and "." for the end */
	} sent, received;
	unsigned connections, nested;
};

static const struct endpoint local = { .port = 40000 };

static void tap_data(struct body_watcher *w, struct bytes piece)
{
	buffer_add(&CONTAINER_OF(w, struct tap, watcher)->got, piece);
}

static void tap_gap(struct body_watcher *w, const char *cause)
{
	assert_non_null(cause);
	tap_data(w, BYTES("|"));
}

static void tap_close(struct body_watcher *w)
{
	tap_data(w, BYTES("."));
}

static void note(void *context, struct event *e)
{
	struct fixture *f = context;

	f->nested += e->action == ACTION_HTTP && event_has(e, FIELD_INSIDE_TUNNEL);
	assert_false(event_has(e, FIELD_DESTINATION_DOMAIN));
	if (e->action == ACTION_CONNECTION) {
		assert_int_equal(e->stage, STAGE_INSIDE);
		f->connections++;
		e->sent = &f->sent.watcher;
		e->received = &f->received.watcher;
	}
	if (e->action != ACTION_HTTP)
		return;
	buffer_add(&f->seen, event_text(e, FIELD_URL_FULL));
	buffer_printf(&f->seen, " %d %d;", (int)event_number(e, FIELD_DESTINATION_PORT),
	              (int)event_number(e, FIELD_INITIATED));
}

static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	if (!f || counters_open(&f->counters))
		return -1;
	f->sent.watcher = f->received.watcher =
		(struct body_watcher){ .data = tap_data, .gap = tap_gap, .close = tap_close };
	f->process = process_new(&(struct process_facts){ .pid = 7 });
	return plaintext_open(&f->plaintext, (struct event_sink){ note, f }, f->counters);
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	plaintext_close(f->plaintext);
	process_release(f->process);
	counters_close(f->counters);
	buffer_free(&f->seen);
	buffer_free(&f->sent.got);
	buffer_free(&f->received.got);
	free(f);
	return 0;
}

static void feed(struct fixture *f, enum plaintext_kind kind, uint64_t session, uint64_t offset,
                 const char *text)
{
	plaintext_take(f->plaintext, &(struct plaintext_piece){ .time = SECOND,
	                                                        .kind = kind,
	                                                        .process = f->process,
	                                                        .session = session,
	                                                        .offset = offset,
	                                                        .data = bytes_of(text),
	                                                        .tied = f->remote.port,
	                                                        .local = local,
	                                                        .remote = f->remote });
}

static void a_request_that_is_read_is_inbound(void **state)
{
	struct fixture *f = *state;

	feed(f, PLAINTEXT_READ, 1, 0, "GET /in HTTP/1.1\r\nHost: a:8443\r\n\r\n");
	feed(f, PLAINTEXT_WRITTEN, 2, 0, "GET /out HTTP/1.1\r\nHost: b\r\n\r\n");
	assert_string_equal(buffer_text(&f->seen), "https://a:8443/in 0 0;https://b/out 0 1;");
}

static void each_end_reports_an_unfinished_head(void **state)
{
	struct fixture *f = *state;

	feed(f, PLAINTEXT_WRITTEN, 1, 0, "GET /1 HTTP/1.1\r\nHost: a\r\n");
	assert_int_equal(f->seen.len, 0);
	feed(f, PLAINTEXT_END, 1, 0, "");
	assert_string_equal(buffer_text(&f->seen), "https://a/1 0 1;");
	buffer_clear(&f->seen);
	feed(f, PLAINTEXT_WRITTEN, 2, 0, "GET /2 HTTP/1.1\r\nHost: a\r\n");
	feed(f, PLAINTEXT_EXIT, 0, 0, "");
	assert_string_equal(buffer_text(&f->seen), "https://a/2 0 1;");
	buffer_clear(&f->seen);
	feed(f, PLAINTEXT_WRITTEN, 3, 0, "GET /3 HTTP/1.1\r\nHost: a\r\n");
	plaintext_advance(f->plaintext, 3600 * SECOND);
	assert_string_equal(buffer_text(&f->seen), "https://a/3 0 1;");
}

static void a_lost_body_is_stepped_over(void **state)
{
	const char *head = "PUT /1 HTTP/1.1\r\nHost: a\r\nContent-Length: 900\r\n\r\n";
	struct fixture *f = *state;

	feed(f, PLAINTEXT_WRITTEN, 1, 0, head);
	feed(f, PLAINTEXT_WRITTEN, 1, strlen(head) + 900, "GET /2 HTTP/1.1\r\nHost: a\r\n\r\n");
	assert_string_equal(buffer_text(&f->seen), "https://a/1 0 1;https://a/2 0 1;");
	assert_int_equal(counters_get(f->counters, "tls_gaps"), 1);
}

static void sessions_are_capped(void **state)
{
	struct fixture *f = *state;

	feed(f, PLAINTEXT_WRITTEN, 0, 0, "GET /oldest HTTP/1.1\r\nHost: a\r\n");
	for (uint64_t i = 1; i <= PLAINTEXT_MAX_SESSIONS; i++)
		feed(f, PLAINTEXT_WRITTEN, i, 0, "\1");
	assert_int_equal(counters_get(f->counters, "tls_sessions_evicted"), 1);
	assert_string_equal(buffer_text(&f->seen), "https://a/oldest 0 1;");
}

static void unfinished_heads_are_capped(void **state)
{
	struct fixture *f = *state;
	struct buffer head = { 0 };

	buffer_printf(&head, "GET / HTTP/1.1\r\nX: %016384d", 0);
	for (uint64_t i = 0; i <= PLAINTEXT_MAX_HELD / head.len; i++)
		feed(f, PLAINTEXT_WRITTEN, i, 0, buffer_text(&head));
	assert_true(counters_get(f->counters, "tls_sessions_evicted") > 0);
	buffer_free(&head);
}

static void raw_bytes_and_gaps_reach_the_watchers(void **state)
{
	struct fixture *f = *state;

	feed(f, PLAINTEXT_READ, 1, 0, "(ready)");
	assert_string_equal(buffer_text(&f->received.got), "(ready)");
	feed(f, PLAINTEXT_WRITTEN, 1, 0, "*1\r\n");
	feed(f, PLAINTEXT_WRITTEN, 1, 50, "*2\r\n");
	plaintext_advance(f->plaintext, 3600 * SECOND);
	feed(f, PLAINTEXT_WRITTEN, 1, 54, "*3\r\n");
	feed(f, PLAINTEXT_END, 1, 0, "");
	assert_string_equal(buffer_text(&f->sent.got), "*1\r\n|*2\r\n*3\r\n.");
	assert_int_equal(f->connections, 1);
}

static void another_socket_gets_other_watchers(void **state)
{
	struct fixture *f = *state;

	f->remote.port = 443;
	feed(f, PLAINTEXT_WRITTEN, 1, 0, "*1\r\n");
	f->remote.port = 444;
	feed(f, PLAINTEXT_WRITTEN, 1, 4, "*2\r\n");
	assert_string_equal(buffer_text(&f->sent.got), "*1\r\n.*2\r\n");
	assert_int_equal(f->connections, 2);
}

static void a_socket_is_read_once_plaintext_is_written_to_it(void **state)
{
	struct fixture *f = *state;

	f->remote.port = 443;
	feed(f, PLAINTEXT_READ, 1, 0, "*1\r\n");
	assert_false(plaintext_reads_socket(f->plaintext, &local, &f->remote, 0));
	feed(f, PLAINTEXT_WRITTEN, 1, 0, "*1\r\n");
	feed(f, PLAINTEXT_END, 1, 0, "");
	assert_true(plaintext_reads_socket(f->plaintext, &local, &f->remote, SECOND));
	assert_false(plaintext_reads_socket(f->plaintext, &local, &f->remote, 2 * SECOND));
	assert_false(plaintext_reads_socket(f->plaintext, &f->remote, &local, 0));
	for (f->remote.port = 1000; f->remote.port < 1000 + PLAINTEXT_MAX_SOCKETS; f->remote.port++)
		feed(f, PLAINTEXT_WRITTEN, 2, 0, "*");
	assert_int_equal(counters_get(f->counters, "tls_sockets_forgotten"), 1);
}

static void a_session_in_a_session_is_known(void **state)
{
	struct fixture *f = *state;

	f->remote.port = 443;
	/* A ClientHello that ends after its version; a text cannot hold the zeroes of its lengths.
	 */
	plaintext_take(f->plaintext,
	               &(struct plaintext_piece){ .process = f->process,
	                                          .session = 1,
	                                          .tied = true,
	                                          .local = local,
	                                          .remote = f->remote,
	                                          .data = BYTES("\x16\3\1\0\6\1\0\0\2\3\3") });
	feed(f, PLAINTEXT_WRITTEN, 2, 0, "GET /inner HTTP/1.1\r\nHost: a\r\n\r\n");
	assert_int_equal(f->nested, 1);
	feed(f, PLAINTEXT_END, 1, 0, "");
	feed(f, PLAINTEXT_WRITTEN, 3, 0, "GET /later HTTP/1.1\r\nHost: a\r\n\r\n");
	assert_string_equal(buffer_text(&f->seen), "https://a/inner 443 1;https://a/later 443 1;");
	assert_int_equal(f->nested, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_request_that_is_read_is_inbound),
		TEST(each_end_reports_an_unfinished_head),
		TEST(a_lost_body_is_stepped_over),
		TEST(sessions_are_capped),
		TEST(unfinished_heads_are_capped),
		TEST(raw_bytes_and_gaps_reach_the_watchers),
		TEST(another_socket_gets_other_watchers),
		TEST(a_socket_is_read_once_plaintext_is_written_to_it),
		TEST(a_session_in_a_session_is_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
