#include "event/body.h"

#include <stdlib.h>

#include "base/oom.h"

/* Two watchers as one. */
struct pair {
	struct body_watcher watcher;
	struct body_watcher *first, *second;
};

static void pair_request(struct body_watcher *w, const struct event *request)
{
	struct pair *p = CONTAINER_OF(w, struct pair, watcher);

	if (p->first->request)
		p->first->request(p->first, request);
	if (p->second->request)
		p->second->request(p->second, request);
}

static void pair_head(struct body_watcher *w, const struct response_head *head)
{
	struct pair *p = CONTAINER_OF(w, struct pair, watcher);

	p->first->head(p->first, head);
	p->second->head(p->second, head);
}

static void pair_data(struct body_watcher *w, struct bytes piece)
{
	struct pair *p = CONTAINER_OF(w, struct pair, watcher);

	p->first->data(p->first, piece);
	p->second->data(p->second, piece);
}

static void pair_gap(struct body_watcher *w, const char *cause)
{
	struct pair *p = CONTAINER_OF(w, struct pair, watcher);

	if (p->first->gap)
		p->first->gap(p->first, cause);
	if (p->second->gap)
		p->second->gap(p->second, cause);
}

static void pair_close(struct body_watcher *w)
{
	struct pair *p = CONTAINER_OF(w, struct pair, watcher);

	p->first->close(p->first);
	p->second->close(p->second);
	free(p);
}

void body_watcher_add(struct body_watcher **slot, struct body_watcher *w)
{
	if (!*slot) {
		*slot = w;
		return;
	}
	struct pair *p = oom_check(malloc(sizeof(*p)));
	if (!p) {
		w->close(w);
		return;
	}
	*p = (struct pair){ { pair_request, pair_head, pair_data, pair_close, pair_gap },
		            *slot,
		            w };
	*slot = &p->watcher;
}
