/* What agents write to and read from their TLS library, as http events. */
#include <stdlib.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "daemon/sources/source_type.h"
#include "enforce/hold.h"
#include "enrich/target.h"
#include "flow/flow_table.h"
#include "flow/plaintext.h"
#include "source/tls/tls_probes.h"

struct tls_source {
	struct sensor *sensor;
	struct tls_probes *probes;
	struct plaintext *plaintext;
};

/* A declared service may have a public address. */
static bool is_outside(void *context, const struct endpoint *server)
{
	const struct knowledge *k =
		pipeline_knowledge(((struct tls_source *)context)->sensor->pipeline);
	const struct place place = { .has_address = true,
		                     .address = server->address,
		                     .port = server->port };

	EACH_ROW(service, k->services)
		if (place_fits_any(&service->places, &place))
			return false;
	EACH_ROW(endpoint, k->metadata_endpoints)
		if (place_fits_any(&endpoint->places, &place))
			return false;
	return !target_class_of(k, &place).len;
}

static void take_piece(void *context, const struct plaintext_piece *piece)
{
	struct tls_source *s = context;

	hold_show_life(s->sensor->hold); /* one write can be megabytes to search */
	plaintext_take(s->plaintext, piece);
}

static const char *why_unread(void *context, const struct process *process,
                              enum transport transport, const struct endpoint *local,
                              const struct endpoint *remote, int64_t since, uint32_t sent)
{
	struct tls_source *s = context;

	if (!s)
		return "the sensor does not read TLS on this host";
	if (transport == TRANSPORT_UDP)
		return "QUIC is not read";
	if (sent)
		return plaintext_falls_short(s->plaintext, local, remote, sent)
		               ? "more was sent than came from the TLS libraries that are read"
		               : NULL;
	if (plaintext_reads_socket(s->plaintext, local, remote, since))
		return NULL;
	const char *cause = tls_probes_unread_cause(s->probes, process);
	return cause ? cause : "no plaintext came from the TLS libraries that are read";
}

static void follow_rules(void *source)
{
	struct tls_source *s = source;

	plaintext_set_want_responses(
		s->plaintext, pipeline_wants(s->sensor->pipeline, ACTION_HTTP, STAGE_RESPONSE));
}

static int open_probes(struct tls_source *s, struct sensor *sensor, struct error *error)
{
	const struct tls_probes_options options = { .proc = sensor->proc,
		                                    .cgroup = sensor->config->sensor.cgroup,
		                                    .is_outside = is_outside,
		                                    .piece = take_piece,
		                                    .context = s,
		                                    .counters = sensor->counters };

	return tls_probes_open(&s->probes, &options, error);
}

static int open_source(void **out, struct sensor *sensor, struct error *error)
{
	struct error why;

	if (!config_reads_tls(sensor->config)) {
		/* The policy refuses what is unread, whatever the cause. */
		if (sensor->flows && sensor->config->detection.enforce.mode != ENFORCE_OFF)
			flow_table_set_unread(sensor->flows, why_unread, NULL);
		return 0;
	}
	struct tls_source *s = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(error);
	int err = open_probes(s, sensor, &why);
	if (err) {
		free(s);
		if (sensor->config->sensor.read_tls)
			return error_set(error, err, "--read-tls: %s", why.text);
		log_warning("agents' TLS is not read: %s", why.text);
		flow_table_set_unread(sensor->flows, why_unread, NULL);
		return 0;
	}
	*out = s;
	if (plaintext_open(&s->plaintext, pipeline_sink(sensor->pipeline), sensor->counters))
		return error_no_memory(error);
	s->sensor = sensor;
	sensor->plaintext = s->plaintext;
	plaintext_set_flows(s->plaintext, sensor->flows);
	flow_table_set_unread(sensor->flows, why_unread, s);
	follow_rules(s);
	return 0;
}

static struct tls_probes *probes_of(void *source)
{
	return ((struct tls_source *)source)->probes;
}

static int start(void *source, struct error *error)
{
	int err = tls_probes_start(probes_of(source));

	return err ? error_set(error, err, "cannot start to read TLS: %s", strerror(-err)) : 0;
}

static void close_source(void *source)
{
	struct tls_source *s = source;

	if (s->sensor)
		flow_table_set_unread(s->sensor->flows, NULL, NULL);
	tls_probes_close(s->probes);
	plaintext_close(s->plaintext);
	free(s);
}

static int fd(void *source)
{
	return tls_probes_fd(probes_of(source));
}

static void wake(void *source)
{
	struct tls_source *s = source;

	tls_probes_answer(s->probes);
	tls_probes_poll(s->probes, 0); /* hands on nothing, and brings the counters up to date */
	plaintext_advance(s->plaintext, s->sensor->woke_at - PACKET_DELAY);
}

static int64_t next_time(void *source)
{
	return tls_probes_next_time(probes_of(source));
}

static int drain_until(void *source, int64_t time, struct error *error)
{
	(void)error;
	tls_probes_poll(probes_of(source), time);
	return SOURCE_GO_ON;
}

static void finish(void *source)
{
	struct tls_source *s = source;

	tls_probes_finish(s->probes);
	plaintext_finish(s->plaintext);
}

const struct source_type tls_source = {
	.open = open_source,
	.start = start,
	.reloaded = follow_rules,
	.close = close_source,
	.ops = { next_time, drain_until, .fd = fd, .wake = wake, .finish = finish },
};
