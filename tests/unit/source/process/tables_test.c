/* The tables of attribution and their caps, its clock, and its share of time. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/socket.h>
#include <unistd.h>

#include "source/process/duty_cycle.h"
#include "source/process/fd_scan.h"
#include "source/process/pending_connects.h"
#include "source/process/processes.h"
#include "source/process/sockets.h"

static void put(struct processes *t, uint64_t pid, struct bytes line)
{
	struct process_facts facts = { .pid = (uint32_t)pid, .command_line = line };

	assert_non_null(processes_put(t, &(struct process_key){ 1, pid }, facts, 0));
}

static bool has(struct processes *t, uint64_t pid)
{
	return processes_find(t, &(struct process_key){ 1, pid });
}

static void processes_are_capped(void **state)
{
	static const char line[ARGUMENTS_MAX];
	struct counter stats[PROC_STAT_COUNT] = { 0 };
	struct processes t;

	(void)state;
	assert_int_equal(processes_init(&t, stats), 0);
	for (uint64_t pid = 0; pid <= PROCESSES_MAX; pid++)
		put(&t, pid, BYTES("a"));
	assert_int_equal(counter_get(&stats[PROC_STAT_PROCESSES_EVICTED]), 1);
	assert_false(has(&t, 0));
	assert_null(processes_find(&t, &(struct process_key){ 2, 5 }));

	for (uint64_t pid = 1; pid <= PROCESSES_MAX_DEAD + 1; pid++)
		processes_exit(&t, &(struct process_key){ 1, pid });
	assert_false(has(&t, 1));
	assert_true(has(&t, 2));

	for (uint64_t pid = 0; pid < PROCESSES_MAX_BYTES / sizeof(line) + 1; pid++)
		put(&t, pid, bytes_make(line, sizeof(line)));
	assert_true(t.bytes <= PROCESSES_MAX_BYTES);
	assert_false(has(&t, 0));
	processes_free(&t);
}

static struct socket_key key_of(uint64_t netns, const char *local, const char *remote)
{
	struct socket_key key = { netns, .local.port = 80, .transport = TRANSPORT_TCP };

	assert_true(address_parse(bytes_of(local), &key.local.address));
	if (remote && address_parse(bytes_of(remote), &key.remote.address))
		key.remote.port = 5000;
	return key;
}

static struct socket_entry *add(struct sockets *t, struct socket_key key, uint64_t cookie)
{
	return sockets_put(t, &key, (struct socket_id){ .cookie = cookie });
}

static struct socket_entry *bound(struct sockets *t, const char *address, uint64_t cookie)
{
	struct socket_key key = key_of(NETNS_HOST, address, "10.0.0.9");

	return sockets_find_bound(t, &key, (struct socket_id){ .cookie = cookie }, 0);
}

static void the_most_specific_listener_answers(void **state)
{
	struct counter stats[PROC_STAT_COUNT] = { 0 };
	struct sockets t;

	(void)state;
	assert_int_equal(sockets_init(&t, 4, stats), 0);
	add(&t, key_of(7, "0.0.0.0", NULL), 1);
	assert_null(bound(&t, "10.0.0.1", 0));
	struct socket_entry *dual = add(&t, key_of(NETNS_HOST, "::", NULL), 2);
	assert_ptr_equal(bound(&t, "10.0.0.1", 0), dual);
	struct socket_entry *first = add(&t, key_of(NETNS_HOST, "10.0.0.1", NULL), 3);
	assert_ptr_equal(bound(&t, "10.0.0.1", 0), first);
	struct socket_entry *second = add(&t, key_of(NETNS_HOST, "10.0.0.1", NULL), 4);
	assert_ptr_equal(bound(&t, "10.0.0.1", 3), first);
	assert_ptr_equal(bound(&t, "10.0.0.1", 4), second);
	dual->v6_only = true;
	assert_null(bound(&t, "10.0.0.2", 0));
	assert_ptr_equal(bound(&t, "fd00::1", 0), dual);

	add(&t, key_of(NETNS_HOST, "10.0.0.5", NULL), 5);
	assert_int_equal(counter_get(&stats[PROC_STAT_SOCKETS_EVICTED]), 1);
	assert_int_equal(counter_get(&stats[PROC_STAT_SOCKETS]), 4);
	sockets_free(&t);
}

static void connected_sockets_across_namespaces_and_after_their_end(void **state)
{
	const struct socket_key routed = key_of(NETNS_HOST, "172.17.0.2", "10.0.0.9");
	const struct socket_key looped = key_of(NETNS_HOST, "127.0.0.1", "127.0.0.1");
	struct counter stats[PROC_STAT_COUNT] = { 0 };
	struct sockets t;

	(void)state;
	assert_int_equal(sockets_init(&t, 4, stats), 0);
	struct socket_entry *e = add(&t, key_of(7, "172.17.0.2", "10.0.0.9"), 1);
	add(&t, key_of(7, "127.0.0.1", "127.0.0.1"), 2);
	assert_null(sockets_find_connected(&t, &looped, 0));
	sockets_close(&t, e, SECOND);
	assert_ptr_equal(sockets_find_connected(&t, &routed, 2 * SECOND), e);
	assert_null(sockets_find_connected(&t, &routed, SECOND + SOCKET_LINGER));
	sockets_expire(&t, SECOND + SOCKET_LINGER);
	assert_int_equal(t.table.count, 1);
	sockets_free(&t);
}

static void note_port(void *context, const struct socket_event *event)
{
	buffer_add_byte(context, (uint8_t)event->remote.port);
}

static void begin(struct pending_connects *a, uint64_t cookie, char name, int64_t time)
{
	pending_connects_begin(a, cookie,
	                       &(struct socket_event){ time, .remote.port = (uint16_t)name });
}

static void only_connects_that_sent_nothing_fail(void **state)
{
	struct counter stats[PROC_STAT_COUNT] = { 0 };
	struct buffer failed = { 0 };
	struct pending_connects a = { .stats = stats,
		                      .on_socket_event = note_port,
		                      .context = &failed };

	(void)state;
	assert_int_equal(pending_connects_init(&a, 2), 0);
	begin(&a, 1, 'a', 0);
	begin(&a, 2, 'b', 0);
	pending_connects_sent(&a, 1);
	pending_connects_expire(&a, PENDING_CONNECT_TIMEOUT - 1);
	assert_string_equal(buffer_text(&failed), "");
	begin(&a, 2, 'c', 1); /* the same socket again */
	begin(&a, 3, 'd', 2);
	begin(&a, 4, 'e', 3); /* full */
	assert_string_equal(buffer_text(&failed), "bc");
	pending_connects_expire(&a, PENDING_CONNECT_TIMEOUT + 2);
	a.lost_at = 4;
	pending_connects_expire(&a, PENDING_CONNECT_TIMEOUT + 3);
	assert_string_equal(buffer_text(&failed), "bcd");
	assert_int_equal(counter_get(&stats[PROC_STAT_CONNECTS_DROPPED]), 1);
	pending_connects_free(&a);
	buffer_free(&failed);
}

