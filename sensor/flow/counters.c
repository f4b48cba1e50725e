#include "flow/counters.h"

static const struct counter_def defs[FLOW_COUNTERS] = {
	[FLOW_PACKETS] = { "packets", COUNTER_TOTAL, "packets" },
	[FLOW_PACKETS_MALFORMED] = { "packets_malformed", COUNTER_TOTAL, "malformed packets" },
	[FLOW_PACKETS_SNAPPED] = { "packets_snapped", COUNTER_LOSS,
	                           "packets that were not captured whole" },
	[FLOW_PACKETS_UNSUPPORTED] = { "packets_unsupported_link", COUNTER_LOSS,
	                               "packets of a link type that is not read" },
	[FLOW_PACKETS_FRAGMENTS] = { "packets_fragments", COUNTER_TOTAL, "IP fragments" },
	[FLOW_FRAGMENTS_INCOMPLETE] = { "fragments_incomplete", COUNTER_LOSS,
	                                "fragmented datagrams that never became whole" },
	[FLOW_FRAGMENTS_EVICTED] = { "fragments_evicted", COUNTER_LOSS,
	                             "unfinished datagrams that gave way to newer ones" },
	[FLOW_FRAGMENT_CONFLICTS] = { "fragment_conflicts", COUNTER_TOTAL,
	                              "IP fragments that overlap or contradict others" },
	[FLOW_PACKETS_DUPLICATE] = { "packets_duplicate", COUNTER_TOTAL,
	                             "UDP datagrams captured twice, and tunnelled segments of a "
	                             "sender that is also seen outside the tunnel" },
	[FLOW_CREATED] = { "flows", COUNTER_TOTAL, "flows" },
	[FLOW_UNWATCHED] = { "flows_unwatched", COUNTER_TOTAL,
	                     "flows left out because no watched process was found for them" },
	[FLOW_TRANSLATED] = { "flows_translated", COUNTER_TOTAL,
	                      "flows left out as copies of others, by address translation" },
	[FLOW_TRACKED] = { "flows_tracked", COUNTER_GAUGE, "flows in the table" },
	[FLOW_EVICTED] = { "flows_evicted", COUNTER_LOSS,
	                   "open flows that gave way to newer ones" },
	[FLOW_TLS_UNREAD] = { "tls_connections_unread", COUNTER_TOTAL,
	                      "agents' TLS and QUIC connections whose data could not be read" },
	[FLOW_SHED] = { "flows_shed", COUNTER_LOSS,
	                "flows that had to give up their unfinished messages" },
	[FLOW_HELD_BYTES] = { "flows_held_bytes", COUNTER_GAUGE,
	                      "bytes held out of order or in unfinished messages" },
	[FLOW_TCP_GAPS] = { "tcp_gaps", COUNTER_LOSS, "gaps in TCP streams" },
	[FLOW_TCP_CONFLICTS] = { "tcp_overlap_conflicts", COUNTER_TOTAL,
	                         "overlapping TCP segments whose bytes differ" },
	[FLOW_TCP_DROPPED] = { "tcp_segments_dropped", COUNTER_LOSS,
	                       "TCP segments too far out of order to be held" },
	[FLOW_NAMES_EVICTED] = { "dns_names_evicted", COUNTER_TOTAL,
	                         "names of addresses that gave way to newer ones" },
	[FLOW_EARLY_UNRECORDED] = { "recording_unowned_skipped", COUNTER_TOTAL,
	                            "packets that could not wait for their flow to get a watched "
	                            "process" },
	[FLOW_NO_MEMORY] = { "packets_no_memory", COUNTER_LOSS,
	                     "packets and socket events lost for want of memory" },
};

struct counter *flow_counters_register(struct counters *all)
{
	return counters_register(all, defs, FLOW_COUNTERS);
}
