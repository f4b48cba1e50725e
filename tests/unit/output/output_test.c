#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json_write.h"
#include "base/timestamp.h"
#include "output/format/encoder_table.h"
#include "output/format/progress.h"
#include "output/format/record_id.h"
#include "output/format/summary.h"
#include "output/sink/output.h"
#include "output/spool/queue.h"

static const char *const tags[] = { "attack.credential_access", "attack.t1552.005", "attack.t1552",
	                            "attack.s0002", "cve.2026-1" };
static const struct alert_rule rule = {
	.title = "Title", .tags = tags, .tag_count = COUNT_OF(tags), .level = LEVEL_HIGH
};

static void assert_holds(struct buffer *text, const char *part)
{
	if (!strstr(buffer_text(text), part))
		fail_msg("%s\nis not in\n%s", part, buffer_text(text));
}

static struct buffer encode(const struct encoder_ops *ops, const struct event *e,
                            const struct alert *alert)
{
	struct encoder *encoder = ops->open((struct terminal_style){ false, 60 });
	struct buffer out = { 0 };

	ops->encode(encoder,
	            &(struct output_record){ .event = e, .alert = alert, .id = BYTES("ID") }, &out);
	ops->close(encoder);
	return out;
}

static void an_empty_record_is_a_whole_document(void **state)
{
	struct buffer out = encode(&ecs_encoder_ops, &(struct event){ .action = ACTION_LOG }, NULL);

	(void)state;
	assert_string_equal(buffer_text(&out),
	                    "{\"@timestamp\":\"1970-01-01T00:00:00.000000Z\",\"event\":{\"kind\":"
	                    "\"event\",\"id\":\"ID\",\"action\":\"log\",\"type\":[\"info\"],"
	                    "\"module\":\"strayflow\",\"dataset\":\"strayflow.event\"},"
	                    "\"ecs\":{\"version\":\"9.4.0\"},"
	                    "\"strayflow\":{\"time_missing\":true}}");
	buffer_free(&out);
}

static void every_text_field_with_a_path_is_written(void **state)
{
	(void)state;
	for (enum field f = 0; f < FIELD_COUNT; f++) {
		struct event e = { 0 };

		if (field_def(f)->type != TYPE_TEXT)
			continue;
		event_set_text(&e, f, BYTES("probe"));
		struct buffer out = encode(&ecs_encoder_ops, &e, NULL);
		assert_int_equal(!strstr(buffer_text(&out), ":\"probe\""), !*field_def(f)->ecs);
		buffer_free(&out);
	}
}

static void a_correlation_is_written_in_both_formats(void **state)
{
	struct event e = { .action = ACTION_DNS, .time = SECOND };
	const struct alert_value group = { BYTES("User"), BYTES("al"), PRIVACY_PUBLIC };
	const struct alert_correlation c = { "event_count", &group, 1, 2, 0, SECOND, &e, 1 };
	const struct alert alert = { .rule = &rule, .event = &e, .correlation = &c, .count = 3 };

	(void)state;
	event_set_text(&e, FIELD_DNS_NAME, BYTES("a\033[2J\n"));
	struct buffer out = encode(&ecs_encoder_ops, &e, &alert);
	assert_holds(&out,
	             "\"threat\":{\"framework\":\"MITRE ATT&CK\",\"tactic\":{\"id\":[\"TA0006\"]"
	             ",\"name\":[\"Credential Access\"]},\"technique\":{\"id\":[\"T1552\"],"
	             "\"subtechnique\":{\"id\":[\"T1552.005\"]}},"
	             "\"software\":{\"id\":[\"S0002\"]}}");
	assert_holds(&out, "\"group\":[{\"field\":\"User\",\"value\":\"al\"}],\"value\":2,");
	assert_holds(&out, "\"events\":[{\"@timestamp\":\"1970-01-01T00:00:01.000000Z\",\"event\":{"
	                   "\"action\":\"dns\"},\"dns\":{\"question\":{\"name\":"
	                   "\"a\\u001b[2J\\n\"}}}]");
	buffer_free(&out);

	out = encode(&text_encoder_ops, &e, &alert);
	assert_string_equal(buffer_text(&out),
	                    "1970-01-01 00:00:01.000Z  HIGH      Title (3 times)\n"
	                    "  dns      a\\x1b[2J\\x0a\n"
	                    "  pattern  event_count of 2 in 1.0 s for User: al\n"
	                    "  events   00:00:01.000  a\\x1b[2J\\x0a\n");
	buffer_free(&out);
}

