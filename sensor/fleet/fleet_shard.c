#include "fleet/fleet_shard.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/table.h"
#include "detect/detector.h"
#include "fleet/fleet_rules.h"

/*
 * A sensor resends a batch that got no answer. This many recent ids are kept to skip such copies.
 */
#define REMEMBERED_IDS 16384

struct progress {
	struct stream_id id;
	size_t notes; /* how many of those in `fired` */
};

struct fleet_shard {
	struct fleet_shared *shared;
	const char *stream;
	struct detector *detector;
	struct counters *counters; /* the detector's */
	uint64_t losses;           /* the detector's losses that are already counted */
	struct stream_id cursor;
	struct progress marked, safe;
	bool recalling;
	bool commit_due;
	int64_t lag;
	struct buffer spent; /* while recalling: notes, by subject and then time */
	struct buffer fired; /* notes that Redis does not have yet */
	struct table recent;
	struct table_node ids[REMEMBERED_IDS];
};

static const struct lease_note *notes_in(const struct buffer *notes, size_t *count)
{
	*count = notes->len / sizeof(struct lease_note);
	return (const void *)notes->p;
}

static int compare_notes(const void *first, const void *second)
{
	const struct lease_note *a = first, *b = second;

	if (a->subject != b->subject)
		return a->subject < b->subject ? -1 : 1;
	return stream_id_before(a->at, b->at) ? -1 : stream_id_before(b->at, a->at);
}

