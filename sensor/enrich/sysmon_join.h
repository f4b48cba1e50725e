/*
 * Sysmon states a command line only when a process starts, and a plain capture states no process
 * at all. This gives each what the records before it told, auditd's connects among them.
 */
#ifndef STRAYFLOW_ENRICH_SYSMON_JOIN_H
#define STRAYFLOW_ENRICH_SYSMON_JOIN_H

#include "base/lru.h"
#include "base/timestamp.h"
#include "event/event.h"

/* Sysmon stamps a connection after its first packets, so its log is read this far ahead. */
#define SYSMON_JOIN_LEAD (3 * SECOND)
/* How far a flow's first event may be from Sysmon's record. */
#define SYSMON_JOIN_SPAN (10 * SECOND)

/* Start with all zeroes. */
struct sysmon_join {
	struct lru processes, flows;
	struct counter *counters;
};

int sysmon_join_init(struct sysmon_join *j, struct counters *counters);
void sysmon_join_free(struct sysmon_join *j);
bool sysmon_join_learns_from(const struct event *e);
/* Learns from the event, and adds the fields of its process that it lacks. */
void sysmon_join_event(struct sysmon_join *j, struct event *e);

#endif
