#include "engine/workers.h"

#include <pthread.h>
#include <stdlib.h>

#include "engine/batch.h"
#include "engine/turn.h"
#include "output/sink/output.h"
#include "source/logs/block.h"

/* Logs that overlap in time each have blocks under way. A log beyond this is parsed in turn. */
#define BLOCKS_A_JOB 8

struct worker {
	struct turn reading, delivering;
	struct workers *crew;
	struct worker *next;
	pthread_t thread;
	struct prefilter *screen;
	struct batch batch;
	struct log_block *block; /* which it cut in its last turn */
	struct log_block *spent; /* those that its batch used up */
	struct input_progress progress;
};

struct workers {
	struct inputs *inputs;
	struct pipeline *pipeline;
	struct log_blocks blocks; /* of who is reading, as is `ended` */
	bool ended;
	atomic_bool stopped;
};

/* False once all is read. */
static bool read_some(struct worker *w)
{
	struct workers *c = w->crew;
	struct merge *merge = c->inputs->merge;
	int64_t time;

	if (atomic_load(&c->stopped)) {
		flow_table_finish(c->inputs->target.net);
		return false;
	}
	while (!w->block && !batch_is_full(&w->batch)) {
		if (!merge_refill(merge)) {
			w->block = merge_cut(merge, true);
			break;
		}
		if (!inputs_step(c->inputs, &time))
			return false;
		if (time)
			pipeline_advance(c->pipeline, time);
		w->block = merge_cut(merge, false);
	}
	return true;
}

/* False if it was this worker's last. */
static bool read_in_turn(struct worker *w)
{
	struct workers *c = w->crew;

	turn_take(&w->reading);
	if (w->block)
		w->block->ready = true;
	w->block = NULL;
	pipeline_defer(c->pipeline, &w->batch);
	c->ended = c->ended || !read_some(w);
	pipeline_defer(c->pipeline, NULL);
	w->spent = c->blocks.spent;
	c->blocks.spent = NULL;
	w->progress = merge_progress(c->inputs->merge);
	bool more = !c->ended;
	turn_give(&w->next->reading);
	return more;
}

static void deliver_in_turn(struct worker *w)
{
	struct output *output = pipeline_output(w->crew->pipeline);

	turn_take(&w->delivering);
	pipeline_resume(w->crew->pipeline, &w->batch);
	if (output_stopped(output))
		atomic_store(&w->crew->stopped, true);
	output_progress(output, w->progress.done, w->progress.size);
	turn_give(&w->next->delivering);
}

static void *work(void *context)
{
	struct worker *w = context;

	for (bool more = true; more;) {
		more = read_in_turn(w);
		batch_screen(&w->batch, w->screen);
		deliver_in_turn(w);
		/* Earlier batches have been delivered too, so nothing refers to the spent blocks.
		 */
		if (w->block)
			log_block_parse(w->block, w->spent);
		log_block_free_all(w->spent);
	}
	return NULL;
}

/* Returns how many are in the round. The first is the calling thread. */
static unsigned hire(struct workers *c, struct worker *workers, unsigned jobs)
{
	unsigned count = 0;

	for (struct worker *w = workers; count < jobs; w++, count++) {
		*w = (struct worker){ .crew = c, .next = workers };
		if (pipeline_open_screen(c->pipeline, &w->screen))
			break;
		if (count && pthread_create(&w->thread, NULL, work, w)) {
			prefilter_close(w->screen);
			break;
		}
		if (count)
			w[-1].next = w;
	}
	return count;
}

int workers_run(struct inputs *inputs, struct pipeline *pipeline, unsigned jobs)
{
	struct workers c = { .inputs = inputs, .pipeline = pipeline };
	struct worker *workers = aligned_alloc(alignof(struct worker), jobs * sizeof(*workers));
	unsigned count = workers ? hire(&c, workers, jobs) : 0;

	if (count) {
		c.blocks = (struct log_blocks){ .depth = count, .left = count * BLOCKS_A_JOB };
		inputs->target.blocks = &c.blocks;
		turn_give(&workers->reading);
		turn_give(&workers->delivering);
		work(workers);
	}
	for (unsigned i = 0; i < count; i++) {
		if (i)
			pthread_join(workers[i].thread, NULL);
		prefilter_close(workers[i].screen);
		batch_free(&workers[i].batch);
	}
	inputs->target.blocks = NULL;
	free(workers);
	return !count ? -ENOMEM : atomic_load(&c.stopped) ? -EPIPE : 0;
}
