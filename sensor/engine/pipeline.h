/* All that follows a source, the same live and in a replay: stages, rules, alerting, outputs. */
#ifndef STRAYFLOW_ENGINE_PIPELINE_H
#define STRAYFLOW_ENGINE_PIPELINE_H

#include "base/exit_status.h"
#include "detect/alerting.h"
#include "detect/rules.h"
#include "enforce/policy.h"

struct batch;
struct enricher;
struct pipeline;
struct prefilter;

/* What a reload may change. */
struct detection_settings {
	struct rules_settings rules;
	struct alerting_settings alerting;
	struct enforce_settings enforce;
	bool events; /* write every event, not only alerts */
};

/* Where results go. NULL and 0 stand for the default; struct output_options has the meanings. */
struct output_settings {
	struct ytree_texts destinations;
	const char *format;
	bool no_redact;
	uint64_t spool_bytes, rotate_bytes;
	unsigned rotate_count;
	const char *stats; /* the file for the counters at the end */
	int64_t heartbeat; /* its interval */
};

/* All of it must outlive the pipeline. */
struct pipeline_options {
	const struct detection_settings *detection;
	const struct output_settings *output;
	struct counters *counters;
	const char *state_dir; /* of a daemon; NULL in a replay */
};

/* Logs why it fails, and then returns the exit status. */
enum exit_status pipeline_open(struct pipeline **out, const struct pipeline_options *options);
/* Close the sources first. Accepts NULL. */
void pipeline_close(struct pipeline *p);

struct event_sink pipeline_sink(struct pipeline *p);
/* Whether a source should go to the trouble of making such events. */
bool pipeline_wants(const struct pipeline *p, enum event_action action, enum event_stage stage);
/* Tells the input's time, so that windows can end. Cheap. */
void pipeline_advance(struct pipeline *p, int64_t now);
/* A send waits for its verdict: the stages hand on what they have found so far. */
void pipeline_hurry(struct pipeline *p);
/* The wall clock was set forward by `step`, or back. */
void pipeline_clock_stepped(struct pipeline *p, int64_t step);
/* The input has ended: delivers, writes the counters, and shows the summary. Logs failures. */
enum exit_status pipeline_finish(struct pipeline *p);

struct enricher *pipeline_enricher(struct pipeline *p);
struct causes *pipeline_causes(struct pipeline *p);
struct inventory *pipeline_inventory(struct pipeline *p);
struct policy *pipeline_policy(struct pipeline *p);
struct quarantine *pipeline_quarantine(struct pipeline *p);
struct alerting *pipeline_alerting(struct pipeline *p);
struct output *pipeline_output(struct pipeline *p);
/* Holds until the next reload. */
const struct knowledge *pipeline_knowledge(const struct pipeline *p);

/*
 * A followed log may be checkpointed only behind its alerts. Take a mark, and later ask whether
 * all that the events before it gave is delivered or spooled. `now` is on the monotonic clock.
 */
void pipeline_mark(struct pipeline *p, int64_t now);
bool pipeline_passed_mark(struct pipeline *p, int64_t now);

/*
 * For a reload. On success the rules and tables are the pipeline's, and it borrows `settings` in
 * place of the earlier ones. After a failure, nothing has changed.
 */
int pipeline_replace(struct pipeline *p, const struct detection_settings *settings,
                     struct rulebase *rules, struct knowledge *knowledge, struct error *error);
/* Calls `use` now, and at each reload before the old rules end. */
void pipeline_lend_rules(struct pipeline *p,
                         void (*use)(void *context, const struct rulebase *rules), void *context);

/* For engine/workers.h. One thread may feed the pipeline while another resumes an earlier batch. */
int pipeline_open_prefilter(const struct pipeline *p, struct prefilter **out);
/* Events and the time go only as far as the batch; with NULL, they go on to the rules again. */
void pipeline_defer(struct pipeline *p, struct batch *batch);
void pipeline_resume(struct pipeline *p, struct batch *batch);

#endif
