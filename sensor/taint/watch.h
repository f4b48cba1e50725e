/*
 * Searches a body, or a connection's own bytes, as an agent sends them. What it finds it reports by
 * handing the event on again, as STAGE_BODY.
 */
#ifndef STRAYFLOW_TAINT_WATCH_H
#define STRAYFLOW_TAINT_WATCH_H

#include "taint/send.h"

/*
 * Goes on with a send whose head has been searched: it adds a watcher to *slot, unless that is
 * NULL, and reports the head's finding if that awaits an answer. False if there is no room.
 */
bool watch_open(struct send *head, struct table *piece_slots, const struct event *e,
                struct body_watcher **slot);
/* Reports what has waited long enough, or with `all` whatever there is. */
void watch_report_due(struct leak_state *l, bool all);
/* Drops what is still to be reported. */
void watch_drop_reports(struct leak_state *l);

#endif
