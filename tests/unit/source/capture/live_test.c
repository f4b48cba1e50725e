/* Each test captures in a network namespace of its own, which has no way out. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <arpa/inet.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "source/capture/live.h"

#define NOBODY 65534
#define MAKE_VETH                                                                                  \
	"ip link add near type veth peer name far && ip link set far up && ip link set near up "   \
	"&& " ROUTE
#define ROUTE                                                                                      \
	"ip address replace 192.0.2.1/24 dev near && ip neighbour replace 192.0.2.2 lladdr "       \
	"2:0:0:0:0:2 dev near"

struct trial {
	struct counters *counters;
	struct capture_live *live;
	int sender;
	bool isolated;
	uint64_t count;
	struct packet last;
	struct error error;
};

static int set_up(void **state)
{
	struct trial *t = test_calloc(1, sizeof(*t));

	*state = t;
	t->isolated = unshare(CLONE_NEWNET) == 0;
	t->sender = socket(AF_INET, SOCK_DGRAM, 0);
	return counters_open(&t->counters);
}

static int tear_down(void **state)
{
	struct trial *t = *state;

	capture_live_close(t->live);
	counters_close(t->counters);
	close(t->sender);
	test_free(t);
	return 0;
}

static void configure(const struct trial *t, const char *command)
{
	if (!t->isolated) {
		print_message("needs root, to make a network namespace\n");
		skip();
	}
	assert_int_equal(system(command), 0);
}

static int open_on(struct trial *t, const char *interface, const char *filter)
{
	struct capture_live_options options = { .interface = interface, .filter = filter };

	capture_live_close(t->live);
	t->live = NULL;
	t->count = 0;
	return capture_live_open(&t->live, &options, t->counters, &t->error);
}

static void send_to(const struct trial *t, const char *address, uint16_t port, size_t size)
{
	static const uint8_t zeroes[65000];
	struct sockaddr_in to = { .sin_family = AF_INET,
		                  .sin_port = htons(port),
		                  .sin_addr = { inet_addr(address) } };

	assert_int_equal(sendto(t->sender, zeroes, size, 0, (struct sockaddr *)&to, sizeof(to)),
	                 size);
}

/* Until the descriptor is quiet. One that never is fails the test. */
static void drain(struct trial *t)
{
	struct pollfd wanted = { .fd = capture_live_fd(t->live), .events = POLLIN };

	for (int rounds = 0; poll(&wanted, 1, 25 * CAPTURE_LIVE_DELAY_MS) > 0; rounds++) {
		int got = capture_live_next(t->live, &t->last, &t->error);

		assert_in_range(got, 0, 1);
		t->count += (size_t)got;
		assert_true(rounds < 10000);
	}
	capture_live_tick(t->live);
}

static void loopback_comes_once_whole_and_filtered(void **state)
{
	struct trial *t = *state;

	configure(t, "ip link set lo up");
	for (int any = 0; any < 2; any++) {
		int64_t before = timestamp_now();

		assert_int_equal(open_on(t, any ? NULL : "lo", "udp dst port 9"), 0);
		send_to(t, "127.0.0.1", 10, 1);
		for (int i = 0; i < 60; i++) /* the ring could not hold them twice */
			send_to(t, "127.0.0.1", 9, 65000);
		drain(t);
		assert_int_equal(t->count, 60);
		assert_int_equal(counters_get(t->counters, "capture_dropped"), 0);
		assert_int_equal(t->last.link, any ? LINK_SLL2 : LINK_ETHERNET);
		assert_int_equal(t->last.data.len, 65028 + (any ? 20 : 14));
		assert_int_equal(t->last.direction, DIRECTION_UNKNOWN);
		assert_in_range(t->last.time, before, timestamp_now());
	}
}

static void each_drop_is_counted_once(void **state)
{
	struct trial *t = *state;

	configure(t, "ip link set lo up");
	assert_int_equal(open_on(t, "any", "udp"), 0);
	for (int i = 0; i < 400; i++)
		send_to(t, "127.0.0.1", 9, 65000);
	drain(t);
	capture_live_tick(t->live);
	assert_in_range(t->count, 1, 399);
	assert_int_equal(counters_get(t->counters, "capture_dropped"), 400 - t->count);
}

static void the_cooked_header_gives_the_direction(void **state)
{
	struct trial *t = *state;

	configure(t, MAKE_VETH);
	assert_int_equal(open_on(t, "any", "udp and outbound"), 0);
	send_to(t, "192.0.2.2", 9, 1);
	drain(t);
	assert_int_equal(t->count, 1);
	assert_int_equal(t->last.direction, DIRECTION_OUTBOUND);
}

static void an_interface_may_go_and_come_back(void **state)
{
	static const char *const steps[][2] = {
		{ "ip link set near down", "ip link set near up && " ROUTE },
		{ "ip link delete near", MAKE_VETH },
	};
	struct trial *t = *state;

	configure(t, MAKE_VETH);
	assert_int_equal(open_on(t, "near", "udp"), 0);
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		configure(t, steps[i][0]);
		drain(t);
		configure(t, steps[i][1]);
		assert_int_equal(seteuid(NOBODY), 0); /* as the daemon is by then */
		drain(t);
		assert_int_equal(seteuid(0), 0);
		send_to(t, "192.0.2.2", 9, 1);
		drain(t);
		assert_int_equal(t->count, i + 1);
		assert_int_equal(counters_get(t->counters, "capture_outages"), i + 1);
	}
}

static void failures_say_what_to_do(void **state)
{
	struct trial *t = *state;

	configure(t, "ip link set lo down");
	assert_int_equal(open_on(t, "lo", NULL), -ENETDOWN);
	assert_int_equal(open_on(t, "eht0", NULL), -ENODEV);
	assert_non_null(strstr(t->error.text, "'eht0'; choose one of: any, lo"));
	assert_int_equal(open_on(t, "any", "port port"), -EINVAL);
	assert_non_null(strstr(t->error.text, "'port port'"));
	assert_int_equal(seteuid(NOBODY), 0);
	int err = open_on(t, "any", NULL);
	assert_int_equal(seteuid(0), 0);
	assert_int_equal(err, -EPERM);
	assert_non_null(strstr(t->error.text, "CAP_NET_RAW"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(loopback_comes_once_whole_and_filtered, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(each_drop_is_counted_once, set_up, tear_down),
		cmocka_unit_test_setup_teardown(the_cooked_header_gives_the_direction, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(an_interface_may_go_and_come_back, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(failures_say_what_to_do, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
