/* Picks out the parts of a text that are more, or less, than prose: secrets, keys, links, markup.
 */
#ifndef STRAYFLOW_TAINT_SPANS_H
#define STRAYFLOW_TAINT_SPANS_H

#include "base/bytes.h"

/* What bytes look like, which decides how many of them prove a leak. It fits three bits. */
enum texture {
	TEXTURE_PROSE,
	TEXTURE_ID,     /* letters and digits, as in a digest: perhaps a key */
	TEXTURE_KEY,    /* random characters */
	TEXTURE_BLOCK,  /* a private key, parts of which its public key shares */
	TEXTURE_PHRASE, /* the part of a named secret that reads like words */
	TEXTURE_SECRET, /* a value that its name or its place calls a secret */
	TEXTURE_FRAME,  /* markup that all pages have */
};

struct span {
	struct bytes text;
	struct bytes name; /* of the field that it is the value of, or empty */
	enum texture texture;
	bool in_link; /* it is part of an http or https URL */
};

/* Spans come in order of their start. One inside another overrides it. */
void spans_find(struct bytes text, void (*take)(void *context, const struct span *span),
                void *context);
/* How often letter case, digits and symbols take turns, other than at the start of a word. */
size_t spans_switches(struct bytes text);
/* Whether a field, header or parameter of this name holds a secret. */
bool spans_names_secret(struct bytes name);
/* Whether it is a path, a URL or a template, which says where a secret is kept. */
bool spans_is_reference(struct bytes value);
/* Of a JSON Web Token, its signature, since other tokens share the rest. Any other value whole. */
struct bytes spans_secret_part(struct bytes value);

#endif
