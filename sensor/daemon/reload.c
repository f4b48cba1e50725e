#include "daemon/reload.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "config/config_file.h"
#include "config/options.h"
#include "daemon/privilege_agents.h"
#include "detect/rulefile.h"
#include "detect/rules.h"
#include "privsep/privsep.h"
#include "privsep/privsep_files.h"

#define NEEDS_RESTART "changed, but not in effect until a restart: "

enum {
	DONE,
	FAILED,
	LAST_FAILED,
	AWAITING_RESTART
};

static const struct counter_def counter_defs[] = {
	[DONE] = { "reloads", COUNTER_TOTAL, "reloads that took effect" },
	[FAILED] = { "reload_failures", COUNTER_TOTAL, "reloads that left the old set running" },
	[LAST_FAILED] = { "reload_failing", COUNTER_GAUGE, "1 if the latest reload failed" },
	[AWAITING_RESTART] = { "keys_awaiting_restart", COUNTER_GAUGE,
	                       "changed configuration keys that need a restart" },
};

struct reload {
	const struct config *first;
	struct pipeline *pipeline;
	struct notify *notify;
	struct counter *counters;
	struct config *current; /* NULL until a reload has succeeded */
	bool running, threaded, again;
	pthread_t thread;

	/* The thread's, until it sets `loaded`. */
	struct config *fresh;
	struct rulebase *rules;
	struct knowledge *knowledge;
	int err;
	struct error error;
	atomic_bool loaded;
};

int reload_open(struct reload **out, const struct config *config, struct pipeline *pipeline,
                struct counters *counters, struct notify *notify, struct error *error)
{
	struct counter *own = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	struct reload *r = own ? calloc(1, sizeof(*r)) : NULL;

	if (!r)
		return error_no_memory(error);
	r->first = config;
	r->pipeline = pipeline;
	r->notify = notify;
	r->counters = own;
	*out = r;
	return 0;
}

static void free_config(struct config *s)
{
	if (s)
		config_free(s);
	free(s);
}

static bool is_among(struct ytree_texts paths, const char *path)
{
	for (size_t i = 0; i < paths.count; i++)
		if (strcmp(paths.items[i], path) == 0)
			return true;
	return false;
}

static int try_file(void *context, const char *path, struct error *error)
{
	int fd = privsep_open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	(void)context;
	if (fd >= 0)
		close(fd);
	return fd < 0 && errno == EACCES ? error_set(error, -EACCES, "%s: %m", path) : 0;
}

/* Root can read what the daemon cannot, so a bare "Permission denied" would puzzle. */
static int check_new_paths(const struct rules_settings *first, struct ytree_texts paths,
                           struct error *error)
{
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = paths.items[i];
		struct error cause;

		if (is_among(first->paths, path) || is_among(first->added, path) ||
		    file_walk(path, rulefile_wanted, try_file, NULL, &cause) != -EACCES)
			continue;
		return error_set(
			error, -EACCES,
			"%s; a path that a reload adds is read as user %u, so let that user "
			"read it%s",
			cause.text, geteuid(), privsep_connected() ? ", or restart" : "");
	}
	return 0;
}

static int load(struct reload *r, struct error *error)
{
	if (!(r->fresh = calloc(1, sizeof(*r->fresh))))
		return error_no_memory(error);

	const struct rules_settings *first = &r->first->detection.rules;
	const struct rules_settings *fresh = &r->fresh->detection.rules;
	int err = config_load_again(r->fresh, r->first, error);
	if (err || (err = check_new_paths(first, fresh->paths, error)) ||
	    (err = check_new_paths(first, fresh->added, error)) ||
	    (err = rules_load(&r->rules, fresh, error)))
		return err;
	return rules_load_knowledge(&r->knowledge, r->rules, fresh, error);
}

static void *run_loader(void *context)
{
	struct reload *r = context;

	r->err = load(r, &r->error);
	atomic_store(&r->loaded, true);
	return NULL;
}

