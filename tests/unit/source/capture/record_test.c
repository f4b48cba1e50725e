/* What a live test cannot reach: a whole host's packets, and the caps of the recording. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "source/capture/file.h"
#include "source/capture/record.h"
#include "support/flow_rig.h"

struct trial {
	struct rig *rig;
	struct counters *counters;
	struct record *record;
	struct process *process;
	char folder[32], path[64];
};

static void identify(void *context, struct process *process, struct process_facts *facts)
{
	(void)context;
	(void)process;
	facts->framework = BYTES("crewai");
}

static void take(void *context, const struct packet *packet, uint32_t *named_in)
{
	record_packet(context, packet, named_in);
}

static int set_up(void **state)
{
	struct trial *t = test_calloc(1, sizeof(*t));
	void *rig;

	*state = t;
	snprintf(t->folder, sizeof(t->folder), "/tmp/strayflow-test-XXXXXX");
	if (rig_setup(&rig) || !mkdtemp(t->folder))
		return -1;
	t->rig = rig;
	snprintf(t->path, sizeof(t->path), "%s/r", t->folder);
	t->process = process_new(&(struct process_facts){ .pid = 7, .start = RIG_START });
	return counters_open(&t->counters);
}

static int tear_down(void **state)
{
	struct trial *t = *state;
	int err = rig_teardown(&(void *){ t->rig }) || unlink(t->path) || rmdir(t->folder);

	process_release(t->process);
	counters_close(t->counters);
	test_free(t);
	return err;
}

static struct rig *start(struct trial *t, bool owned_only, size_t queue_bytes)
{
	const struct record_options options = { t->path,  1 << 20, queue_bytes,
		                                identify, NULL,    t->counters };
	struct error error;

	assert_int_equal(record_open(&t->record, &options, &error), 0);
	rig_reopen(t->rig, (struct flow_table_options){ .owned_only = owned_only,
	                                                .record = take,
	                                                .record_context = t->record });
	return t->rig;
}

/* Ends the recording and feeds it to a new flow table. Returns how many packets name a process. */
static unsigned replay(struct trial *t)
{
	struct capture_file *file;
	struct input *input;
	struct packet packet;
	struct error error;
	unsigned named = 0;
	int got;

	rig_reopen(t->rig, (struct flow_table_options){ 0 });
	record_close(t->record);
	assert_int_equal(input_open(&input, t->path, &error), 0);
	assert_int_equal(capture_file_open(&file, input, t->counters, &error), 0);
	while ((got = capture_file_next(file, &packet, &error)) > 0) {
		named += packet.process != NULL;
		flow_table_packet(t->rig->flows, &packet);
	}
	assert_int_equal(got, 0);
	flow_table_finish(t->rig->flows);
	capture_file_close(file);
	input_close(input);
	return named;
}

static void announce(struct trial *t, const struct pair *p, unsigned end)
{
	const struct socket_event event = {
		.time = t->rig->packet.time,
		.transport = TRANSPORT_TCP,
		.local = p->ends[end],
		.remote = p->ends[!end],
		.direction = end == CLIENT ? DIRECTION_OUTBOUND : DIRECTION_INBOUND,
		.process = t->process,
	};

	flow_table_socket_event(t->rig->flows, &event);
}

static void a_whole_host_is_recorded_and_each_owner_named_once(void **state)
{
	struct trial *t = *state;
	struct rig *r = start(t, false, 0);
	struct pair own = pair_of("10.0.0.1", 50000, "10.9.8.7", 80);

	announce(t, &own, CLIENT);
	rig_handshake(r, &own);
	rig_say(r, &own, CLIENT, "GET /own HTTP/1.1\r\n\r\n");
	struct pair visit = rig_connect(r, 81);
	announce(t, &visit, SERVER);
	rig_say(r, &visit, CLIENT, "GET /visit HTTP/1.1\r\n\r\n");
	struct pair other = rig_connect(r, 82);
	rig_say(r, &other, CLIENT, "GET /other HTTP/1.1\r\n\r\n");
	rig_frame(r, LINK_RAW, BYTES("no packet"), 0);
	uint64_t packets = rig_counter(r, "packets");

	assert_int_equal(replay(t), 2);
	EXPECT_COUNT(r, "packets", packets);
	EXPECT(r, "/own 7 crewai egress|/visit 7 crewai ingress|/other - - -", ACTION_HTTP,
	       FIELD_URL_ORIGINAL, FIELD_PROCESS_PID, FIELD_AGENT_FRAMEWORK,
	       FIELD_NETWORK_DIRECTION);
}

static void few_packets_wait_for_an_owner(void **state)
{
	static const uint8_t payload[60000];
	struct trial *t = *state;
	struct rig *r = start(t, true, 0);
	struct pair p = pair_of("10.0.0.1", 50000, "10.9.8.7", 80);

	for (int i = 0; i < 10; i++)
		rig_tcp(r, &p, CLIENT, TCP_ACK, BYTES(""));
	EXPECT_COUNT(r, "recording_unowned_skipped", 2);
	announce(t, &p, SERVER);
	/* 4 MiB hold 69 of these. */
	for (uint16_t port = 1; port <= 75; port++) {
		struct pair flood = pair_of("10.0.0.2", 50000, "10.9.8.7", port);

		rig_tcp(r, &flood, SERVER, TCP_ACK, bytes_make(payload, sizeof(payload)));
	}
	EXPECT_COUNT(r, "recording_unowned_skipped", 2 + 6);
	assert_int_equal(replay(t), 1);
	EXPECT_COUNT(r, "packets", 8);
}

/* The packet that would have named the process is lost, so the next one does. */
static void drop_first_packet(struct trial *t, size_t queue_bytes, size_t frame_size)
{
	struct rig *r = start(t, true, queue_bytes);
	struct pair p = pair_of("10.0.0.1", 50000, "10.9.8.7", 80);
	struct buffer frame = { 0 };

	announce(t, &p, CLIENT);
	add_ip(&frame, &p, CLIENT, TCP_SYN, BYTES(""));
	while (frame.len < frame_size)
		buffer_add_byte(&frame, 0);
	rig_frame(r, LINK_RAW, buffer_bytes(&frame), 0);
	buffer_free(&frame);
	rig_handshake(r, &p);
	assert_int_equal(replay(t), 1);
	assert_int_equal(counters_get(t->counters, "recording_dropped"), 1);
	EXPECT(r, "7 established", ACTION_CONNECTION, FIELD_PROCESS_PID, FIELD_CONNECTION_STATE);
}

static void a_full_queue_drops(void **state)
{
	drop_first_packet(*state, 4096, 5000);
}

static void a_packet_larger_than_a_file_is_dropped(void **state)
{
	drop_first_packet(*state, 0, 140000);
}

#define TRIAL(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TRIAL(a_whole_host_is_recorded_and_each_owner_named_once),
		TRIAL(few_packets_wait_for_an_owner),
		TRIAL(a_full_queue_drops),
		TRIAL(a_packet_larger_than_a_file_is_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
