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
	struct buffer seen; /* "URL port initiated;" for each request */
};

static void note(void *context, struct event *e)
{
	struct fixture *f = context;

	buffer_add(&f->seen, event_text(e, FIELD_URL_FULL));
	buffer_printf(&f->seen, " %d %d;", (int)event_number(e, FIELD_DESTINATION_PORT),
	              (int)event_number(e, FIELD_INITIATED));
}

static int set_up(void **state)
{
	struct fixture *f = *state = calloc(1, sizeof(*f));

	if (!f || counters_open(&f->counters))
		return -1;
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
	                                                        .data = bytes_of(text) });
}

static void a_request_that_is_read_is_inbound(void **state)
{
	struct fixture *f = *state;

	feed(f, PLAINTEXT_READ, 1, 0, "GET /in HTTP/1.1\r\nHost: a:8443\r\n\r\n");
	feed(f, PLAINTEXT_WRITTEN, 2, 0, "GET /out HTTP/1.1\r\nHost: b\r\n\r\n");
	assert_string_equal(buffer_text(&f->seen), "https://a:8443/in 8443 0;https://b/out 443 1;");
}

static void each_end_reports_an_unfinished_head(void **state)
{
	struct fixture *f = *state;

	feed(f, PLAINTEXT_WRITTEN, 1, 0, "GET /1 HTTP/1.1\r\nHost: a\r\n");
	assert_int_equal(f->seen.len, 0);
	feed(f, PLAINTEXT_END, 1, 0, "");
	assert_string_equal(buffer_text(&f->seen), "https://a/1 443 1;");
	buffer_clear(&f->seen);
	feed(f, PLAINTEXT_WRITTEN, 2, 0, "GET /2 HTTP/1.1\r\nHost: a\r\n");
	feed(f, PLAINTEXT_EXIT, 0, 0, "");
	assert_string_equal(buffer_text(&f->seen), "https://a/2 443 1;");
	buffer_clear(&f->seen);
	feed(f, PLAINTEXT_WRITTEN, 3, 0, "GET /3 HTTP/1.1\r\nHost: a\r\n");
	plaintext_advance(f->plaintext, 3600 * SECOND);
	assert_string_equal(buffer_text(&f->seen), "https://a/3 443 1;");
}

static void a_lost_body_is_stepped_over(void **state)
{
	const char *head = "PUT /1 HTTP/1.1\r\nHost: a\r\nContent-Length: 900\r\n\r\n";
	struct fixture *f = *state;

	feed(f, PLAINTEXT_WRITTEN, 1, 0, head);
	feed(f, PLAINTEXT_WRITTEN, 1, strlen(head) + 900, "GET /2 HTTP/1.1\r\nHost: a\r\n\r\n");
	assert_string_equal(buffer_text(&f->seen), "https://a/1 443 1;https://a/2 443 1;");
	assert_int_equal(counters_get(f->counters, "tls_gaps"), 1);
}

static void sessions_are_capped(void **state)
{
	struct fixture *f = *state;

	feed(f, PLAINTEXT_WRITTEN, 0, 0, "GET /oldest HTTP/1.1\r\nHost: a\r\n");
	for (uint64_t i = 1; i <= PLAINTEXT_MAX_SESSIONS; i++)
		feed(f, PLAINTEXT_WRITTEN, i, 0, "\1");
	assert_int_equal(counters_get(f->counters, "tls_sessions_evicted"), 1);
	assert_string_equal(buffer_text(&f->seen), "https://a/oldest 443 1;");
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

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_request_that_is_read_is_inbound), TEST(each_end_reports_an_unfinished_head),
		TEST(a_lost_body_is_stepped_over),       TEST(sessions_are_capped),
		TEST(unfinished_heads_are_capped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
