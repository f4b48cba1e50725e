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
	struct workers *all;
	struct worker *next;
	pthread_t thread;
	struct prefilter *prefilter;
	struct batch batch;
	struct log_block *block; /* to parse: it was cut in this worker's last turn to read */
	struct log_block *spent; /* the blocks that its batch read to their end */
	struct input_progress progress;
};

struct workers {
	struct inputs *inputs;
	struct pipeline *pipeline;
	/* Only the worker whose turn it is to read may touch these two. */
	struct log_blocks blocks;
	bool ended;
	atomic_bool stopped;
};

/* Reads until its batch is full or it has cut a block to parse. False once all is read. */
static bool read_some(struct worker *w)
{
	struct workers *all = w->all;
	int64_t time;

	if (atomic_load(&all->stopped)) {
		inputs_abandon(all->inputs);
		return false;
	}
	while (!w->block && !batch_is_full(&w->batch)) {
		enum merge_result result = inputs_step(all->inputs, &time);

		if (result == MERGE_ENDED)
			return false;
		if (result == MERGE_STEPPED && time)
			pipeline_advance(all->pipeline, time);
		w->block = inputs_cut(all->inputs, result == MERGE_WAITS);
		if (result == MERGE_WAITS)
			break;
	}
	return true;
}

/* False if it was this worker's last. */
static bool read_in_turn(struct worker *w)
{
	struct workers *all = w->all;

	turn_take(&w->reading);
	if (w->block)
		w->block->ready = true;
	w->block = NULL;
	pipeline_defer(all->pipeline, &w->batch);
	all->ended = all->ended || !read_some(w);
	pipeline_defer(all->pipeline, NULL);
	w->spent = all->blocks.spent;
	all->blocks.spent = NULL;
	w->progress = all->inputs->set.progress;
	bool more = !all->ended;
	turn_give(&w->next->reading);
	return more;
}

static void deliver_in_turn(struct worker *w)
{
	struct output *output = pipeline_output(w->all->pipeline);

	turn_take(&w->delivering);
	pipeline_resume(w->all->pipeline, &w->batch);
	if (output_stopped(output))
		atomic_store(&w->all->stopped, true);
	output_progress(output, w->progress.done, w->progress.size);
	turn_give(&w->next->delivering);
}

static void *work(void *context)
{
	struct worker *w = context;

	for (bool more = true; more;) {
		more = read_in_turn(w);
		batch_prefilter(&w->batch, w->prefilter);
		deliver_in_turn(w);
		/* All earlier batches are delivered too, so no event uses the spent blocks. */
		if (w->block)
			log_block_parse(w->block, w->spent);
		log_block_free_all(w->spent);
	}
	return NULL;
}

/* Returns how many could be started. The first is the calling thread. */
static unsigned start_workers(struct workers *all, struct worker *workers, unsigned jobs)
{
	unsigned count = 0;

	for (struct worker *w = workers; count < jobs; w++, count++) {
		*w = (struct worker){ .all = all, .next = workers };
		if (pipeline_open_prefilter(all->pipeline, &w->prefilter))
			break;
		if (count && pthread_create(&w->thread, NULL, work, w)) {
			prefilter_close(w->prefilter);
			break;
		}
		if (count)
			w[-1].next = w;
	}
	return count;
}

int workers_run(struct inputs *inputs, struct pipeline *pipeline, unsigned jobs)
{
	struct workers all = { .inputs = inputs, .pipeline = pipeline };
	struct worker *workers = aligned_alloc(alignof(struct worker), jobs * sizeof(*workers));
	unsigned count = workers ? start_workers(&all, workers, jobs) : 0;

	if (count) {
		all.blocks = (struct log_blocks){ .depth = count, .left = count * BLOCKS_A_JOB };
		inputs->set.blocks = &all.blocks;
		turn_give(&workers->reading);
		turn_give(&workers->delivering);
		work(workers);
	}
	for (unsigned i = 0; i < count; i++) {
		if (i)
			pthread_join(workers[i].thread, NULL);
		prefilter_close(workers[i].prefilter);
		batch_free(&workers[i].batch);
	}
	inputs->set.blocks = NULL;
	free(workers);
	return !count ? -ENOMEM : atomic_load(&all.stopped) ? -EPIPE : 0;
}
