#include "engine/pipeline.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "detect/dedup.h"
#include "detect/detector.h"
#include "detect/rules.h"
#include "detect/throttle.h"
#include "engine/batch.h"
#include "engine/health.h"
#include "engine/stats.h"
#include "enrich/enricher.h"
#include "output/sink/output.h"
#include "source/logs/reader.h"

#define ADVANCE_STEP (100 * MILLISECOND)

enum {
	EVENTS,
	CONNECTIONS,
	ATTRIBUTED,
	RAISED,
	REPORTED,
	ALERTS,
	HIDDEN
};

static const struct counter_def counter_defs[] = {
	[EVENTS] = { "events", COUNTER_TOTAL, "events made" },
	[CONNECTIONS] = { "connections", COUNTER_TOTAL, "connection events" },
	[ATTRIBUTED] = { "connections_attributed", COUNTER_TOTAL,
	                 "connection events whose process is known" },
	[RAISED] = { "alerts_raised", COUNTER_TOTAL, "alerts that the rules raised" },
	[REPORTED] = { "alerts_reported", COUNTER_TOTAL,
	               "alerts handed to the outputs, counting each folded repeat" },
	[ALERTS] = { "alerts", COUNTER_TOTAL, "alerts handed to the outputs" },
	[HIDDEN] = { "alerts_hidden", COUNTER_TOTAL, "alerts below --min-level" },
};

/* What a reload replaces. */
struct detection {
	struct rulebase *rules;
	struct knowledge *knowledge;
	struct detector *detector;
};

struct pipeline {
	const struct config *config;
	struct counters *all_counters;
	struct counter *counters;
	bool live, several_inputs;
	struct detection detection;
	struct enricher *enricher;
	struct throttle *throttle;
	struct output *output;
	struct alert_sink watcher;
	void (*use_rules)(void *context, const struct rulebase *rules);
	void *rules_user;
	struct health health;
	struct dedup twins;
	int stats_fd;
	struct batch *batch;            /* if set, it holds what the enricher hands on */
	int64_t advanced_to, judged_to; /* the time of the enricher, and of the stages after it */
	bool fail_on_reached;
};

static void deliver_alert(void *context, const struct alert *alert)
{
	struct pipeline *p = context;

	counter_add(&p->counters[ALERTS], 1);
	counter_add(&p->counters[REPORTED], alert->count);
	output_alert(p->output, alert);
}

static void pass_to_throttle(void *context, const struct alert *alert)
{
	throttle_alert(((struct pipeline *)context)->throttle, alert);
}

/* Counts the alert. False if it is hidden. */
static bool admit(struct pipeline *p, const struct alert *alert)
{
	counter_add(&p->counters[RAISED], 1);
	if (p->watcher.emit)
		p->watcher.emit(p->watcher.context, alert);
	p->fail_on_reached |= alert->rule->level >= p->config->fail_on;
	bool hidden = alert->rule->level < p->config->min_level;
	counter_add(&p->counters[HIDDEN], hidden);
	return !hidden;
}

static void take_unthrottled(void *context, const struct alert *alert)
{
	if (admit(context, alert))
		deliver_alert(context, alert);
}

static void take_alert(void *context, const struct alert *alert)
{
	struct pipeline *p = context;

	if (!admit(p, alert))
		return;
	if (p->several_inputs)
		dedup_alert(&p->twins, alert);
	else
		throttle_alert(p->throttle, alert);
}

/* A request comes again with its response. */
static bool is_repeat(const struct event *e)
{
	return e->action == ACTION_HTTP && e->stage > STAGE_REQUEST;
}

static void judge_event(void *context, struct event *e, bool may_match)
{
	struct pipeline *p = context;

	if (p->config->events && !is_repeat(e))
		output_event(p->output, e);
	if (may_match)
		detector_event(p->detection.detector, e);
}

static void take_event(void *context, struct event *e)
{
	struct pipeline *p = context;

	if (e->action == ACTION_CONNECTION) {
		counter_add(&p->counters[CONNECTIONS], 1);
		counter_add(&p->counters[ATTRIBUTED], event_has(e, FIELD_PROCESS_PID));
	}
	if (!is_repeat(e))
		counter_add(&p->counters[EVENTS], 1);
	if (p->batch)
		batch_add_event(p->batch, e);
	else
		judge_event(p, e, true);
}

static void close_detection(struct detection *d)
{
	detector_close(d->detector);
	knowledge_close(d->knowledge);
	rulebase_close(d->rules);
}

static int require_rules(const struct rulebase *rules, struct error *error)
{
	if (sigma_ruleset_counts(rules->sigma)->detections)
		return 0;
	return error_set(
		error, -ENOENT, "no rule is left to run; %s",
		rules->refused ? "mend those refused above"
			       : "name Sigma rules with -r, or leave it out for the shipped ones");
}

