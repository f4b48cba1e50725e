#include "source/process/agent_reads.h"

#include <errno.h>

#include "source/process/agent_requests.h"

#define FILES_MAX 4096
#define GIVEN_MAX 32768
#define EARLY_MAX 4096
#define EARLY_FOR_ONE 32
#define UNENDED_MAX 64
#define VARIABLE_MAX (128 << 10) /* the kernel's own limit */
#define LINE_KEPT 256

enum {
	FILES_READ,
	FILES_MISSED,
	FILES_CUT,
	VARIABLES,
	EVICTED
};

static const struct counter_def counter_defs[] = {
	[FILES_READ] = { "secret_files", COUNTER_TOTAL, "credential files that agents opened" },
	[FILES_MISSED] = { "secret_files_missed", COUNTER_TOTAL,
	                   "credential files that were gone or changed when the sensor looked" },
	[FILES_CUT] = { "secret_files_cut", COUNTER_LOSS,
	                "credential files that were too long to be tracked whole" },
	[VARIABLES] = { "agent_variables", COUNTER_TOTAL, "variables in agents' environments" },
	[EVICTED] = { "agent_reads_evicted", COUNTER_TOTAL,
	              "files, names and variables forgotten because their table was full" },
};

struct known_file {
	uint64_t changed;
	bool given; /* whole, so the kernel's copies of reads are not needed */
	size_t line_size, path_size;
	uint8_t line[LINE_KEPT]; /* the unfinished line that the last copy ended with */
	uint8_t path[];
};

struct early_key {
	struct process_key process;
	uint64_t index;
};

struct early_file {
	struct agent_record record;
	bool taken;
	size_t listed_size, real_size;
	uint8_t paths[];
};

struct unended {
	uint64_t end; /* in the environment */
	size_t size;
	uint8_t text[];
};

int agent_reads_init(struct agent_reads *t, struct event_sink events, struct counters *counters)
{
	t->events = events;
	t->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	if (!t->counters)
		return -ENOMEM;
	struct counter *evicted = &t->counters[EVICTED];
	return secret_files_init(&t->table, evicted) || lru_init(&t->files, FILES_MAX, evicted) ||
	                       lru_init(&t->given, GIVEN_MAX, evicted) ||
	                       lru_init(&t->early, EARLY_MAX, evicted) ||
	                       lru_init(&t->unended, UNENDED_MAX, evicted)
	               ? -ENOMEM
	               : 0;
}

void agent_reads_free(struct agent_reads *t)
{
	secret_files_free(&t->table);
	lru_free(&t->files);
	lru_free(&t->given);
	lru_free(&t->early);
	lru_free(&t->unended);
	buffer_free(&t->content);
	event_free(&t->event);
}

static void emit(struct agent_reads *t, const struct agent_act *act, struct bytes scheme,
                 struct bytes name, struct bytes payload)
{
	struct event *e = &t->event;

	event_begin(e, ACTION_READ, act->time, (struct origin){ 0 });
	event_set_process(e, act->process, ATTRIBUTION_EBPF);
	event_set_text(e, FIELD_READ_FROM,
	               arena_join(&e->arena, (struct bytes[]){ scheme, name }, 2));
	e->payload = payload;
	t->events.emit(t->events.context, e);
}

static void emit_loss(struct agent_reads *t, const struct agent_act *act)
{
	event_begin(&t->event, ACTION_READ, act->time, (struct origin){ 0 });
	event_set_process(&t->event, act->process, ATTRIBUTION_EBPF);
	t->events.emit(t->events.context, &t->event);
}

/* True the first time that the agent has this text. */
static bool is_news(struct agent_reads *t, const struct agent_act *act, struct bytes text)
{
	const uint64_t parts[] = { act->record->agent.start, act->record->agent.pid,
		                   table_hash(&t->given.table, text) };
	struct bytes key = bytes_make(parts, sizeof(parts));

	if (lru_get(&t->given, key))
		return false;
	lru_put(&t->given, key, 1);
	return true;
}

/* `listed` is the path that the table has, and `real` the one that the file had when opened. */
static void give_file(struct agent_reads *t, const struct agent_act *act,
                      const struct agent_record *open, struct bytes listed, struct bytes real)
{
	const struct open_key id = { act->record->agent, open->device, open->inode };
	struct known_file *f = lru_get(&t->files, bytes_make(&id, sizeof(id)));

	if (f && f->given && f->changed == open->changed)
		return;
	const struct opened_file file = { { open->process, open->device, open->inode },
		                          act->process->facts.pid,
		                          open->fd,
		                          act->agent_pid,
		                          real };
	bool wanted = open->total && !open->is_synthetic;
	bool given = wanted && !agent_request_file(&file, &t->content);

	counter_add(&t->counters[FILES_READ], 1);
	counter_add(&t->counters[FILES_MISSED], wanted && !given);
	counter_add(&t->counters[FILES_CUT], open->total > SECRET_FILE_MAX);
	f = lru_put(&t->files, bytes_make(&id, sizeof(id)), sizeof(*f) + listed.len);
	if (f) {
		f->changed = open->changed;
		f->given = given;
		f->path_size = listed.len;
		memcpy(f->path, listed.p, listed.len);
	}
	if (open->total > SECRET_FILE_MAX)
		emit_loss(t, act);
	if (given)
		emit(t, act, BYTES("file:"), listed, buffer_bytes(&t->content));
}

static struct early_file *early_at(struct agent_reads *t, const struct early_key *key)
{
	return lru_get(&t->early, bytes_make(key, sizeof(*key)));
}

