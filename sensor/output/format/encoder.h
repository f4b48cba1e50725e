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
	bool from_afar;   /* read from a feed, so a person must be told the host */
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

extern const struct encoder_ops cef_encoder_ops;
extern const struct encoder_ops ecs_encoder_ops;
extern const struct encoder_ops ocsf_encoder_ops;
extern const struct encoder_ops text_encoder_ops;

/* The format of this name, or -EINVAL. */
int encoder_find(const struct encoder_ops **out, const char *name, struct error *error);

/*
 * What a format names a field after when it has no place for it: the ECS path without "strayflow.".
 * Empty for a field that is never written.
 */
struct bytes encoder_field_path(enum field field);

#endif
