#include "source/tls/tls_source.h"

#include <stdlib.h>

#include "base/timestamp.h"
#include "flow/plaintext.h"
#include "source/tls/tls_probes.h"

struct tls_reader {
	struct pipeline *pipeline;
	struct tls_probes *tap;
	struct plaintext *plaintext;
	struct event question;
};

static bool is_agent(void *context, struct process *process)
{
	struct tls_reader *r = context;

	event_begin(&r->question, ACTION_PROCESS, 0, (struct origin){ 0 });
	r->question.process = process;
	return pipeline_identify(r->pipeline, &r->question);
}

static void take_piece(void *context, const struct plaintext_piece *piece)
{
	struct tls_reader *r = context;

	plaintext_take(r->plaintext, piece);
	pipeline_advance(r->pipeline, piece->time);
}

int tls_source_open(struct tls_reader **out, const struct config *config, struct proc *proc,
                    struct pipeline *pipeline, struct counters *counters, struct error *error)
{
	if (!config->read_tls)
		return 0;
	struct tls_reader *r = calloc(1, sizeof(*r));
	if (!r)
		return error_no_memory(error);
	r->pipeline = pipeline;

	const struct tls_probes_options options = { .proc = proc,
		                                    .cgroup = config->cgroup,
		                                    .is_agent = is_agent,
		                                    .piece = take_piece,
		                                    .context = r,
		                                    .counters = counters };
	int err = plaintext_open(&r->plaintext, pipeline_sink(pipeline), counters)
	                  ? error_no_memory(error)
	                  : tls_probes_open(&r->tap, &options, error);
	if (err) {
		tls_source_close(r);
		return err;
	}
	*out = r;
	return 0;
}

void tls_source_close(struct tls_reader *r)
{
	if (!r)
		return;
	tls_probes_close(r->tap);
	plaintext_close(r->plaintext);
	event_free(&r->question);
	free(r);
}

int tls_source_fd(const struct tls_reader *r)
{
	return r ? tls_probes_fd(r->tap) : -1;
}

void tls_source_find_agents(struct tls_reader *r)
{
	if (!r)
		return;
	/* A reload may have changed it. */
	plaintext_set_want_responses(r->plaintext,
	                             pipeline_wants(r->pipeline, ACTION_HTTP, STAGE_RESPONSE));
	tls_probes_find_agents(r->tap);
}

void tls_source_poll(struct tls_reader *r, int64_t until)
{
	if (!r)
		return;
	tls_probes_poll(r->tap, until);
	plaintext_advance(r->plaintext, until);
}

void tls_source_finish(struct tls_reader *r)
{
	if (!r)
		return;
	tls_probes_poll(r->tap, timestamp_now());
	plaintext_finish(r->plaintext);
}