void reload_request(struct reload *r)
{
	r->again = r->running;
	if (r->running)
		return;
	notify_reloading(r->notify);
	r->running = true;
	atomic_store(&r->loaded, false);
	r->threaded = thread_start(&r->thread, run_loader, r) == 0;
	if (!r->threaded) /* as at a limit on tasks: a pause is better than no reload */
		run_loader(r);
}

/* Every other setting keeps its value until a restart. */
static bool is_reloadable(const struct option_def *o)
{
	return o->offset != offsetof(struct config, detection.enforce.mode) &&
	       o->offset - offsetof(struct config, detection) < sizeof(struct detection_settings);
}

/* NOLINTNEXTLINE(misc-no-recursion): the YAML reader caps the depth */
static bool same_tree(const struct ytree *a, const struct ytree *b)
{
	if (!a || !b || a->kind != b->kind)
		return a == b;
	if (a->kind == YTREE_SCALAR)
		return strcmp(a->text, b->text) == 0;
	if (a->count != b->count)
		return false;
	for (const struct ytree *x = a->first, *y = b->first; x; x = x->next, y = y->next)
		if (!same_tree(x, a->kind == YTREE_MAP ? ytree_get(b, x->key) : y))
			return false;
	return true;
}

/* By name only, since a value may hold a password. */
static void name_keys_awaiting_restart(struct reload *r, const struct config *read,
                                       struct buffer *status)
{
	struct buffer keys = { 0 };
	const struct option_def *o;
	size_t count = 0;

	for (size_t row = 0; read->tree && (o = option_at(row)); row++) {
		if (!o->key || !(o->commands & FOR_RUN) || r->first->given[row] || is_reloadable(o))
			continue;
		if (!same_tree(ytree_get(r->first->tree, o->key), ytree_get(read->tree, o->key)))
			buffer_printf(&keys, "%s%s", count++ ? ", " : "", o->key);
	}
	counter_set(&r->counters[AWAITING_RESTART], count);
	if (count) {
		log_warning("%s: " NEEDS_RESTART "%s", read->file, buffer_text(&keys));
		buffer_printf(status, "; " NEEDS_RESTART "%s", buffer_text(&keys));
	}
	buffer_free(&keys);
}

static void join(struct reload *r)
{
	if (r->running && r->threaded)
		pthread_join(r->thread, NULL);
	r->running = false;
}

static void discard(struct reload *r)
{
	knowledge_close(r->knowledge);
	rulebase_close(r->rules);
	free_config(r->fresh);
	r->knowledge = NULL;
	r->rules = NULL;
	r->fresh = NULL;
}

static int apply(struct reload *r)
{
	struct config *old = r->current;
	int err = pipeline_replace(r->pipeline, &r->fresh->detection, r->rules, r->knowledge,
	                           &r->error);

	if (err)
		return err;
	r->current = r->fresh;
	r->fresh = old;
	r->rules = NULL;
	r->knowledge = NULL;
	return 0;
}

void reload_turn(struct reload *r, void (*changed)(void *context), void *context)
{
	if (!r->running || !atomic_load(&r->loaded))
		return;
	join(r);
	size_t rules = r->err ? 0 : sigma_ruleset_counts(r->rules->sigma)->loaded;
	bool failed = r->err || apply(r);
	struct buffer status = { 0 };

	counter_add(&r->counters[failed ? FAILED : DONE], 1);
	counter_set(&r->counters[LAST_FAILED], failed);
	if (failed) {
		error_format(&r->error, "the reload failed, and the old rules stay: %s",
		             r->error.text);
		log_error("%s", r->error.text);
	} else {
		if (!r->first->sensor.no_capture && privilege_agents_reload(&r->error))
			log_error("%s", r->error.text);
		changed(context);
		buffer_add_text(&status, "watching");
		name_keys_awaiting_restart(r, r->current, &status);
		log_info("reloaded %zu rules", rules);
	}
	notify_ready(r->notify, failed ? r->error.text : buffer_text(&status));
	buffer_free(&status);
	discard(r);
	malloc_trim(0); /* two sets were held at once */
	if (r->again)
		reload_request(r);
}

void reload_close(struct reload *r)
{
	if (!r)
		return;
	join(r);
	discard(r);
	free_config(r->current);
	free(r);
}
