#include "output/sink/siem_splunk.h"

#include <poll.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/json_write.h"
#include "base/timestamp.h"
#include "output/format/stored.h"

#define CONTENT_TYPE "Content-Type: application/json"
#define ACK_TIMEOUT (300 * SECOND)
#define FIRST_ACK_PAUSE_MS 50
#define MAX_ACK_PAUSE_MS 5000
#define NO_CODE UINT64_MAX

static void add_member(struct json_writer *w, const char *key, struct bytes value)
{
	if (!value.len)
		return;
	json_key(w, bytes_of(key));
	json_string(w, value);
}

static void add(struct siem *s, const struct siem_record *record)
{
	const char *source = s->url.values[SIEM_SOURCE], *type = s->url.values[SIEM_SOURCETYPE];
	struct json_writer w = { .out = &s->body };
	char seconds[48];

	json_begin_object(&w);
	if (record->time) {
		snprintf(seconds, sizeof(seconds), "%jd.%03jd", (intmax_t)(record->time / SECOND),
		         (intmax_t)(record->time % SECOND / MILLISECOND));
		json_key(&w, BYTES("time"));
		json_raw(&w, bytes_of(seconds));
	}
	add_member(&w, "host", record->host);
	add_member(&w, "source", bytes_of(source ? source : "strayflow"));
	add_member(&w, "sourcetype", bytes_of(type ? type : "strayflow"));
	add_member(&w, "index", bytes_of(s->url.values[SIEM_INDEX]));
	json_key(&w, BYTES("event"));
	(record->is_json ? json_raw : json_string)(&w, record->line);
	json_end_object(&w);
	buffer_add_byte(&s->body, '\n');
}

/* A token with acknowledgment needs a channel, which is a GUID. Others ignore it. */
static int post(struct siem *s, const char *endpoint, struct error *error)
{
	uint16_t r[8];

	if (!s->channel[0] && getrandom(r, sizeof(r), 0) == (ssize_t)sizeof(r))
		snprintf(s->channel, sizeof(s->channel),
		         "X-Splunk-Request-Channel: %04x%04x-%04x-4%03x-8%03x-%04x%04x%04x", r[0],
		         r[1], r[2], r[3] >> 4, r[4] >> 4, r[5], r[6], r[7]);
	struct bytes base = bytes_of(s->url.base);

	/* Splunk's manual gives the URL with the endpoint's path, so cut that off. */
	base = bytes_first(base, bytes_search(base, BYTES("/services/collector")));
	buffer_clear(&s->address);
	buffer_printf(&s->address, "%.*s/services/collector/%s", BYTES_ARG(base), endpoint);
	return siem_post(s, CONTENT_TYPE, s->channel[0] ? s->channel : NULL, error);
}

static int wait_until_indexed(struct siem *s, uint64_t ack_id, struct error *error)
{
	struct pollfd stop = { .fd = s->stop_fd, .events = POLLIN };
	int64_t end = timestamp_monotonic() + ACK_TIMEOUT;
	char path[sizeof("acks.") + NUMBER_TEXT_SIZE];
	bool last = false;

	snprintf(path, sizeof(path), "acks.%ju", (uintmax_t)ack_id);
	buffer_clear(&s->body);
	buffer_printf(&s->body, "{\"acks\":[%ju]}", (uintmax_t)ack_id);
	for (int pause = FIRST_ACK_PAUSE_MS; !last;
	     pause += pause < MAX_ACK_PAUSE_MS ? pause / 2 : 0) {
		last = poll(&stop, 1, pause) > 0 || timestamp_monotonic() > end;
		int err = post(s, "ack", error);

		if (!err && s->answer.status != 200)
			err = siem_failure(s, stored_text(s->json, "text"), error);
		/* Asking again is cheaper than sending again, which would repeat the events. */
		if (err && err != -EAGAIN)
			return -EPERM;
		if (!err && bytes_equal(stored_text(s->json, path), BYTES("true")))
			return 0;
	}
	return error_set(error, -EAGAIN, "Splunk has not confirmed that it indexed a batch");
}

static uint64_t code_of(const struct siem *s)
{
	uint64_t code;

	return bytes_to_number(stored_text(s->json, "code"), UINT32_MAX, &code) ? code : NO_CODE;
}

/* Splunk's manual and its servers spell the name differently. */
static bool read_ack_id(const struct siem *s, uint64_t *id)
{
	return bytes_to_number(stored_text(s->json, "ackId"), INT64_MAX, id) ||
	       bytes_to_number(stored_text(s->json, "ackID"), INT64_MAX, id);
}

/* Success, or success while a queue or the table of acknowledgments is nearly full. */
static bool means_received(uint64_t code)
{
	return code == 0 || code == 24 || code == 25;
}

/* Invalid format, no event, a blank event, bad indexed fields. A wrong index is none of these. */
static bool blames_an_event(const struct siem *s)
{
	uint64_t code = code_of(s);

	return s->answer.status == 400 && (code == 6 || code == 12 || code == 13 || code == 15);
}

static int send_events(struct siem *s, struct siem_record *const *records, size_t count,
                       struct error *error)
{
	uint64_t number = 0;
	int err = post(s, "event", error);

	if (err)
		return err;
	bool has_ack_id = read_ack_id(s, &number); /* which may be the whole answer */

	if (s->answer.status == 200 && (has_ack_id || means_received(code_of(s)))) {
		if (has_ack_id)
			err = wait_until_indexed(s, number, error);
		for (size_t i = 0; !err && i < count; i++)
			records[i]->outcome = SIEM_ACCEPTED;
		return err;
	}
	err = siem_failure(s, stored_text(s->json, "text"), error);
	if (!blames_an_event(s))
		return err;
	/* The answer does not say that the events before it are safe, so they go again. */
	if (count == 1)
		siem_refuse(records[0], error->text);
	else if (bytes_to_number(stored_text(s->json, "invalid-event-number"), count - 1, &number))
		s->next_count = number ? number : 1;
	else
		s->next_count = count / 2;
	return 0;
}

const struct siem_kind siem_splunk = {
	.port = 8088,
	.parameters = 1u << SIEM_INDEX | 1u << SIEM_SOURCE | 1u << SIEM_SOURCETYPE,
	.token_scheme = "Splunk",
	.needs_token = true,
	.add = add,
	.send = send_events,
};
