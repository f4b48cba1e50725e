#include "engine/pipeline.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/timestamp.h"
#include "detect/detector.h"
#include "engine/batch.h"
#include "engine/health.h"
#include "engine/stages.h"
#include "engine/stats.h"
#include "output/sink/output.h"
#include "source/logs/reader.h"

#define ADVANCE_STEP (100 * MILLISECOND)
/* Longer than any stage holds an event back. */
#define HELD_AT_MOST (10 * SECOND)
/* The longer a checkpoint waits for a correlation's window, the more a kill repeats. */
#define WINDOW_WAIT_AT_MOST (3600 * SECOND)

enum {
	EVENTS,
	CONNECTIONS,
	ATTRIBUTED
};

static const struct counter_def counter_defs[] = {
	[EVENTS] = { "events", COUNTER_TOTAL, "events made" },
	[CONNECTIONS] = { "connections", COUNTER_TOTAL, "connection events" },
	[ATTRIBUTED] = { "connections_attributed", COUNTER_TOTAL,
	                 "connection events whose process is known" },
};

/* What a reload replaces. */
struct detection {
	struct rulebase *rules;
	struct knowledge *knowledge;
	struct detector *detector;
};

/* What may still hold the events before a mark, or their alerts, in the order of the pipeline. */
enum mark_place {
	IN_STAGES,
	IN_CORRELATIONS,
	IN_ALERTING,
	IN_OUTPUTS,
};

struct pipeline {
	const struct detection_settings *settings;
	const struct output_settings *output_settings;
	struct counters *all_counters;
	struct counter *counters;
	bool live;
	struct enforce_settings enforce; /* the mode of the start, and the latest of the rest */

	struct stages *stages;
	struct detection detection;
	struct alerting *alerting;
	struct output *output;
	struct buffer key_file;
	struct health health;
	int stats_fd;

	void (*use_rules)(void *context, const struct rulebase *rules);
	void *rules_user;
	struct batch *batch;            /* if set, it holds what the stages hand on */
	int64_t advanced_to, judged_to; /* the time of the stages, and of the rules */
	struct {
		enum mark_place place;
		int64_t taken;
		uint64_t in_outputs;
	} mark;
};

static void deliver_alert(void *context, const struct alert *alert)
{
	output_alert(((struct pipeline *)context)->output, alert);
}

/* A request comes again with its response. */
static bool is_repeat(const struct event *e)
{
	return e->stage == STAGE_BODY || (e->action == ACTION_HTTP && e->stage > STAGE_REQUEST);
}

