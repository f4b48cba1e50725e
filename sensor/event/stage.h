/*
 * One step that an event takes between its source and the rules. The table in engine/stages.c
 * gives their order. A stage that holds an event back, or makes one, later hands it to the sink
 * that it was opened with.
 */
#ifndef STRAYFLOW_EVENT_STAGE_H
#define STRAYFLOW_EVENT_STAGE_H

#include "event/event.h"

enum stage_verdict {
	EVENT_GOES_ON, /* the event goes on to the next stage */
	EVENT_KEPT,    /* it does not: the stage has kept a copy, or has used it up */
};

/* All but on_event may be left out. */
struct stage_ops {
	enum stage_verdict (*on_event)(void *stage, struct event *event);
	/* The input's time has moved on. */
	void (*on_time)(void *stage, int64_t now);
	/* Whether it holds an event back. */
	bool (*holds)(const void *stage);
	/* The input has ended, or the rules are about to change: hands on all that it holds. */
	void (*flush)(void *stage);
	/* A send waits for its verdict: hands on what it has found, without waiting for more. */
	void (*hurry)(void *stage);
};

#endif