static void long_text_loses_its_middle_but_no_half_character(void **state)
{
	struct buffer out = { 0 };

	(void)state;
	terminal_add_text(&out, BYTES("aéééééééééééééz"), 12);
	assert_string_equal(buffer_text(&out), "aéé...éz");
	buffer_free(&out);
}

/* The ids of requests that share a packet, in one run with that key. */
static struct buffer ids_of(uint64_t key, int64_t time, const char *first, const char *second)
{
	struct event e = { .action = ACTION_HTTP, .time = time, .origin = { "in", 1 } };
	const struct output_record record = { .event = &e };
	struct buffer out = { 0 };
	struct redactor *redactor;
	struct record_ids *ids;

	assert_int_equal(redact_open(&redactor, (struct hash_key){ key, key }), 0);
	assert_int_equal(record_ids_open(&ids, redactor), 0);
	event_set_text(&e, FIELD_URL_ORIGINAL, bytes_of(first));
	buffer_add(&out, record_id(ids, &record));
	for (e.origin.record = 2; e.origin.record <= RECORD_ID_MEMORY; e.origin.record++)
		record_id(ids, &record);
	e.origin.record = 1;
	event_set_text(&e, FIELD_URL_ORIGINAL, bytes_of(second));
	buffer_add(&out, record_id(ids, &record));
	e.origin.record = 0; /* one more than is remembered */
	assert_int_equal(record_id(ids, &record).len, 32);
	record_ids_close(ids);
	redact_close(redactor);
	return out;
}

static void ids_are_stable_distinct_and_blind_to_secrets(void **state)
{
	(void)state;
	for (int64_t time = 0; time < 2; time++) {
		struct buffer a = ids_of(1, time, "/?token=aaa", "/?token=bbb");
		struct buffer b = ids_of(2, time, "/?token=ccc", "/?token=ddd");
		struct buffer c = ids_of(1, time, "/other", "/other");

		assert_memory_equal(a.p, b.p, 64);
		assert_memory_not_equal(a.p, a.p + 32, 32);
		if (!time)
			assert_memory_not_equal(a.p, c.p, 32);
		buffer_free(&a);
		buffer_free(&b);
		buffer_free(&c);
	}
}

static bool offer(struct queue *q, char name, unsigned rank, struct record_counts *lost)
{
	char text[1000] = { name };

	return queue_make_room(q, sizeof(text), rank, lost) &&
	       queue_add(q, bytes_make(text, sizeof(text)), rank);
}

static void a_full_queue_gives_up_the_least_and_keeps_order(void **state)
{
	const unsigned low = RANK_OF_LEVEL(LEVEL_LOW), high = RANK_OF_LEVEL(LEVEL_HIGH);
	struct queue q = { .max_bytes = 4500 };
	struct record_counts lost = { 0 };
	struct queue_record records[QUEUE_MAX_BATCH];
	char order[8] = "";

	(void)state;
	assert_true(offer(&q, 'a', RANK_EVENT, &lost));
	assert_int_equal(queue_peek(&q, records), 1); /* it is being sent, so it stays */
	assert_true(offer(&q, 'b', low, &lost) && offer(&q, 'c', low, &lost));
	assert_true(offer(&q, 'd', RANK_EVENT, &lost));
	assert_false(offer(&q, 'x', RANK_EVENT, &lost));
	assert_true(offer(&q, 'e', high, &lost));
	assert_true(lost.events == 1 && lost.alerts == 0);
	assert_false(offer(&q, 'x', low, &lost));
	assert_true(offer(&q, 'f', high, &lost));
	assert_true(lost.events == 1 && lost.alerts == 1);
	for (size_t n = 0; queue_peek(&q, records); queue_acknowledge(&q, 1))
		order[n++] = (char)records[0].text.p[0];
	assert_string_equal(order, "acef");
	assert_int_equal(q.bytes, 0);
}

