/* Where data may go, by where it came from. docs/reference/leaks.md has the table. */
#ifndef STRAYFLOW_TAINT_POLICY_H
#define STRAYFLOW_TAINT_POLICY_H

#include "enrich/knowledge.h"
#include "taint/scan.h"

/* The later, the worse. */
enum verdict {
	VERDICT_ALLOWED,
	VERDICT_NEW_HOME, /* a credential of no known issuer is used for the first time */
	VERDICT_PROMPT,   /* unexpected data goes to a model server that is only inferred */
	VERDICT_SPILL,    /* an expected service's data leaves, readable */
	VERDICT_THEFT,
};

enum send_part {
	PART_NAME,
	PART_URL,
	PART_HEADER,
	PART_BODY,
	PART_STREAM, /* of a connection, outside any request */
	PART_RECORD, /* text that is not sent, such as a command line, but must be withheld */
};

/* Who gets a send. Its text and shape are borrowed. */
struct recipient {
	struct place place; /* with the proven name, or none */
	struct place proxy; /* if there is one */
	bool hearsay;       /* the proxy may be none, and keep what it gets */
	enum target_permission permission;
	struct service_shape *shape;
	struct bytes path;
	bool is_model_server; /* declared, or a provider */
	bool takes_logins;    /* an internal server that speaks something other than HTTP */
};

/* Where in a send the search is. */
struct position {
	enum send_part part;
	bool authenticates; /* the header or a parameter is named like a credential */
	bool basic;         /* its scheme asks for base64 (RFC 7617) */
	bool for_proxy;
};

/* `confirmed` says how to take a recipient whose shape is not declared. */
enum verdict policy_judge(const struct knowledge *k, const struct recipient *to,
                          const struct position *at, const struct match *m, bool confirmed);
/* After VERDICT_NEW_HOME. */
void policy_adopt_home(const struct recipient *to, const struct position *at,
                       struct taint_origin *credential);
/* Whether all data up to this sensitivity may go there, so that nothing needs searching for. */
bool policy_allows_all(const struct recipient *to, enum sensitivity sensitivity);
/* A link that an answer gave is being followed or cited. */
bool policy_is_link_use(const struct position *at, const struct match *m);

#endif
