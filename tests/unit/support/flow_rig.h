/* The flow layer with packets built by hand, and a record of the events that it makes. */
#ifndef STRAYFLOW_TESTS_FLOW_RIG_H
#define STRAYFLOW_TESTS_FLOW_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/buffer.h"
#include "base/timestamp.h"
#include "flow/decode.h"
#include "flow/flow_table.h"

#define CLIENT 0
#define SERVER 1
#define RIG_START (1767225600 * SECOND)

struct rig {
	struct flow_table *flows;
	struct counters *counters;
	struct packet packet; /* the last one; the next has the same netns, direction and process */
	struct buffer *events; /* packed */
	size_t event_count;
	struct event event;
	struct buffer text;
};

/* The two ends of a flow, by CLIENT and SERVER. */
struct pair {
	struct endpoint ends[2];
	uint32_t seq[2];
	uint16_t ip_id;
};

/* A cmocka test whose state is a rig with the default options. */
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
int rig_setup(void **state);
int rig_teardown(void **state);
void rig_reopen(struct rig *r, struct flow_table_options options);
/* Ends the input, and forgets the events. */
void rig_reset(struct rig *r);
void rig_wait(struct rig *r, int64_t duration);
uint64_t rig_counter(const struct rig *r, const char *name);

struct pair pair_of(const char *client, uint16_t client_port, const char *server, uint16_t port);
/* A flow on a client port of its own, after its handshake. */
struct pair rig_connect(struct rig *r, uint16_t port);

void add_be(struct buffer *out, uint64_t value, unsigned width);
/* Adds an IP packet: TCP with these flags, or UDP if they are negative. */
void add_ip(struct buffer *out, const struct pair *p, unsigned from, int flags, struct bytes data);
/* Sends an exact copy, so that a read past its end is caught. `cut` bytes are not captured. */
void rig_frame(struct rig *r, enum link_type link, struct bytes frame, size_t cut);
/* These advance the pair's numbers. */
void rig_tcp(struct rig *r, struct pair *p, unsigned from, int flags, struct bytes data);
void rig_udp(struct rig *r, struct pair *p, unsigned from, struct bytes data);
void rig_handshake(struct rig *r, struct pair *p);
void rig_send(struct rig *r, struct pair *p, unsigned from, struct bytes data);
void rig_say(struct rig *r, struct pair *p, unsigned from, const char *text);
/* Sends data that lies `offset` ahead, and advances nothing. */
void rig_send_at(struct rig *r, const struct pair *p, unsigned from, size_t offset,
                 struct bytes data);

/* Borrowed until the next call. */
struct event *rig_event(struct rig *r, size_t index);
/*
 * The fields of each event of an action, or of all for ACTION_COUNT: "a b|c d". An absent field
 * is "-". Of requests it shows one stage: STAGE_RESPONSE if the status is asked for.
 */
const char *rig_show(struct rig *r, enum event_action action, const enum field *fields, size_t n);
#define SHOW(r, action, ...)                                                                       \
	rig_show(r, action, (const enum field[]){ __VA_ARGS__ },                                   \
	         sizeof((const enum field[]){ __VA_ARGS__ }) / sizeof(enum field))
#define EXPECT(r, text, action, ...) assert_string_equal(SHOW(r, action, __VA_ARGS__), text)
#define EXPECT_TARGETS(r, text) EXPECT(r, text, ACTION_HTTP, FIELD_URL_ORIGINAL)
#define EXPECT_COUNT(r, name, count) assert_int_equal(rig_counter(r, name), count)

/* A message with one question; a response has one A record, 10.9.8.7, for it. */
void add_dns(struct buffer *out, uint16_t id, const char *name, bool response);

#endif