/* Sends alerts through a small queue, and returns what output_finish() does. */
static int deliver(const char *path, bool live, struct counters *counters, struct error *error)
{
	const struct output_options options = { .destinations = &path,
		                                .destination_count = 1,
		                                .live = live,
		                                .queue_bytes = 8192,
		                                .counters = counters };
	struct event e = { 0 };
	struct output *o;

	assert_int_equal(output_open(&o, &options, error), 0);
	for (int i = 0; i < 2000; i++)
		output_alert(o, &(struct alert){ .rule = &rule, .event = &e, .count = 1 });
	int err = output_finish(o, error);
	output_close(o);
	event_free(&e);
	return err;
}

static void a_replay_waits_for_room(void **state)
{
	struct counters *counters;
	struct error error;

	(void)state;
	assert_int_equal(counters_open(&counters), 0);
	assert_int_equal(deliver("/dev/null", false, counters, &error), 0);
	assert_int_equal(counters_get(counters, "alerts_delivered"), 2000);
	counters_close(counters);
}

static void a_stalled_reader_costs_the_daemon_only_counted_alerts(void **state)
{
	struct counters *counters;
	struct error error;
	char path[32];
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);
	assert_true(fcntl(ends[1], F_SETPIPE_SZ, 4096) > 0);
	snprintf(path, sizeof(path), "/dev/fd/%d", ends[1]);
	assert_int_equal(counters_open(&counters), 0);
	assert_int_equal(deliver(path, true, counters, &error), -EIO);
	assert_non_null(strstr(error.text, "not delivered to /dev/fd/"));
	assert_true(counters_get(counters, "alerts_dropped") > 0);
	assert_int_equal(counters_get(counters, "alerts_dropped") +
	                         counters_get(counters, "alerts_undelivered") +
	                         counters_get(counters, "alerts_delivered"),
	                 2000);
	counters_close(counters);
	close(ends[0]);
	close(ends[1]);
}

static void the_summary_ranks_rules_and_names_losses(void **state)
{
	static const struct counter_def defs[] = { { "packets", COUNTER_TOTAL, "packets" },
		                                   { "lost", COUNTER_LOSS, "lost things" },
		                                   { "unseen", COUNTER_LOSS, "unseen things" } };
	struct summary s = { 0 };
	struct buffer out = { 0 };
	struct counters *all;
	char title[16];

	(void)state;
	assert_int_equal(counters_open(&all), 0);
	struct counter *counters = counters_register(all, defs, COUNT_OF(defs));
	counter_add(&counters[0], 1234567);
	counter_add(&counters[1], 2);
	assert_int_equal(summary_init(&s), 0);
	summary_count(&s, &rule);
	for (int i = 0; i < SUMMARY_MAX_RULES; i++) {
		snprintf(title, sizeof(title), "r%d", i);
		summary_count(&s, &(struct alert_rule){ .title = title, .level = LEVEL_LOW });
	}
	summary_write(&s, all, SECOND, terminal_style_of(-1), &out);
	assert_holds(&out, "8,193 alerts: 1 high, 8,192 low\n        1  high           Title\n");
	assert_holds(&out, "8,173  from other rules\nRead 1,234,567 packets");
	assert_holds(&out, "2  lost things (lost)\n");
	assert_null(strstr(buffer_text(&out), "unseen"));
	buffer_free(&out);
	summary_free(&s);
	counters_close(all);
}

static void the_bar_fills_exactly_one_line(void **state)
{
	struct buffer out = { 0 };

	(void)state;
	progress_render(&out, 5000000, 20000000, SECOND, 80);
	assert_holds(&out, " 25% [######..................] 5.0 of 20.0 MB, 5.0 MB/s, 3 s left ");
	assert_int_equal(out.len, 80);
	buffer_clear(&out);
	progress_render(&out, 5000000, 0, SECOND, 11);
	assert_string_equal(buffer_text(&out), "5.0 MB read");
	buffer_free(&out);
}

