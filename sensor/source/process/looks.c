#include "source/process/looks.h"

#include "source/process/inspect.h"

void looks_init(struct looks *l, const struct framework_signs *markers, struct counter *stats)
{
	*l = (struct looks){ markers, stats, LOOKS_AT_START, { .one_in = LOOKS_ONE_IN } };
}

bool looks_take(struct looks *l, uint32_t pid, const struct framework_sign **out)
{
	int64_t began = timestamp_monotonic();

	*out = NULL;
	if (!pid || !l->markers->count)
		return true;
	if (l->at_start <= 0 && !budget_allows(&l->budget, began)) {
		counter_add(&l->stats[PROC_STAT_LOOKS_SKIPPED], 1);
		return false;
	}
	struct markers_result result = inspect_markers(pid, l->markers);
	int64_t ended = timestamp_monotonic();

	if (l->at_start > 0)
		l->at_start -= ended - began;
	else
		budget_spend(&l->budget, began, ended);
	counter_add(&l->stats[PROC_STAT_LOOKS],
	            result.outcome == MARKERS_WHOLE || result.outcome == MARKERS_CUT);
	counter_add(&l->stats[PROC_STAT_LOOKS_CUT], result.outcome == MARKERS_CUT);
	counter_add(&l->stats[PROC_STAT_LOOKS_FAILED], result.outcome == MARKERS_FAILED);
	if (result.index < l->markers->count)
		*out = &l->markers->items[result.index];
	return true;
}
