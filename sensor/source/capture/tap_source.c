#include "source/capture/tap_source.h"

#include <stdlib.h>

#include "base/log.h"
#include "kernel/tap.h"
#include "source/capture/filter.h"

struct tap_source {
	struct tap_source_options options;
	struct capture_filter *filter;
	struct tap *tap;
};

static void take_packet(void *context, const struct packet *packet)
{
	struct tap_source *r = context;

	if (capture_filter_passes(r->filter, packet))
		r->options.deliver(r->options.context, packet);
}

static void bypass(void *context, uint64_t netns, const struct endpoint ends[2], int64_t since)
{
	tap_bypass(context, netns, ends, since);
}

static int start(struct tap_source *r, struct error *error)
{
	const struct tap_source_options *o = &r->options;
	const struct tap_options options = { o->config->cgroup, take_packet, r, o->counters };
	int err = capture_filter_open(&r->filter, o->config->filter, o->counters, error);

	if (err || (err = tap_open(&r->tap, &options, error)))
		return err;
	if (tap_sift(r->tap, capture_live_fd(o->capture), error))
		log_warning("encrypted traffic is captured too, which costs time: %s", error->text);
	flow_table_set_bypass(o->net, bypass, r->tap);
	return 0;
}

struct tap_source *tap_source_open(const struct tap_source_options *options)
{
	struct tap_source *r = calloc(1, sizeof(*r));
	struct error error;

	if (r)
		r->options = *options;
	if (r ? start(r, &error) : error_no_memory(&error)) {
		log_warning("traffic on the loopback of containers is not read: %s", error.text);
		tap_source_close(r);
		return NULL;
	}
	return r;
}

void tap_source_close(struct tap_source *r)
{
	if (!r)
		return;
	flow_table_set_bypass(r->options.net, NULL, NULL);
	tap_close(r->tap);
	capture_filter_close(r->filter);
	free(r);
}

int tap_source_fd(const struct tap_source *r)
{
	return r ? tap_fd(r->tap) : -1;
}

void tap_source_poll(struct tap_source *r, int64_t until)
{
	if (r)
		tap_poll(r->tap, until);
}

void tap_source_count(struct tap_source *r)
{
	if (r)
		tap_count(r->tap);
}