static void a_rotated_file_is_reopened_or_else_kept(void **state)
{
	char folder[] = "/tmp/strayflow-rotate-XXXXXX", path[64], old[64];
	const char *destination = path;
	struct output_options options = { .destinations = &destination,
		                          .destination_count = 1,
		                          .live = true };
	struct event e = { 0 };
	struct output *o;
	struct error error;
	struct stat info;

	(void)state;
	assert_non_null(mkdtemp(folder));
	snprintf(path, sizeof(path), "%s/alerts", folder);
	snprintf(old, sizeof(old), "%s/alerts.1", folder);
	assert_int_equal(counters_open(&options.counters), 0);
	for (int blocked = 0; blocked < 2; blocked++) {
		assert_int_equal(output_open(&o, &options, &error), 0);
		assert_int_equal(rename(path, old), 0);
		if (blocked)
			assert_int_equal(mkfifo(path, 0600), 0);
		output_reopen(o);
		output_event(o, &e);
		assert_int_equal(output_finish(o, &error), 0);
		output_close(o);
		assert_true(stat(path, &info) == 0 && (info.st_size > 0) == !blocked);
		assert_true(stat(old, &info) == 0 && (info.st_size > 0) == blocked);
		assert_true(unlink(path) == 0 && unlink(old) == 0);
	}
	assert_int_equal(rmdir(folder), 0);
	counters_close(options.counters);
	event_free(&e);
}

#define FAR "2001:db8:1111:2222:3333:4444:5555:6666"

static void a_narrow_terminal_keeps_the_destination(void **state)
{
	struct event e = { .action = ACTION_CONNECTION };
	const struct alert alert = { .rule = &rule, .event = &e };
	struct endpoint from = { .port = 40000 }, to = { .port = 443 };

	(void)state;
	assert_true(address_parse(BYTES(FAR), &from.address));
	to.address = from.address;
	event_set_flow(&e, TRANSPORT_TCP, &from, &to);
	event_set_text(&e, FIELD_DESTINATION_DOMAIN,
	               BYTES("bucket.s3.dualstack.eu-central-1.example.com"));
	event_set_text(&e, FIELD_PROCESS_EXECUTABLE, BYTES("/bin/agent"));
	event_set_text(&e, FIELD_ATTRIBUTION, BYTES("assumed"));
	for (int as_alert = 0; as_alert < 2; as_alert++) {
		struct buffer out = encode(&text_encoder_ops, &e, as_alert ? &alert : NULL);

		assert_holds(&out, "-> [" FAR "]:443  tcp, bucket.s3.dualstack.");
		if (as_alert)
			assert_holds(&out, "/bin/agent (assumed)\n");
		buffer_free(&out);
	}
	event_free(&e);
}

/* The writer passes over plain bytes a word at a time. */
static void a_byte_is_escaped_alike_at_every_position(void **state)
{
	struct buffer alone = { 0 }, among = { 0 };
	uint8_t text[21];

	(void)state;
	for (unsigned c = 0; c <= UINT8_MAX; c++) {
		buffer_clear(&alone);
		json_string(&(struct json_writer){ .out = &alone }, bytes_make(&(uint8_t){ c }, 1));
		for (size_t at = 0; at < sizeof(text); at++) {
			memset(text, 'a', sizeof(text));
			text[at] = (uint8_t)c;
			buffer_clear(&among);
			json_string(&(struct json_writer){ .out = &among },
			            bytes_make(text, sizeof(text)));
			assert_int_equal(among.len, alone.len + sizeof(text) - 1);
			assert_memory_equal(among.p + 1 + at, alone.p + 1, alone.len - 2);
		}
	}
	buffer_free(&alone);
	buffer_free(&among);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_record_is_a_whole_document),
		cmocka_unit_test(every_text_field_with_a_path_is_written),
		cmocka_unit_test(a_correlation_is_written_in_both_formats),
		cmocka_unit_test(long_text_loses_its_middle_but_no_half_character),
		cmocka_unit_test(ids_are_stable_distinct_and_blind_to_secrets),
		cmocka_unit_test(a_full_queue_gives_up_the_least_and_keeps_order),
		cmocka_unit_test(a_byte_is_escaped_alike_at_every_position),
		cmocka_unit_test(a_replay_waits_for_room),
		cmocka_unit_test(a_stalled_reader_costs_the_daemon_only_counted_alerts),
		cmocka_unit_test(the_summary_ranks_rules_and_names_losses),
		cmocka_unit_test(the_bar_fills_exactly_one_line),
		cmocka_unit_test(a_rotated_file_is_reopened_or_else_kept),
		cmocka_unit_test(a_narrow_terminal_keeps_the_destination),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