static int open_detector(struct pipeline *p, struct detection *d, const struct config *config,
                         struct error *error)
{
	int err = detector_open(&d->detector, d->rules, &config->routing, p->all_counters,
	                        (struct alert_sink){ take_alert, p });

	return err ? error_set(error, err, "cannot start matching: %s", strerror(-err)) : 0;
}

static int open_stages(struct pipeline *p, struct error *error)
{
	const struct config *c = p->config;
	struct detection *d = &p->detection;
	int err;

	p->counters = counters_register(p->all_counters, counter_defs, COUNT_OF(counter_defs));
	if (!p->counters || !log_reader_register(p->all_counters) ||
	    dedup_init(&p->twins, p->all_counters, (struct alert_sink){ pass_to_throttle, p }) ||
	    throttle_open(&p->throttle, c->throttle, p->all_counters,
	                  (struct alert_sink){ deliver_alert, p }))
		return error_no_memory(error);
	if ((err = rules_load(&d->rules, c, error)) || (err = require_rules(d->rules, error)) ||
	    (err = rules_load_knowledge(&d->knowledge, d->rules, c, error)) ||
	    (err = open_detector(p, d, c, error)))
		return err;
	if (enricher_open(&p->enricher, d->knowledge, p->all_counters,
	                  (struct event_sink){ take_event, p }))
		return error_no_memory(error);
	enricher_set_proving(p->enricher, p->config->events || p->detection.rules->reads_leaks);
	return c->stats && (p->stats_fd = stats_open(c->stats, error)) < 0 ? p->stats_fd : 0;
}

enum exit_status pipeline_open(struct pipeline **out, const struct pipeline_options *options)
{
	const struct config *c = options->config;
	const struct output_options output = { .destinations = c->outputs.items,
		                               .destination_count = c->outputs.count,
		                               .format = c->format,
		                               .no_redact = c->no_redact,
		                               .key_file = options->key_file,
		                               .live = options->live,
		                               .state_dir = options->live ? c->state_dir : NULL,
		                               .spool_bytes = c->spool_size,
		                               .rotate_bytes = c->rotate_size,
		                               .rotate_count = c->rotate_count,
		                               .start_later = options->live,
		                               .counters = options->counters };
	struct pipeline *p = malloc(sizeof(*p));
	struct error error;

	if (!p) {
		log_error("out of memory");
		return EXIT_FAILED;
	}
	*p = (struct pipeline){ .config = c,
		                .all_counters = options->counters,
		                .live = options->live,
		                .stats_fd = -1 };
	int bad_rules = open_stages(p, &error);
	int bad_output = bad_rules ? 0 : output_open(&p->output, &output, &error);
	if (bad_rules || bad_output) {
		log_error("%s", error.text);
		pipeline_close(p);
		return bad_output == -EINVAL || bad_rules == KNOWLEDGE_BAD_DEFINE ? EXIT_USAGE
		                                                                  : EXIT_FAILED;
	}
	*out = p;
	return EXIT_DONE;
}

void pipeline_close(struct pipeline *p)
{
	if (!p)
		return;
	output_close(p->output);
	health_free(&p->health);
	dedup_free(&p->twins);
	throttle_close(p->throttle);
	enricher_close(p->enricher);
	if (p->use_rules)
		p->use_rules(p->rules_user, NULL);
	close_detection(&p->detection);
	if (p->stats_fd >= 0)
		close(p->stats_fd);
	free(p);
}

const struct dedup *pipeline_twins(const struct pipeline *p)
{
	return &p->twins;
}

void pipeline_expect_twins(struct pipeline *p)
{
	p->several_inputs = true;
}

struct alert_sink pipeline_unthrottled_sink(struct pipeline *p)
{
	return (struct alert_sink){ take_unthrottled, p };
}

void pipeline_lend_rules(struct pipeline *p,
                         void (*use)(void *context, const struct rulebase *rules), void *context)
{
	p->use_rules = use;
	p->rules_user = context;
	use(context, p->detection.rules);
}

struct event_sink pipeline_sink(struct pipeline *p)
{
	return enricher_sink(p->enricher);
}

struct event_sink pipeline_recall_sink(struct pipeline *p)
{
	return enricher_recall_sink(p->enricher);
}

bool pipeline_identify(struct pipeline *p, struct event *e)
{
	return enricher_identify(p->enricher, e);
}

const struct knowledge *pipeline_knowledge(const struct pipeline *p)
{
	return p->detection.knowledge;
}

struct output *pipeline_output(struct pipeline *p)
{
	return p->output;
}