/* Nothing is read for a process that is no agent. Its files wait here in case it becomes one. */
static void keep_early(struct agent_reads *t, const struct agent_record *r, struct bytes listed,
                       struct bytes real)
{
	struct early_key key = { r->process, 0 };

	while (key.index < EARLY_FOR_ONE && early_at(t, &key))
		key.index++;
	if (key.index == EARLY_FOR_ONE) {
		counter_add(&t->counters[EVICTED], 1);
		return;
	}
	struct early_file *f = lru_put(&t->early, bytes_make(&key, sizeof(key)),
	                               sizeof(*f) + listed.len + real.len);
	if (!f)
		return;
	*f = (struct early_file){ *r, false, listed.len, real.len };
	memcpy(f->paths, listed.p, listed.len);
	memcpy(f->paths + listed.len, real.p, real.len);
}

static void give_early(struct agent_reads *t, const struct agent_act *act)
{
	struct early_key key = { act->record->process, 0 };

	for (struct early_file *f; (f = early_at(t, &key)) && !f->taken; key.index++) {
		f->taken = true;
		give_file(t, act, &f->record, bytes_make(f->paths, f->listed_size),
		          bytes_make(f->paths + f->listed_size, f->real_size));
	}
}

static void on_open(struct agent_reads *t, const struct agent_act *act)
{
	struct bytes names = act->rest, real = act->paths[0];
	struct bytes asked =
		secret_files_absolute(act->arena, act->paths[1], bytes_split(&names, 0));
	struct bytes listed = secret_files_match(&t->table, act->arena, real);

	if (!listed.len && !bytes_equal(asked, real))
		listed = secret_files_match(&t->table, act->arena, asked);
	if (!listed.len || !real.len)
		return;
	if (act->record->agent.pid)
		give_file(t, act, act->record, listed, real);
	else if (!act->record->is_synthetic)
		keep_early(t, act->record, listed, real);
}

static void on_rename(struct agent_reads *t, const struct agent_act *act)
{
	struct bytes names = act->rest;
	struct bytes from =
		secret_files_absolute(act->arena, act->paths[0], bytes_split(&names, 0));
	struct bytes to = secret_files_absolute(act->arena, act->paths[1], bytes_split(&names, 0));

	secret_files_note_alias(&t->table, act->arena, from, to);
}

/* What the agent read of a credential file that the privileged process could not give. */
static void on_file_data(struct agent_reads *t, const struct agent_act *act)
{
	const struct open_key id = { act->record->agent, act->record->device, act->record->inode };
	struct known_file *f = lru_get(&t->files, bytes_make(&id, sizeof(id)));

	if (!f || (f->given && f->changed == act->record->changed))
		return;
	buffer_clear(&t->content);
	buffer_add(&t->content, bytes_make(f->line, f->line_size));
	buffer_add(&t->content, act->rest);
	/* /proc/PID/environ ends each variable with a NUL. */
	for (size_t i = 0; i < t->content.len; i++)
		if (!t->content.p[i])
			t->content.p[i] = '\n';
	struct bytes text = buffer_bytes(&t->content);
	for (f->line_size = 0; f->line_size < LINE_KEPT && f->line_size < text.len &&
	                       text.p[text.len - f->line_size - 1] != '\n';)
		f->line_size++;
	if (f->line_size)
		memcpy(f->line, text.p + text.len - f->line_size, f->line_size);
	if (is_news(t, act, text))
		emit(t, act, BYTES("file:"), bytes_make(f->path, f->path_size), text);
}

static void give_variable(struct agent_reads *t, const struct agent_act *act, struct bytes variable)
{
	struct bytes value = variable, name = bytes_split(&value, '=');

	if (!value.len || !is_news(t, act, variable))
		return;
	counter_add(&t->counters[VARIABLES], 1);
	emit(t, act, BYTES("env:"), name, value);
}

static void on_environment(struct agent_reads *t, const struct agent_act *act)
{
	const struct agent_record *r = act->record;
	struct bytes key = bytes_make(&r->process, sizeof(r->process));
	struct unended *u = r->offset ? lru_get(&t->unended, key) : NULL;
	uint64_t end = r->offset + act->rest.len;

	buffer_clear(&t->content);
	if (u && u->end == r->offset)
		buffer_add(&t->content, bytes_make(u->text, u->size));
	buffer_add(&t->content, act->rest);
	struct bytes rest = buffer_bytes(&t->content);
	while (rest.len &&
	       (end >= r->total || rest.len > VARIABLE_MAX || bytes_find(rest, 0) < rest.len))
		give_variable(t, act, bytes_split(&rest, 0));
	if (rest.len && (u = lru_put(&t->unended, key, sizeof(*u) + rest.len))) {
		*u = (struct unended){ end, rest.len };
		memcpy(u->text, rest.p, rest.len);
	}
}

void agent_reads_take(struct agent_reads *t, const struct agent_act *act)
{
	if (act->record->agent.pid)
		give_early(t, act);
	switch (act->record->head.kind) {
	case AGENT_OPENED:
		on_open(t, act);
		break;
	case AGENT_RENAMED:
		on_rename(t, act);
		break;
	case AGENT_FILE_DATA:
		on_file_data(t, act);
		break;
	case AGENT_ENVIRONMENT:
		on_environment(t, act);
		break;
	case AGENT_LOST:
		emit_loss(t, act);
		break;
	default:
		break;
	}
}
