/* Each agent that is read from the file must be found again by its id. */
#include "enforce/quarantine_file.h"
#include "fuzz.h"

struct visit {
	struct quarantine *quarantine;
	size_t agents;
};

static void check(void *context, struct bytes id, bool quarantined)
{
	struct visit *v = context;

	FUZZ_CHECK(quarantined && id.len <= QUARANTINE_MAX_ID);
	FUZZ_CHECK(quarantine_holds(v->quarantine, id));
	v->agents++;
}

static size_t quarantine(struct bytes input)
{
	struct counters *counters = NULL;
	struct visit v = { 0 };
	struct error error;

	FUZZ_CHECK(!counters_open(&counters) && !quarantine_open(&v.quarantine, counters));
	quarantine_file_parse(v.quarantine, input, &error);
	quarantine_each(v.quarantine, check, &v);
	quarantine_close(v.quarantine);
	counters_close(counters);
	return v.agents;
}
FUZZ_TARGET("quarantine", quarantine, "sensor/enforce/quarantine_file.c")
