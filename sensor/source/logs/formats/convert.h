/* From a record's own fields to the sensor's, so that one rule serves packets and logs. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_CONVERT_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_CONVERT_H

#include "source/logs/record.h"

struct conversion {
	struct bytes native;
	enum field field;
};

#define CONVERT(native, id)                                                                        \
	{                                                                                          \
		{ (const uint8_t *)(native), sizeof(native) - 1 }, FIELD_##id                      \
	}

#define BLIND_NO_PROCESS                                                                           \
	"this format names no process, so the rules about agents fire on it only "                 \
	"together with a Sysmon or auditd log, or with replay's --assume-process"

/* A native field's value; empty, with a NULL `p`, if the record lacks it. */
struct bytes convert_value(const struct record *r, struct bytes name);
/* Sets each field from the first native field that holds a value of its type; a list, from all. */
void convert_fields(struct record *r, const struct conversion *table, size_t count);
/* Sets an address and port from ADDRESS:PORT. */
void convert_endpoint(struct record *r, struct bytes text, enum field ip, enum field port);

/*
 * Makes the record an event of this action, and derives what follows from its addresses. The
 * transport may be a name in any case or an IP protocol number.
 */
void convert_flow(struct record *r, enum event_action action, struct bytes transport,
                  bool initiated);
/* Makes it a request to `target`, whose method and flow are set already. `host` may be empty. */
void convert_request(struct record *r, struct bytes target, struct bytes host, bool initiated);
/* The same from "GET /path HTTP/1.1". False, and no change, if that is no request. */
bool convert_request_line(struct record *r, struct bytes line, struct bytes host, bool initiated);
/* Makes it a look-up, whose name and answers are set already. */
void convert_lookup(struct record *r, struct bytes transport);

#endif
