/* All that follows a source, the same live and in a replay: event, rules, throttle, output. */
#ifndef STRAYFLOW_ENGINE_PIPELINE_H
#define STRAYFLOW_ENGINE_PIPELINE_H

#include "base/counters.h"
#include "config/config.h"

struct batch;
struct knowledge;
struct pipeline;
struct prefilter;

struct pipeline_options {
	const struct config *config; /* must outlive the pipeline, as must the counters */
	struct counters *counters;
	bool live;
	const char *key_file; /* of redaction's hashes, or NULL */
};

/* Logs why it fails, and then returns the exit status. */
enum exit_status pipeline_open(struct pipeline **out, const struct pipeline_options *options);
void pipeline_close(struct pipeline *p);

struct event_sink pipeline_sink(struct pipeline *p);
/* As enricher_recall_sink(). */
struct event_sink pipeline_recall_sink(struct pipeline *p);
/* As enricher_identify(). */
bool pipeline_identify(struct pipeline *p, struct event *e);
/* Holds until the next reload. */
const struct knowledge *pipeline_knowledge(const struct pipeline *p);
struct output *pipeline_output(struct pipeline *p);
struct correlation *pipeline_correlation(struct pipeline *p); /* valid until a reload */
const struct throttle *pipeline_throttle(const struct pipeline *p);
/* Whether a source should go to the trouble of making such events. */
bool pipeline_wants(const struct pipeline *p, enum event_action action, enum event_stage stage);

/* Whether an event that came in has yet to reach the rules. */
bool pipeline_holds_events(const struct pipeline *p);

/* Tells the input's time, so that windows can end. Cheap. */
void pipeline_advance(struct pipeline *p, int64_t now);
/* The wall clock was set forward by `step`, or back. */
void pipeline_clock_stepped(struct pipeline *p, int64_t step);
/* Shows the sink each alert, before any is hidden or folded. */
void pipeline_watch_alerts(struct pipeline *p, struct alert_sink sink);
/* For alerts that must not wait in the throttle, since their source is told that they are safe. */
struct alert_sink pipeline_unthrottled_sink(struct pipeline *p);
/* Calls `use` now, at each reload before the old rules end, and with NULL before the last do. */
void pipeline_lend_rules(struct pipeline *p,
                         void (*use)(void *context, const struct rulebase *rules), void *context);
/*
 * For a reload. On success the rules and tables are the pipeline's, and it borrows `config` in
 * place of the earlier one. After a failure, nothing has changed.
 */
int pipeline_replace(struct pipeline *p, const struct config *config, struct rulebase *rules,
                     struct knowledge *knowledge, struct error *error);
/* The input has ended: delivers, writes the counters, and shows the summary. Logs failures. */
enum exit_status pipeline_finish(struct pipeline *p);
/* There are several inputs, so one connection may be in two of them (detect/dedup.h). */
void pipeline_expect_twins(struct pipeline *p);
const struct dedup *pipeline_twins(const struct pipeline *p);

/* For threads (engine/workers.h). One may feed the pipeline while another resumes an earlier batch.
 */
int pipeline_open_screen(const struct pipeline *p, struct prefilter **out);
/* Enriched events and the time go no further than the batch; with NULL, they go on again. */
void pipeline_defer(struct pipeline *p, struct batch *batch);
void pipeline_resume(struct pipeline *p, struct batch *batch);

#endif
