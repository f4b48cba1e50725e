#include "source/process/stats.h"

static const struct counter_def defs[PROC_STAT_COUNT] = {
	[PROC_STAT_RECORDS] = { "kernel_records", COUNTER_TOTAL, "records read from the kernel" },
	[PROC_STAT_RECORDS_LOST] = { "kernel_records_lost", COUNTER_LOSS,
	                             "records that the kernel had no room for" },
	[PROC_STAT_PROCESSES] = { "live_processes", COUNTER_GAUGE, "running processes known" },
	[PROC_STAT_PROCESSES_EVICTED] = { "live_processes_evicted", COUNTER_TOTAL,
	                                  "processes forgotten because their table was full" },
	[PROC_STAT_PROCESSES_UNKNOWN] = { "live_processes_unknown", COUNTER_LOSS,
	                                  "sockets and imports whose process's description was "
	                                  "missing" },
	[PROC_STAT_SOCKETS] = { "sockets", COUNTER_GAUGE, "sockets known" },
	[PROC_STAT_SOCKETS_EVICTED] = { "sockets_evicted", COUNTER_TOTAL,
	                                "sockets forgotten because their table was full" },
	[PROC_STAT_CONNECTS_DROPPED] = { "connect_attempts_dropped", COUNTER_LOSS,
	                                 "connect calls whose result is not known" },
	[PROC_STAT_LOOKUPS] = { "owner_lookups", COUNTER_TOTAL, "searches for a flow's process" },
	[PROC_STAT_LOOKUPS_MISSED] = { "owner_lookups_missed", COUNTER_TOTAL,
	                               "searches that found no watched process" },
	[PROC_STAT_SCANS] = { "owner_scans", COUNTER_TOTAL, "scans of processes' descriptors" },
	[PROC_STAT_SCANS_SKIPPED] = { "owner_scans_skipped", COUNTER_TOTAL,
	                              "scans left out to stay within their share of time" },
	[PROC_STAT_IMPORTS] = { "framework_imports", COUNTER_TOTAL,
	                        "imports of agent frameworks' packages" },
	[PROC_STAT_MEMORY_SCANS] = { "memory_looks", COUNTER_TOTAL,
	                             "processes whose memory was searched for a framework" },
	[PROC_STAT_MEMORY_SCANS_CUT] = { "memory_looks_cut", COUNTER_TOTAL,
	                                 "searches of memory that reached their limit of bytes or "
	                                 "time" },
	[PROC_STAT_MEMORY_SCANS_SKIPPED] = { "memory_looks_skipped", COUNTER_TOTAL,
	                                     "searches of memory left out to stay within their "
	                                     "share of "
	                                     "time" },
	[PROC_STAT_MEMORY_SCANS_FAILED] = { "memory_looks_failed", COUNTER_TOTAL,
	                                    "processes whose memory could not be read" },
	[PROC_STAT_CONTAINERS_UNNAMED] = { "container_lookups_missed", COUNTER_TOTAL,
	                                   "searches for a container's names that found none" },
	[PROC_STAT_CONTAINERS_SKIPPED] = { "container_lookups_skipped", COUNTER_TOTAL,
	                                   "such searches left out to stay within their share of "
	                                   "time" },
	[PROC_STAT_CONTAINERS_EVICTED] = { "containers_evicted", COUNTER_TOTAL,
	                                   "containers forgotten because their table was full" },
	[PROC_STAT_FAILURES] = { "attribution_failures", COUNTER_LOSS,
	                         "allocations, scans and kernel records that failed in "
	                         "attribution" },
};

struct counter *proc_stats_register(struct counters *all)
{
	return counters_register(all, defs, COUNT_OF(defs));
}