/* Whether the group fired at the entry under the cursor, or after it. */
static bool is_spent(void *context, uint64_t group)
{
	const struct fleet_shard *s = context;
	const struct lease_note here = { group, s->cursor };
	size_t count, low = 0;
	const struct lease_note *notes = notes_in(&s->spent, &count);

	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (compare_notes(&notes[middle], &here) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count && notes[low].subject == group;
}

static void note_firing(void *context, uint64_t group)
{
	struct fleet_shard *s = context;
	const struct lease_note note = { group, s->cursor };

	if (!s->recalling)
		buffer_add(&s->fired, bytes_make(&note, sizeof(note)));
}

static void take_alert(void *context, const struct alert *alert)
{
	struct fleet_shard *s = context;

	if (!s->recalling)
		s->shared->alerts.emit(s->shared->alerts.context, alert);
}

int fleet_shard_open(struct fleet_shard **out, struct fleet_shared *shared, struct bytes stream,
                     const struct lease_step *taken)
{
	uint64_t window = (uint64_t)(shared->window / MILLISECOND), end = taken->checkpoint.ms;
	struct fleet_shard *s = calloc(1, sizeof(*s));

	if (!s)
		return -ENOMEM;
	s->shared = shared;
	s->stream = (const char *)stream.p;
	s->marked.id = s->safe.id = taken->checkpoint;
	s->recalling = window && end;
	s->cursor = s->recalling ? (struct stream_id){ end > window ? end - window : 0, 0 }
	                         : taken->checkpoint;
	if (s->recalling)
		buffer_add(&s->spent,
		           bytes_make(taken->notes, taken->note_count * sizeof(*taken->notes)));
	if (s->spent.failed || counters_open(&s->counters) ||
	    table_init(&s->recent, REMEMBERED_IDS) ||
	    detector_open(&s->detector, shared->rules, &fleet_routing, s->counters,
	                  (struct alert_sink){ take_alert, s })) {
		fleet_shard_close(s);
		return -ENOMEM;
	}
	if (s->spent.len)
		qsort(s->spent.p, taken->note_count, sizeof(*taken->notes), compare_notes);
	detector_keep_journal(s->detector,
	                      (struct correlation_journal){ note_firing, is_spent, s });
	*out = s;
	return 0;
}

void fleet_shard_close(struct fleet_shard *s)
{
	if (!s)
		return;
	detector_close(s->detector);
	counters_close(s->counters);
	table_free(&s->recent, NULL);
	buffer_free(&s->spent);
	buffer_free(&s->fired);
	free(s);
}

void fleet_shard_mark(struct fleet_shard *s)
{
	if (!s->recalling)
		s->marked =
			(struct progress){ s->cursor, s->fired.len / sizeof(struct lease_note) };
}

void fleet_shard_mark_safe(struct fleet_shard *s)
{
	s->commit_due |= s->marked.notes || stream_id_before(s->safe.id, s->marked.id);
	s->safe = s->marked;
}

bool fleet_shard_is_safe(const struct fleet_shard *s)
{
	return !stream_id_before(s->safe.id, s->cursor) &&
	       s->safe.notes == s->fired.len / sizeof(struct lease_note);
}

void fleet_shard_plan(const struct fleet_shard *s, struct lease_step *step)
{
	*step = (struct lease_step){ .action = s->recalling ? LEASE_RECALL : LEASE_READ,
		                     .cursor = s->cursor,
		                     .checkpoint = s->safe.id,
		                     .commit = s->commit_due,
		                     .notes = (const void *)s->fired.p,
		                     .note_count = s->safe.notes };
}

static bool is_duplicate(struct fleet_shard *s, struct bytes id)
{
	uint64_t hash = table_hash(&s->recent, id);
	struct table_node *node = s->recent.oldest;

	if (!id.len || table_find(&s->recent, hash))
		return id.len;
	if (table_full(&s->recent))
		table_remove(&s->recent, node);
	else
		node = &s->ids[s->recent.count];
	table_insert(&s->recent, node, hash);
	return false;
}

/* A worker that writes to the stream that it reads must not feed on itself. */
static bool came_from_here(const struct fleet_shard *s)
{
	const struct fleet_shared *shared = s->shared;
	struct bytes from = fleet_entry_value(&shared->entry, BYTES("log.file.path"));

	return bytes_equal(bytes_first(from, bytes_search(from, BYTES(":{"))), shared->url->key) ||
	       bytes_equal(from, bytes_of(s->stream));
}

static int64_t time_of(struct stream_id id)
{
	return id.ms < TIMESTAMP_MAX / MILLISECOND ? (int64_t)id.ms * MILLISECOND : TIMESTAMP_MAX;
}

/* A recalled entry was counted by the owner who first read it. */
static void count(const struct fleet_shard *s, enum fleet_counter counter)
{
	counter_add(&s->shared->counters[counter], !s->recalling);
}

static void report_unreadable(struct fleet_shard *s, const struct lease_entry *entry)
{
	count(s, FLEET_UNREADABLE);
	if (s->recalling || s->shared->unreadable_reported)
		return;
	s->shared->unreadable_reported = true;
	log_warning("%s: entry %ju-%ju is skipped: %s; more are counted in fleet_unreadable",
	            s->stream, (uintmax_t)entry->id.ms, (uintmax_t)entry->id.sequence,
	            entry->document.len
	                    ? "it is not a sensor's ECS document (-f ecs)"
	                    : "it was trimmed, is over 4 MiB, or lacks the field 'event'");
}

static void take_entry(struct fleet_shard *s, const struct lease_entry *entry)
{
	struct fleet_shared *shared = s->shared;
	const struct origin origin = { s->stream, entry->id.ms * 1000 + entry->id.sequence % 1000 };
	struct event *e =
		fleet_entry_read(&shared->entry, entry->document, origin, shared->url->shard_by);

	if (!e) {
		report_unreadable(s, entry);
		return;
	}
	if (came_from_here(s) ||
	    is_duplicate(s, fleet_entry_value(&shared->entry, BYTES("event.id")))) {
		count(s, FLEET_DUPLICATES);
		return;
	}
	/* Clamp the time to the entry's arrival, so one wrong clock cannot end all windows. */
	int64_t arrived = time_of(entry->id);
	if (e->time > arrived + SECOND || e->time < arrived - FLEET_MAX_DELAY)
		count(s, FLEET_RETIMED);
	if (e->time > arrived || !e->time)
		e->time = arrived;
	else if (e->time < arrived - FLEET_MAX_DELAY)
		e->time = arrived - FLEET_MAX_DELAY;
	detector_event(s->detector, e);
}

static void pass_on_losses(struct fleet_shard *s)
{
	const struct counter_def *def;
	uint64_t value, losses = 0;

	for (size_t i = 0; (def = counters_at(s->counters, i, &value)); i++)
		losses += def->kind == COUNTER_LOSS ? value : 0;
	counter_add(&s->shared->counters[FLEET_MATCHING_LOSSES], losses - s->losses);
	s->losses = losses;
}

bool fleet_shard_take(struct fleet_shard *s, const struct lease_step *step)
{
	struct counter *counters = s->shared->counters;

	if (step->commit) {
		buffer_consume(&s->fired, step->note_count * sizeof(*step->notes));
		s->marked.notes -= step->note_count;
		s->safe.notes -= step->note_count;
		s->commit_due = false;
	}
	if (step->action == LEASE_HOLD) {
		s->lag = s->cursor.ms ? step->now - time_of(s->cursor) : 0;
		return false;
	}
	counter_add(&counters[FLEET_GAPS], step->gap);
	counter_add(&counters[s->recalling ? FLEET_RECALLED : FLEET_ENTRIES], step->entry_count);
	for (size_t i = 0; i < step->entry_count; i++) {
		/*
		 * A failover can rewind the group. Entries that come again are only acknowledged.
		 */
		if (!stream_id_before(s->cursor, step->entries[i].id)) {
			s->commit_due = true;
			continue;
		}
		s->cursor = step->entries[i].id;
		take_entry(s, &step->entries[i]);
	}
	int64_t reached = step->entry_count || s->recalling ? time_of(s->cursor) : step->now;
	bool more = step->entry_count || s->recalling;
	s->lag = step->now - reached;
	if (!s->recalling) {
		detector_advance(s->detector, reached - FLEET_MAX_DELAY);
	} else if (!step->entry_count) {
		s->recalling = false;
		s->cursor = s->safe.id;
		buffer_free(&s->spent);
	}
	pass_on_losses(s);
	return more;
}

int64_t fleet_shard_lag(const struct fleet_shard *s)
{
	return s->lag > 0 ? s->lag : 0;
}

uint64_t fleet_shard_bytes(const struct fleet_shard *s)
{
	return counters_get(s->counters, "correlation_bytes");
}
