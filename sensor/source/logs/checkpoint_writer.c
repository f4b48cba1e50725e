#include "source/logs/checkpoint_writer.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/thread.h"

struct checkpoint_writer {
	struct checkpoint_file file;
	pthread_t thread;
	bool has_thread;
	struct buffer taken, saved;
	bool failed; /* the last write did */

	pthread_mutex_t lock; /* guards all below */
	pthread_cond_t work;
	struct buffer waiting;
	bool ending;
};

static int save(struct checkpoint_writer *w, struct bytes text, struct error *error)
{
	if (bytes_equal(text, buffer_bytes(&w->saved)))
		return 0;
	int err = checkpoints_write(w->file, text, error);
	buffer_clear(&w->saved);
	if (!err)
		buffer_add(&w->saved, text);
	return err;
}

static void note_result(struct checkpoint_writer *w, int err, const struct error *error)
{
	if (err && !w->failed)
		log_warning("%s; a restart will repeat records", error->text);
	w->failed = err != 0;
}

/* False at the end. */
static bool take(struct checkpoint_writer *w)
{
	struct buffer spare = w->taken;

	buffer_clear(&spare);
	pthread_mutex_lock(&w->lock);
	while (!w->waiting.len && !w->ending)
		pthread_cond_wait(&w->work, &w->lock);
	w->taken = w->waiting;
	w->waiting = spare;
	pthread_mutex_unlock(&w->lock);
	return w->taken.len;
}

static void *run(void *context)
{
	struct checkpoint_writer *w = context;
	struct error error;

	while (take(w))
		note_result(w, save(w, buffer_bytes(&w->taken), &error), &error);
	return NULL;
}

int checkpoint_writer_open(struct checkpoint_writer **out, struct checkpoint_file file,
                           struct bytes first, struct error *error)
{
	struct checkpoint_writer *w = calloc(1, sizeof(*w));

	if (!w)
		return error_no_memory(error);
	w->file = file;
	pthread_mutex_init(&w->lock, NULL);
	pthread_cond_init(&w->work, NULL);
	int err = save(w, first, error);
	if (err == -ENOSPC || err == -EDQUOT) {
		note_result(w, err, error);
		err = 0;
	}
	if (!err && (err = thread_start(&w->thread, run, w)))
		error_format(error, "cannot start a thread: %s", strerror(-err));
	if (err) {
		checkpoint_writer_close(w);
		return err;
	}
	w->has_thread = true;
	*out = w;
	return 0;
}

void checkpoint_writer_put(struct checkpoint_writer *w, struct bytes text)
{
	pthread_mutex_lock(&w->lock);
	buffer_clear(&w->waiting);
	buffer_add(&w->waiting, text);
	pthread_cond_signal(&w->work);
	pthread_mutex_unlock(&w->lock);
}

void checkpoint_writer_close(struct checkpoint_writer *w)
{
	if (!w)
		return;
	if (w->has_thread) {
		pthread_mutex_lock(&w->lock);
		w->ending = true;
		pthread_cond_signal(&w->work);
		pthread_mutex_unlock(&w->lock);
		pthread_join(w->thread, NULL);
	}
	pthread_cond_destroy(&w->work);
	pthread_mutex_destroy(&w->lock);
	buffer_free(&w->taken);
	buffer_free(&w->saved);
	buffer_free(&w->waiting);
	free(w);
}
