/* The percent codes of Apache and Squid, under the names of nginx's variables where it has one. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_TEMPLATE_CODES_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_TEMPLATE_CODES_H

#include "base/bytes.h"

struct template_code {
	struct bytes name;     /* if it ends in '_', the argument completes it */
	struct bytes argument; /* what stands in braces */
	bool is_utc;
};

/* Each takes a code off the text behind a percent sign. Returns what is wrong, or NULL. */
const char *template_take_apache_code(struct bytes *text, struct template_code *out);
const char *template_take_squid_code(struct bytes *text, struct template_code *out);

#endif
