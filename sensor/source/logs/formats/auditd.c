/* auditd's log, raw or enriched. The records of an event share a stamp, and may interleave. */
#include "source/logs/formats/audit.h"
#include "source/logs/formats/log_format.h"

#define MAX_OPEN 128
#define MAX_EVENT_BYTES ((size_t)256 << 10)
#define KEPT_BYTES 8192           /* of a buffer, for the next event */
#define END_OF_EVENT (2 * SECOND) /* as auditd's own end_of_event_timeout */
/* A stamp tells when a call began. One that blocked is old at once, so later lines count too. */
#define MIN_PASSED 16

struct open_event {
	struct buffer lines; /* it starts with the node's name */
	size_t node_len, dropped, passed;
	int64_t time;
	uint64_t serial, first_line;
	bool has_call, has_title, complete;
};

struct assembly {
	struct open_event open[MAX_OPEN]; /* oldest first; those past `count` keep only memory */
	size_t count;
	struct log_history own; /* unless the reader gives one */
	struct process *held;   /* keeps the last event's process alive, as the history is shared */
};

static bool recognise_line(struct bytes text)
{
	return audit_line_parse(text, &(struct audit_line){ 0 });
}

/* The open event that the line belongs to, or NULL. It also ends that host's timed-out ones. */
static struct open_event *find_event(struct assembly *a, const struct audit_line *line)
{
	struct open_event *found = NULL;

	for (struct open_event *o = a->open; o < a->open + a->count; o++) {
		if (!bytes_equal(bytes_first(buffer_bytes(&o->lines), o->node_len), line->node))
			continue;
		if (o->serial == line->serial && o->time == line->time)
			found = o;
		else if (line->time - o->time > END_OF_EVENT && ++o->passed > MIN_PASSED)
			o->complete = true;
	}
	return found;
}

static struct open_event *start_event(struct assembly *a, const struct audit_line *line,
                                      uint64_t number)
{
	struct open_event *o = &a->open[a->count++];

	if (o->lines.capacity > KEPT_BYTES)
		buffer_free(&o->lines);
	buffer_clear(&o->lines);
	*o = (struct open_event){ .lines = o->lines,
		                  .node_len = line->node.len,
		                  .time = line->time,
		                  .serial = line->serial,
		                  .first_line = number };
	buffer_add(&o->lines, line->node);
	return o;
}

/* An event from user space is a single record, with no EOE after it. */
static bool stands_alone(const struct audit_line *line)
{
	return bytes_starts(line->type, BYTES("DAEMON_")) ||
	       bytes_search(line->body, BYTES(" msg='")) < line->body.len;
}

static void add_line(struct open_event *o, const struct audit_line *line, struct bytes text)
{
	bool is_call = bytes_equal(line->type, BYTES("SYSCALL"));

	if (o->lines.len + text.len < MAX_EVENT_BYTES || (is_call && !o->has_call)) {
		buffer_add(&o->lines, text);
		buffer_add_byte(&o->lines, '\n');
	} else {
		o->dropped++;
	}
	o->has_call |= is_call;
	o->has_title |= bytes_equal(line->type, BYTES("PROCTITLE"));
	/* The kernel writes PROCTITLE last, and ausearch writes SYSCALL last. */
	o->complete |= (o->has_call && o->has_title) || (!o->has_call && stands_alone(line));
}

static void read_line(struct record *r, void *state, struct bytes text)
{
	struct assembly *a = state;
	struct audit_line line;

	if (!audit_line_parse(text, &line)) {
		r->skip = bytes_starts(text, BYTES("----")) || bytes_starts(text, BYTES("time->"));
		if (!r->skip)
			r->problem = "expected auditd's type=NAME msg=audit(SECONDS.MS:SERIAL)";
		return;
	}
	r->skip = true;
	struct open_event *o = find_event(a, &line);
	if (bytes_equal(line.type, BYTES("EOE"))) {
		if (o)
			o->complete = true;
		return;
	}
	add_line(o ? o : start_event(a, &line, r->event.origin.record), &line, text);
}

/* When all places for open events are taken, the oldest is given incomplete. */
static bool take_complete(struct record *r, void *state, bool ending)
{
	struct assembly *a = state;
	size_t at = 0;

	while (!ending && at < a->count && !a->open[at].complete)
		at++;
	if (at == MAX_OPEN) {
		at = 0;
		r->dropped++;
	}
	if (at == a->count)
		return false;
	struct open_event o = a->open[at];
	memmove(&a->open[at], &a->open[at + 1], (--a->count - at) * sizeof(o));
	a->open[a->count] = o;
	r->event.origin.record = o.first_line;
	r->event.time = o.time;
	r->dropped += o.dropped + o.lines.failed;
	audit_add_fields(r, bytes_after(buffer_bytes(&o.lines), o.node_len));
	process_release(a->held);
	a->held = audit_convert(r, r->history ? r->history : &a->own);
	return true;
}

static void release(void *state)
{
	struct assembly *a = state;

	for (size_t i = 0; i < MAX_OPEN; i++)
		buffer_free(&a->open[i].lines);
	process_release(a->held);
	log_history_clear(&a->own);
}

const struct log_format log_format_auditd = { .name = "auditd",
	                                      .recognise_line = recognise_line,
	                                      .read_line = read_line,
	                                      .state_size = sizeof(struct assembly),
	                                      .release = release,
	                                      .take_complete = take_complete };
