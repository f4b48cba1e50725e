#include "flow/counters.h"

static const struct counter_def defs[NET_COUNTERS] = {
	[NET_PACKETS] = { "packets", COUNTER_TOTAL, "packets" },
	[NET_PACKETS_MALFORMED] = { "packets_malformed", COUNTER_TOTAL, "malformed packets" },
	[NET_PACKETS_SNAPPED] = { "packets_snapped", COUNTER_LOSS,
	                          "packets that were not captured whole" },
	[NET_PACKETS_UNSUPPORTED] = { "packets_unsupported_link", COUNTER_LOSS,
	                              "packets of a link type that is not read" },
	[NET_PACKETS_FRAGMENTS] = { "packets_fragments", COUNTER_TOTAL, "IP fragments" },
	[NET_FRAGMENTS_INCOMPLETE] = { "fragments_incomplete", COUNTER_LOSS,
	                               "fragmented datagrams that never became whole" },
	[NET_FRAGMENTS_EVICTED] = { "fragments_evicted", COUNTER_LOSS,
	                            "unfinished datagrams that gave way to newer ones" },
	[NET_FRAGMENT_CONFLICTS] = { "fragment_conflicts", COUNTER_TOTAL,
	                             "IP fragments that overlap or contradict others" },
	[NET_PACKETS_DUPLICATE] = { "packets_duplicate", COUNTER_TOTAL,
	                            "UDP datagrams captured twice, and tunnelled segments of a "
	                            "sender that is also seen outside the tunnel" },
	[NET_FLOWS] = { "flows", COUNTER_TOTAL, "flows" },
	[NET_FLOWS_UNWATCHED] = { "flows_unwatched", COUNTER_TOTAL,
	                          "flows left out because no watched process was found for them" },
	[NET_FLOWS_TRANSLATED] = { "flows_translated", COUNTER_TOTAL,
	                           "flows left out as copies of others, by address translation" },
	[NET_FLOWS_OPEN] = { "flows_tracked", COUNTER_GAUGE, "flows in the table" },
	[NET_FLOWS_EVICTED] = { "flows_evicted", COUNTER_LOSS,
	                        "open flows that gave way to newer ones" },
	[NET_FLOWS_SHED] = { "flows_shed", COUNTER_LOSS,
	                     "flows that had to give up their unfinished messages" },
	[NET_HELD_BYTES] = { "flows_held_bytes", COUNTER_GAUGE,
	                     "bytes held out of order or in unfinished messages" },
	[NET_TCP_GAPS] = { "tcp_gaps", COUNTER_LOSS, "gaps in TCP streams" },
	[NET_TCP_CONFLICTS] = { "tcp_overlap_conflicts", COUNTER_TOTAL,
	                        "overlapping TCP segments whose bytes differ" },
	[NET_TCP_DROPPED] = { "tcp_segments_dropped", COUNTER_LOSS,
	                      "TCP segments too far out of order to be held" },
	[NET_NAMES_EVICTED] = { "dns_names_evicted", COUNTER_TOTAL,
	                        "names of addresses that gave way to newer ones" },
	[NET_EARLY_UNRECORDED] = { "recording_unowned_skipped", COUNTER_TOTAL,
	                           "packets that could not wait for their flow to get a watched "
	                           "process" },
	[NET_NO_MEMORY] = { "packets_no_memory", COUNTER_LOSS,
	                    "packets and notices lost for want of memory" },
};

struct counter *net_counters_register(struct counters *all)
{
	return counters_register(all, defs, NET_COUNTERS);
}
