/* A format. Encoders see records only after redaction, so none of them can print a secret. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_H

#include "base/error.h"
#include "output/format/terminal.h"

struct output_record {
	const struct event *event;
	const struct alert *alert; /* NULL for a plain event */
	struct bytes id;
	const char *host; /* NULL in a replay */
	bool show_host;   /* the text format names the host too, as for a feed */
};

/* Each format's own state starts with this. */
struct encoder {
	const struct encoder_ops *ops;
};

struct encoder_ops {
	struct encoder *(*open)(struct terminal_style style); /* NULL when memory runs out */
	/* Adds the record, without a final newline. */
	void (*encode)(struct encoder *encoder, const struct output_record *record,
	               struct buffer *out);
	void (*close)(struct encoder *encoder);
};

/*
 * What a format names a field after when it has no place for it: the ECS path without "strayflow.".
 * Empty for a field that is never written.
 */
struct bytes encoder_field_path(enum field field);
/* The host whose sensor saw a relayed event. `p` is NULL for other events, or if it is unknown. */
struct bytes encoder_relayed_host(const struct event *e);

#endif