static void judge_event(void *context, struct event *e, bool may_match)
{
	struct pipeline *p = context;

	if (p->settings->events && !is_repeat(e))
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

static int open_detector(struct pipeline *p, struct detection *d,
                         const struct detection_settings *settings, struct error *error)
{
	if (p->enforce.mode != ENFORCE_OFF && !d->rules->reports_refusals)
		log_warning("no rule has the tag " RULEBASE_REFUSAL_TAG
		            ", so a refusal may raise no "
		            "alert; load your rules with --add-rules, not -r");
	int err = detector_open(&d->detector, d->rules, &settings->rules.routing, p->all_counters,
	                        alerting_sink(p->alerting));

	return err ? error_set(error, err, "cannot start matching: %s", strerror(-err)) : 0;
}

static struct stage_settings stage_settings_of(const struct pipeline *p)
{
	return (struct stage_settings){
		.knowledge = p->detection.knowledge,
		.leaks_unread = !p->settings->events && !p->detection.rules->reads_leaks &&
		                p->enforce.mode == ENFORCE_OFF,
		.enforce = p->enforce.mode == ENFORCE_OFF ? NULL : &p->enforce,
	};
}

static int open_detection(struct pipeline *p, struct error *error)
{
	const struct rules_settings *rules = &p->settings->rules;
	const char *stats = p->output_settings->stats;
	struct detection *d = &p->detection;
	int err;

	p->counters = counters_register(p->all_counters, counter_defs, COUNT_OF(counter_defs));
	if (!p->counters ||
	    alerting_open(&p->alerting, &p->settings->alerting, p->all_counters,
	                  (struct alert_sink){ deliver_alert, p }) ||
	    !log_reader_register(p->all_counters))
		return error_no_memory(error);
	if ((err = rules_load(&d->rules, rules, error)) || (err = require_rules(d->rules, error)) ||
	    (err = rules_load_knowledge(&d->knowledge, d->rules, rules, error)) ||
	    (err = open_detector(p, d, p->settings, error)))
		return err;

	const struct stage_settings settings = stage_settings_of(p);
	if (stages_open(&p->stages, &settings, p->all_counters,
	                (struct event_sink){ take_event, p }))
		return error_no_memory(error);
	return stats && (p->stats_fd = stats_open(stats, error)) < 0 ? p->stats_fd : 0;
}

static int open_output(struct pipeline *p, const char *state_dir, struct error *error)
{
	const struct output_settings *s = p->output_settings;

	if (state_dir)
		buffer_printf(&p->key_file, "%s/redaction.key", state_dir);
	if (p->key_file.failed)
		return error_no_memory(error);

	const struct output_options options = {
		.destinations = s->destinations.items,
		.destination_count = s->destinations.count,
		.format = s->format,
		.no_redact = s->no_redact,
		.key_file = state_dir ? buffer_text(&p->key_file) : NULL,
		.live = p->live,
		.state_dir = state_dir,
		.spool_bytes = s->spool_bytes,
		.rotate_bytes = s->rotate_bytes,
		.rotate_count = s->rotate_count,
		.start_later = p->live,
		.counters = p->all_counters,
	};
	return output_open(&p->output, &options, error);
}

enum exit_status pipeline_open(struct pipeline **out, const struct pipeline_options *options)
{
	struct pipeline *p = malloc(sizeof(*p));
	struct error error;

	if (!p) {
		log_error("out of memory");
		return EXIT_FAILED;
	}
	*p = (struct pipeline){ .settings = options->detection,
		                .output_settings = options->output,
		                .all_counters = options->counters,
		                .live = options->state_dir != NULL,
		                .enforce = options->detection->enforce,
		                .stats_fd = -1 };
	int bad_rules = open_detection(p, &error);
	int bad_output = bad_rules ? 0 : open_output(p, options->state_dir, &error);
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
	buffer_free(&p->key_file);
	alerting_close(p->alerting);
	stages_close(p->stages);
	close_detection(&p->detection);
	if (p->stats_fd >= 0)
		close(p->stats_fd);
	free(p);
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
	return stages_sink(p->stages);
}

void pipeline_hurry(struct pipeline *p)
{
	stages_hurry(p->stages);
}

struct enricher *pipeline_enricher(struct pipeline *p)
{
	return stages_enricher(p->stages);
}

struct causes *pipeline_causes(struct pipeline *p)
{
	return stages_causes(p->stages);
}

struct inventory *pipeline_inventory(struct pipeline *p)
{
	return stages_inventory(p->stages);
}

struct policy *pipeline_policy(struct pipeline *p)
{
	return stages_policy(p->stages);
}

struct quarantine *pipeline_quarantine(struct pipeline *p)
{
	return policy_quarantine(pipeline_policy(p));
}

struct alerting *pipeline_alerting(struct pipeline *p)
{
	return p->alerting;
}

const struct knowledge *pipeline_knowledge(const struct pipeline *p)
{
	return p->detection.knowledge;
}

struct output *pipeline_output(struct pipeline *p)
{
	return p->output;
}

void pipeline_mark(struct pipeline *p, int64_t now)
{
	p->mark.place = IN_STAGES;
	p->mark.taken = now;
}

bool pipeline_passed_mark(struct pipeline *p, int64_t now)
{
	struct correlation *correlation = detector_correlation(p->detection.detector);
	int64_t waited = now - p->mark.taken;

	if (p->mark.place == IN_STAGES &&
	    (!stages_hold_events(p->stages) || waited > HELD_AT_MOST)) {
		correlation_mark(correlation);
		p->mark.place = IN_CORRELATIONS;
	}
	if (p->mark.place == IN_CORRELATIONS &&
	    (correlation_passed_mark(correlation) || waited > WINDOW_WAIT_AT_MOST)) {
		alerting_mark(p->alerting);
		p->mark.place = IN_ALERTING;
	}
	if (p->mark.place == IN_ALERTING && alerting_passed_mark(p->alerting)) {
		p->mark.in_outputs = output_mark(p->output);
		p->mark.place = IN_OUTPUTS;
	}
	return p->mark.place == IN_OUTPUTS && output_is_safe(p->output, p->mark.in_outputs);
}

bool pipeline_wants(const struct pipeline *p, enum event_action action, enum event_stage stage)
{
	/* The policy learns from a response that an agent was given credentials. */
	return (p->settings->events && stage != STAGE_RESPONSE) ||
	       (p->enforce.mode != ENFORCE_OFF && stage == STAGE_RESPONSE) ||
	       detector_wants(p->detection.detector, action, stage);
}

/* A daemon's reader must learn that it is blind. A replay says so once, at its end. */
static void check_health(struct pipeline *p, bool ending)
{
	struct event *e = health_check(&p->health, p->all_counters, p->advanced_to, ending);

	if (!e)
		return;
	if (p->live || p->settings->events)
		output_event(p->output, e);
	detector_event(p->detection.detector, e);
}

static void judge_time(void *context, int64_t now)
{
	struct pipeline *p = context;

	/* One record with a wrong date must not end every window, so a step waits for the next. */
	detector_advance(p->detection.detector, now < p->judged_to ? now : p->judged_to);
	p->judged_to = now;
	alerting_advance(p->alerting, now);
}

/* No rule sees a heartbeat, so it never becomes an alert. */
static void beat(struct pipeline *p)
{
	struct event *e =
		health_heartbeat(&p->health, p->all_counters, p->output_settings->heartbeat);

	if (e)
		output_event(p->output, e);
}

void pipeline_advance(struct pipeline *p, int64_t now)
{
	if (p->live && p->output_settings->heartbeat)
		beat(p);
	if (llabs(now - p->advanced_to) < ADVANCE_STEP)
		return;
	p->advanced_to = now;
	stages_advance(p->stages, now);
	if (p->batch)
		batch_add_time(p->batch, now);
	else
		judge_time(p, now);
	if (p->live)
		check_health(p, false);
}

int pipeline_open_prefilter(const struct pipeline *p, struct prefilter **out)
{
	return prefilter_open(out, p->detection.rules, &p->settings->rules.routing);
}

void pipeline_defer(struct pipeline *p, struct batch *batch)
{
	p->batch = batch;
}

void pipeline_resume(struct pipeline *p, struct batch *batch)
{
	batch_empty(batch, p->settings->events, (struct batch_sink){ judge_event, judge_time, p });
	detector_count_missed(p->detection.detector, batch->unrouted, batch->lost);
	batch->unrouted = batch->lost = 0;
}

void pipeline_clock_stepped(struct pipeline *p, int64_t step)
{
	detector_clock_stepped(p->detection.detector, step);
}

int pipeline_replace(struct pipeline *p, const struct detection_settings *settings,
                     struct rulebase *rules, struct knowledge *knowledge, struct error *error)
{
	struct detection old = p->detection, fresh = { .rules = rules, .knowledge = knowledge };
	int err;

	/* A slip in one file must not take its rule off a running host. */
	if (rulebase_refuses_anew(rules, old.rules))
		return error_set(error, -EINVAL, "a rule is refused that was not before");
	if ((err = require_rules(rules, error)) ||
	    (err = open_detector(p, &fresh, settings, error)))
		return err;
	stages_flush(p->stages);
	alerting_restart(p->alerting, &settings->alerting);
	detector_inherit(fresh.detector, old.detector);
	p->detection = fresh;
	p->settings = settings;
	p->enforce.egress = settings->enforce.egress;

	const struct stage_settings for_stages = stage_settings_of(p);
	stages_configure(p->stages, &for_stages);
	if (p->use_rules)
		p->use_rules(p->rules_user, rules);
	close_detection(&old);
	return 0;
}

enum exit_status pipeline_finish(struct pipeline *p)
{
	struct error error;

	stages_flush(p->stages);
	check_health(p, true);
	detector_finish(p->detection.detector);
	alerting_flush(p->alerting);
	enum exit_status status = alerting_failed(p->alerting) ? EXIT_FAIL_ON : EXIT_DONE;
	int undelivered = output_finish(p->output, &error);
	output_summary(p->output);
	if (undelivered) {
		log_error("%s", error.text);
		/* A daemon that is told to stop has not failed. */
		status = p->live ? status : EXIT_FAILED;
	}
	if (p->stats_fd >= 0 &&
	    stats_write(p->stats_fd, p->output_settings->stats, p->all_counters, &error)) {
		log_error("%s", error.text);
		status = EXIT_FAILED;
	}
	return status;
}
