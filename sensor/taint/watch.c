#include "taint/watch.h"

#include "base/oom.h"
#include "base/timestamp.h"
#include "event/pack.h"
#include "taint/pieces.h"

/* A finding waits so long for the rest of its body, which makes its count of bytes complete. */
#define REPORT_WITHIN SECOND
#define SHORT_BODY 320

struct watch {
	struct body_watcher watcher;
	struct send send;
	struct scan scan;
	struct table *piece_slots;
	struct buffer event, texts, codings;
	size_t size;
	bool closed, listed;
	bool overtaken; /* it was reported while its finding still depended on an answer */
	TAILQ_ENTRY(watch) link;
	int64_t found_at;
	enum verdict reported;
	const char *unsearched;
	bool unsearched_reported;
	uint64_t len;
	uint8_t start[SHORT_BODY];
};

static void free_watch(struct watch *w)
{
	w->send.state->watched_bytes -= w->size;
	taint_scan_abandon(&w->scan);
	service_shape_release(w->send.to.shape);
	send_end(&w->send);
	buffer_free(&w->event);
	buffer_free(&w->texts);
	buffer_free(&w->codings);
	free(w);
}

static bool has_news(const struct watch *w)
{
	return w->send.finding.verdict > w->reported || (w->unsearched && !w->unsearched_reported);
}

static void emit(struct watch *w)
{
	struct leak_state *l = w->send.state;
	const struct finding *f = &w->send.finding;
	struct event *e = &l->event;

	if (event_unpack(e, buffer_bytes(&w->event))) {
		counter_add(&l->counters[LEAKS_UNWATCHED], 1);
		return;
	}
	e->stage = STAGE_BODY;
	e->time = w->found_at > e->time ? w->found_at : e->time;
	finding_describe(f->verdict > w->reported ? f : &(struct finding){ 0 }, e);
	event_unset(e, FIELD_LEAK_UNSEARCHED);
	if (w->unsearched && !w->unsearched_reported)
		event_set_text(e, FIELD_LEAK_UNSEARCHED, bytes_of(w->unsearched));
	counter_add(&l->counters[LEAKS_FOUND], event_has(e, FIELD_LEAK_BYTES));
	counter_add(&l->counters[LEAKS_UNSEARCHED], event_has(e, FIELD_LEAK_UNSEARCHED));
	e->is_hindsight = w->overtaken && w->send.to.shape->state == SHAPE_REFUTED;
	l->next.emit(l->next.context, e);
	e->is_hindsight = false;
}

/* A stream is reported again only if it gets worse. The watch may be gone afterwards. */
static void report(struct watch *w, bool force)
{
	struct leak_state *l = w->send.state;
	bool waits = send_awaits_answer(&w->send);

	w->overtaken |= force && waits;
	if ((force || !waits) && has_news(w)) {
		emit(w);
		w->reported = w->send.finding.verdict;
		w->unsearched_reported = w->unsearched;
	}
	if (w->listed && !waits) {
		TAILQ_REMOVE(&l->reporting, w, link);
		w->listed = false;
	}
	if (w->closed && !w->listed)
		free_watch(w);
}

static void list_if_needed(struct watch *w)
{
	struct leak_state *l = w->send.state;

	if (w->listed || (!send_awaits_answer(&w->send) && !has_news(w)))
		return;
	w->found_at = l->now;
	w->listed = true;
	TAILQ_INSERT_TAIL(&l->reporting, w, link);
}

void watch_report_due(struct leak_state *l, bool all)
{
	for (struct watch *w = TAILQ_FIRST(&l->reporting), *next; w; w = next) {
		next = TAILQ_NEXT(w, link);
		if (all || w->closed || llabs(l->now - w->found_at) >= REPORT_WITHIN)
			report(w, all);
	}
}

void watch_drop_reports(struct leak_state *l)
{
	for (struct watch *w = TAILQ_FIRST(&l->reporting), *next; w; w = next) {
		next = TAILQ_NEXT(w, link);
		w->listed = false;
		if (w->closed)
			free_watch(w);
	}
	TAILQ_INIT(&l->reporting);
}

static void note_unsearched(struct watch *w, const char *cause)
{
	if (!cause || w->unsearched)
		return;
	struct holding h = taint_holding(w->send.state->taint, w->scan.agent);
	bool vouched = h.held == DATA_EXPECTED && w->send.to.permission;
	if (h.any && !vouched && !policy_allows_all(&w->send.to, h.held))
		w->unsearched = cause;
}

