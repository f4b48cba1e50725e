/* The fields that an event can have. fields.def lists them. */
#ifndef STRAYFLOW_EVENT_FIELD_H
#define STRAYFLOW_EVENT_FIELD_H

#include "event/address.h"

enum field {
#define FIELD(id, ...) FIELD_##id,
#include "event/fields.def"
#undef FIELD
	FIELD_COUNT
};

enum field_type {
	TYPE_TEXT,
	TYPE_NUMBER,
	TYPE_BOOL,
	TYPE_TIME,
	TYPE_ADDRESS,
	TYPE_LIST
};

/* What a value may hide, and so how it is redacted. */
enum field_privacy {
	PRIVACY_PUBLIC,     /* nothing */
	PRIVACY_URL,        /* a URL, a request target, or a path */
	PRIVACY_HEADER_URL, /* a URL in a header */
	PRIVACY_OTHER_URL,  /* the URL of another request than the event's */
	PRIVACY_QUERY,      /* a URL's query */
	PRIVACY_HOST,       /* a DNS name */
	PRIVACY_ADVICE,     /* the sensor's own words, and after an = a DNS name */
	PRIVACY_COMMAND,    /* a command line */
	PRIVACY_HEADER,     /* "Name: value" */
	PRIVACY_FREE,       /* any text that a peer chose */
	PRIVACY_TOKEN,      /* a short word of a protocol, unless the peer abuses it */
	PRIVACY_SECRET,     /* all of it is a secret */
};

/* The bits of FIELD_CARRIES_LEAK: where stolen data stands, perhaps in plain form. */
enum {
	LEAK_IN_PATH = 1, /* or in the query or login */
	LEAK_IN_NAME = 2,
	LEAK_IN_HEADER = 4,
	LEAK_IN_COMMAND = 8,
	LEAK_ANYWHERE = 15,
};

struct field_def {
	enum field_type type;
	enum field_privacy privacy;
	const char *ecs;
	const char *names;
	const char *meaning;
};

struct text_list {
	const struct bytes *items;
	size_t count;
};

union field_value {
	struct bytes text;
	int64_t number; /* also a time, and a truth value */
	struct address address;
	struct text_list list;
};

#define FIELD_TEXT_SIZE ADDRESS_TEXT_SIZE

const struct field_def *field_def(enum field field);
/* The field that rules know by this name, or FIELD_COUNT. */
enum field field_named(struct bytes name);
/* How to redact a value that has this name in a rule or a log. */
enum field_privacy field_privacy_named(struct bytes name);
/* A native field that holds the destination's address or registered domain. */
#define FIELD_SITE_NAME "DestinationSite"
/* A value that is no list, as text. The result may point into `scratch`. */
struct bytes field_text(enum field field, const union field_value *value,
                        char scratch[FIELD_TEXT_SIZE]);

#endif
