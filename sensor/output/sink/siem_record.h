/* One record on its way to a SIEM, and what became of it. */
#ifndef STRAYFLOW_OUTPUT_SINK_SIEM_RECORD_H
#define STRAYFLOW_OUTPUT_SINK_SIEM_RECORD_H

#include <stdio.h>

#include "base/error.h"

enum siem_outcome {
	SIEM_WAITING,
	SIEM_ACCEPTED,
	SIEM_REFUSED, /* because of its content, so a retry cannot help */
};

struct siem_record {
	struct bytes line;
	bool is_json;          /* the line is one JSON object */
	struct bytes id, host; /* may be empty */
	int64_t time;          /* or 0 */
	enum siem_outcome outcome;
	char reason[256]; /* of a refusal */
};

static inline void siem_refuse(struct siem_record *record, const char *why)
{
	record->outcome = SIEM_REFUSED;
	snprintf(record->reason, sizeof(record->reason), "%.*s", (int)sizeof(record->reason) - 1,
	         why);
}

#endif
