#include "engine/lateness.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/timestamp.h"

#define TOLERANCE (5 * SECOND) /* as long as a correlation waits */

int lateness_init(struct lateness *l, struct counters *counters)
{
	static const struct counter_def def = {
		"records_late", COUNTER_TOTAL,
		"records and packets that came over 5 s behind those of another input"
	};

	l->counter = counters_register(counters, &def, 1);
	return l->counter ? 0 : -ENOMEM;
}

void lateness_note(struct lateness *l, const char *path, int64_t time)
{
	int64_t others = path == l->leader ? l->other : l->latest;

	if (time > l->latest) {
		l->other = others;
		l->latest = time;
		l->leader = path;
	} else if (path != l->leader && time > l->other) {
		l->other = time;
	}
	if (!time || others - time <= TOLERANCE)
		return;
	counter_add(l->counter, 1);
	if (!l->said)
		log_warning(
			"%s: is out of order, and a record came %" PRId64 " s behind another "
			"input; joins and correlations may miss such records, so sort it by time",
			path, (others - time) / SECOND);
	l->said = true;
}