static void take_data(struct body_watcher *watcher, struct bytes piece)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);
	struct taint *t = w->send.state->taint;

	if (piece.len && w->len + piece.len <= SHORT_BODY)
		memcpy(w->start + w->len, piece.p, piece.len);
	w->len += piece.len;
	taint_scan(t, &w->scan, piece, false, &w->send.listener);
	note_unsearched(w, w->scan.unsearched);
	if (!w->unsearched) {
		struct holding h = taint_holding(t, w->scan.agent);

		w->unsearched = send_lost_track(&w->send, w->scan.agent, &h);
	}
	list_if_needed(w);
}

static void take_gap(struct body_watcher *watcher, const char *cause)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);

	note_unsearched(w, cause);
	list_if_needed(w);
}

static void add_codings(struct watch *w, struct bytes codings)
{
	if (!codings.len)
		return;
	buffer_add(&w->codings, bytes_first(codings, ORIGIN_MAX_TEXT));
	buffer_add_byte(&w->codings, ',');
	w->scan.codings = buffer_bytes(&w->codings);
}

/* The agent is the server here, and writes the response. */
static void take_head(struct body_watcher *watcher, const struct response_head *head)
{
	add_codings(CONTAINER_OF(watcher, struct watch, watcher), head->content_encoding);
}

static void take_close(struct body_watcher *watcher)
{
	struct watch *w = CONTAINER_OF(watcher, struct watch, watcher);
	struct taint *t = w->send.state->taint;

	taint_scan(t, &w->scan, BYTES(""), true, &w->send.listener);
	note_unsearched(w, w->scan.unsearched);
	if (w->len && w->len <= SHORT_BODY && !w->codings.len &&
	    taint_holding(t, w->scan.agent).any)
		pieces_search(w->piece_slots, &w->send, w->scan.agent,
		              bytes_make(w->start, w->len));
	list_if_needed(w);
	w->closed = true;
	report(w, false);
}

static void keep_texts(struct watch *w)
{
	struct recipient *to = &w->send.to;
	struct bytes *texts[] = { &w->scan.agent, &to->place.name, &to->proxy.name, &to->path };
	size_t at = 0;

	to->path = to->path.len > ORIGIN_MAX_TEXT ? BYTES("") : to->path;
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buffer_add(&w->texts, *texts[i]);
	for (size_t i = 0; !w->texts.failed && i < COUNT_OF(texts); at += texts[i++]->len)
		*texts[i] = bytes_first(bytes_after(buffer_bytes(&w->texts), at), texts[i]->len);
}

static void read_codings(struct watch *w, const struct event *request)
{
	struct text_list headers = event_list(request, FIELD_HTTP_HEADERS);

	for (size_t i = 0; i < headers.count; i++) {
		struct bytes value = headers.items[i];

		if (bytes_equal_nocase(bytes_split(&value, ':'), BYTES("content-encoding")))
			add_codings(w, value);
	}
}

bool watch_open(struct send *head, struct table *piece_slots, const struct event *e,
                struct body_watcher **slot)
{
	struct leak_state *l = head->state;
	struct watch *w =
		l->watched_bytes < LEAK_MAX_WATCHED_BYTES ? oom_check(calloc(1, sizeof(*w))) : NULL;

	if (!w)
		return false;
	w->watcher = (struct body_watcher){ NULL, take_head, take_data, take_close, take_gap };
	w->piece_slots = piece_slots;
	w->send = (struct send){ .listener = head->listener, .state = l, .to = head->to };
	w->send.at.part = e->action == ACTION_HTTP ? PART_BODY : PART_STREAM;
	w->scan.agent = event_text(e, FIELD_AGENT_ID);
	service_shape_hold(w->send.to.shape);
	if (send_awaits_answer(head)) {
		w->send.if_refuted = head->if_refuted;
		origin_hold(w->send.if_refuted.origin);
	}
	keep_texts(w);
	if (e->by_agent)
		read_codings(w, e);
	event_pack(e, &w->event);
	l->watched_bytes += w->size = sizeof(*w) + w->event.capacity + w->texts.capacity;
	if (w->texts.failed || w->event.failed) {
		free_watch(w);
		return false;
	}
	list_if_needed(w);
	if (slot)
		body_watcher_add(slot, &w->watcher);
	else
		take_close(&w->watcher);
	return true;
}
