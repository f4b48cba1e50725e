/*
 * Reads the process that a pcapng packet's comments name. They are "Key: value" lines in
 * ptcpdump's layout, and "AgentFramework: NAME". A recording of our own has further keys, which
 * docs/inputs/recording.md lists. Other comments are ignored.
 */
#ifndef STRAYFLOW_SOURCE_CAPTURE_COMMENTS_H
#define STRAYFLOW_SOURCE_CAPTURE_COMMENTS_H

#include "base/counters.h"
#include "event/packet.h"

/*
 * A recording's section header has a comment of this key and version. Keys may be added within one
 * version.
 */
#define COMMENTS_VERSION_KEY "StrayflowRecording: "
#define COMMENTS_VERSION "1"
/* Before a key: the value is percent-encoded, and replaces that of the plain key. */
#define COMMENTS_EXACT_PREFIX "Exact"

struct comments;

int comments_open(struct comments **out, struct counters *counters);
/* Accepts NULL. */
void comments_close(struct comments *c);

/* One comment of the current packet, borrowed until comments_finish(). */
void comments_add(struct comments *c, struct bytes comment);
/*
 * Sets the packet's namespace, and whether a recording made it up to stand for a connection that
 * showed no packet. Call it before comments_finish().
 */
void comments_read_packet(struct comments *c, struct packet *packet);
/* Ends the packet. *out is its process or NULL, and is borrowed until the next packet ends. */
int comments_finish(struct comments *c, struct process **out);

/* Whether a section's comment states a version of the recording format that is not known. */
bool comments_are_newer(struct bytes comment);
struct bytes comments_stand_in_name(enum stand_in stand_in);

#endif