static void the_clock_follows_steps_and_ignores_preemption(void **state)
{
	struct boot_clock c = { 0 };

	(void)state;
	boot_clock_observe(&c, 100, 5101, 102);
	assert_int_equal(boot_clock_to_wall(&c, 200), 5199);
	boot_clock_observe(&c, 300, 5301, 900);
	assert_int_equal(c.offset, 4999);
	boot_clock_observe(&c, 1000, 2001, 1002);
	assert_int_equal(c.offset, 999);
	boot_clock_observe(&c, 2000, 9001, 2002);
	assert_int_equal(c.offset, 6999);
}

static void scans_keep_to_their_share(void **state)
{
	struct duty_cycle b = { .one_in = 100 };
	int64_t spent = 0;

	(void)state;
	for (int64_t now = 0; now < 100 * SECOND; now += MILLISECOND) {
		if (duty_cycle_allows(&b, now)) {
			duty_cycle_charge(&b, now, now + MILLISECOND);
			spent += MILLISECOND;
		}
	}
	assert_in_range(spent, SECOND, SECOND + DUTY_CYCLE_BURST + MILLISECOND);
}

static void an_owner_is_remembered_within_a_cap(void **state)
{
	struct counter stats[PROC_STAT_COUNT] = { 0 };
	struct fd_scan *h;
	struct error error;
	struct stat info;
	int pair[2];

	(void)state;
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	assert_int_equal(fstat(pair[1], &info), 0);
	assert_int_equal(fd_scan_open(&h, NULL, 1, stats, &error), 0);
	for (int i = 0; i < 3; i++)
		assert_int_equal(fd_scan_find(h, (uint32_t)info.st_ino), getpid());
	assert_int_equal(counter_get(&stats[PROC_STAT_SCANS]), 1);
	assert_true(counter_get(&stats[PROC_STAT_SOCKETS_EVICTED]) > 0);
	close(pair[0]);
	close(pair[1]);
	assert_int_equal(fd_scan_find(h, (uint32_t)info.st_ino), 0);
	fd_scan_close(h);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(processes_are_capped),
		cmocka_unit_test(the_most_specific_listener_answers),
		cmocka_unit_test(connected_sockets_across_namespaces_and_after_their_end),
		cmocka_unit_test(only_connects_that_sent_nothing_fail),
		cmocka_unit_test(the_clock_follows_steps_and_ignores_preemption),
		cmocka_unit_test(scans_keep_to_their_share),
		cmocka_unit_test(an_owner_is_remembered_within_a_cap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
