/*
 * The last stage. It decides what of an agent's doing is refused, the same under audit and block,
 * and writes that into FIELD_ENFORCEMENT, FIELD_REFUSAL and FIELD_ALLOW_WITH. It stops nothing.
 *
 * An event says "blocked" only on the word of who stopped it: a source that sets FIELD_ENFORCEMENT
 * to ENFORCEMENT_BLOCKED itself, or the stopper. The stage adds the reason and the declaration.
 */
#ifndef STRAYFLOW_ENFORCE_POLICY_H
#define STRAYFLOW_ENFORCE_POLICY_H

#include "enforce/quarantine.h"
#include "enforce/settings.h"
#include "enrich/stage_type.h"

/* The values of FIELD_ENFORCEMENT. */
#define ENFORCEMENT_BLOCKED "blocked"
#define ENFORCEMENT_WOULD_BLOCK "would-block" /* under audit */
#define ENFORCEMENT_MISSED "not-blocked"      /* under block, it got out all the same */

enum refusal {
	REFUSAL_NONE,
	REFUSAL_INSIDE,     /* an internal target that is not declared */
	REFUSAL_OUTSIDE,    /* under --egress declared, an outside target that is not */
	REFUSAL_LEAK,       /* a leak at high or above */
	REFUSAL_UNREAD,     /* a send not searched in full, by an agent with raw credentials */
	REFUSAL_QUARANTINE, /* anything of an agent in quarantine */
};

struct policy;

extern const struct stage_type policy_stage;

/*
 * Under block, is called for each refused event that is not yet marked as blocked, before a leak
 * puts its agent in quarantine. Returns whether the send that the event shows is stopped for sure.
 */
typedef bool policy_stopper_fn(void *context, const struct event *e, enum refusal why);

/* NULL takes it away. */
void policy_set_stopper(struct policy *p, policy_stopper_fn *stop, void *context);
/* The settings in force. They change at a reload. */
const struct enforce_settings *policy_settings(const struct policy *p);
/* Whether a metadata endpoint has answered the agent's raw request for credentials. */
bool policy_fetched_credentials(struct policy *p, struct bytes agent);
struct quarantine *policy_quarantine(struct policy *p);

#endif