struct correlation *pipeline_correlation(struct pipeline *p)
{
	return detector_correlation(p->detection.detector);
}

const struct throttle *pipeline_throttle(const struct pipeline *p)
{
	return p->throttle;
}

bool pipeline_holds_events(const struct pipeline *p)
{
	return enricher_holds_events(p->enricher);
}

bool pipeline_wants(const struct pipeline *p, enum event_action action, enum event_stage stage)
{
	return (p->config->events && stage != STAGE_RESPONSE) ||
	       detector_wants(p->detection.detector, action, stage);
}

/* A daemon's reader must learn that it is blind. A replay says so once, at its end. */
static void check_health(struct pipeline *p, bool ending)
{
	struct event *e = health_check(&p->health, p->all_counters, p->advanced_to, ending);

	if (!e)
		return;
	if (p->live || p->config->events)
		output_event(p->output, e);
	detector_event(p->detection.detector, e);
}

static void judge_time(void *context, int64_t now)
{
	struct pipeline *p = context;

	/* One record with a wrong date must not end every window, so a step waits for the next. */
	detector_advance(p->detection.detector, now < p->judged_to ? now : p->judged_to);
	p->judged_to = now;
	dedup_advance(&p->twins, now);
	throttle_advance(p->throttle, now);
}

/* No rule sees a heartbeat, so it never becomes an alert. */
static void beat(struct pipeline *p)
{
	struct event *e = health_heartbeat(&p->health, p->all_counters, p->config->heartbeat);

	if (e)
		output_event(p->output, e);
}

void pipeline_advance(struct pipeline *p, int64_t now)
{
	if (p->live && p->config->heartbeat)
		beat(p);
	if (llabs(now - p->advanced_to) < ADVANCE_STEP)
		return;
	p->advanced_to = now;
	enricher_advance(p->enricher, now);
	if (p->batch)
		batch_add_time(p->batch, now);
	else
		judge_time(p, now);
	if (p->live)
		check_health(p, false);
}

int pipeline_open_screen(const struct pipeline *p, struct prefilter **out)
{
	return prefilter_open(out, p->detection.rules, &p->config->routing);
}

void pipeline_defer(struct pipeline *p, struct batch *batch)
{
	p->batch = batch;
}

void pipeline_resume(struct pipeline *p, struct batch *batch)
{
	batch_empty(batch, p->config->events, (struct batch_sink){ judge_event, judge_time, p });
	detector_count_missed(p->detection.detector, batch->unrouted, batch->lost);
	batch->unrouted = batch->lost = 0;
}

void pipeline_clock_stepped(struct pipeline *p, int64_t step)
{
	detector_clock_stepped(p->detection.detector, step);
}

void pipeline_watch_alerts(struct pipeline *p, struct alert_sink sink)
{
	p->watcher = sink;
}

int pipeline_replace(struct pipeline *p, const struct config *config, struct rulebase *rules,
                     struct knowledge *knowledge, struct error *error)
{
	struct detection fresh = { .rules = rules, .knowledge = knowledge };
	int err;

	/* A slip in one file must not take its rule off a running host. */
	if (rulebase_refuses_anew(rules, p->detection.rules))
		return error_set(error, -EINVAL, "a rule is refused that was not before");
	if ((err = require_rules(rules, error)) || (err = open_detector(p, &fresh, config, error)))
		return err;
	enricher_finish(p->enricher);
	dedup_flush(&p->twins);
	throttle_restart(p->throttle, config->throttle);
	enricher_set_knowledge(p->enricher, fresh.knowledge);
	detector_inherit(fresh.detector, p->detection.detector);
	if (p->use_rules)
		p->use_rules(p->rules_user, rules);
	close_detection(&p->detection);
	p->detection = fresh;
	p->config = config;
	enricher_set_proving(p->enricher, p->config->events || p->detection.rules->reads_leaks);
	return 0;
}

enum exit_status pipeline_finish(struct pipeline *p)
{
	struct error error;

	enricher_finish(p->enricher);
	check_health(p, true);
	detector_finish(p->detection.detector);
	dedup_flush(&p->twins);
	throttle_flush(p->throttle);
	enum exit_status status = p->fail_on_reached ? EXIT_FAIL_ON : EXIT_DONE;
	int undelivered = output_finish(p->output, &error);
	output_summary(p->output);
	if (undelivered) {
		log_error("%s", error.text);
		/* A daemon that is told to stop has not failed. */
		status = p->live ? status : EXIT_FAILED;
	}
	if (p->stats_fd >= 0 &&
	    stats_write(p->stats_fd, p->config->stats, p->all_counters, &error)) {
		log_error("%s", error.text);
		status = EXIT_FAILED;
	}
	return status;
}
