/* Searches what an agent sends for the bytes that it holds. */
#ifndef STRAYFLOW_TAINT_SCAN_H
#define STRAYFLOW_TAINT_SCAN_H

#include "taint/tracker.h"

#define ENCODING_TEXT_SIZE 80

/* One window that the agent holds, found in a send. Borrowed. */
struct match {
	struct taint_origin *origin;
	const struct taint_origin *via; /* the local server that passed it on, or NULL */
	enum sensitivity sensitivity;
	const struct reading *reading;
	bool in_link, reversed;
	bool hidden; /* it was encoded in a way that the protocol does not ask for */
	/* Set for found(): */
	size_t bytes; /* of it and its neighbours in the source, in this send and earlier ones */
	bool proves;  /* so many are no coincidence */
};

struct scan_listener {
	/* Whether the match may be a leak here. Only such matches add up over several sends. */
	bool (*forbids)(struct scan_listener *l, const struct match *m);
	void (*found)(struct scan_listener *l, const struct match *m);
};

/* One stream on its way out. Set the first two, which are borrowed, and leave the rest zero. */
struct scan {
	struct bytes agent;
	struct bytes codings;   /* its Content-Encoding, if any */
	const char *unsearched; /* why some of it could not be searched, or NULL */
	bool began, began_unread;
	struct unwrapper *unwrapper;
	struct trail trails[TRAILS]; /* of matches that are not forbidden */
};

/*
 * Tells the listener of each match before it returns, and returns whether there was one. `last`
 * ends the stream and frees the scan. It costs one look-up for an agent that holds nothing.
 */
bool taint_scan(struct taint *t, struct scan *s, struct bytes data, bool last,
                struct scan_listener *listener);
/* Frees a scan whose stream has not ended. */
void taint_scan_abandon(struct scan *s);

/* The layers from the outside in, such as "base64+gzip"; otherwise "escaped" or "plain". */
void match_name_encoding(const struct match *m, char text[ENCODING_TEXT_SIZE]);

#endif
