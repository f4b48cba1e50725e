/* For encoder_ecs.c: the values of an ECS document that are no fields of its event. */
#ifndef STRAYFLOW_OUTPUT_FORMAT_ENCODER_ECS_COLUMNS_H
#define STRAYFLOW_OUTPUT_FORMAT_ENCODER_ECS_COLUMNS_H

#include "output/format/attack.h"
#include "output/format/encoder.h"
#include "output/format/encoder_json.h"

/* The kinds of document. Evidence is an event inside a correlation's alert. */
enum scope {
	IN_ALERT = 1,
	IN_EVENT = 2,
	IN_EVIDENCE = 4,
	IN_CORRELATION = 8, /* a correlation's alert has this and IN_ALERT */
	IN_ATTACK = 16,     /* an alert with ATT&CK tags has this and IN_ALERT */
	IN_RECORD = IN_ALERT | IN_EVENT,
	IN_ALL = IN_RECORD | IN_EVIDENCE,
};

struct document {
	const struct node *root; /* the tree of all keys */
	/* Walks the tree. The column for a correlation's events calls it again for each of them. */
	void (*write_members)(struct document *d, const struct node *object);
	const struct output_record *record;
	const struct event *event;
	enum scope scope;
	struct json_writer json;
	const struct attack_tag *attack;
	size_t attack_count;
};

/* A value that is no field of an event. If `write` adds nothing, the key is left out. */
struct column {
	const char *path;
	enum scope scope;
	void (*write)(struct document *d, int variant);
	int variant;
	const char *constant; /* JSON, in place of `write` */
};

extern const struct column ecs_columns[];
extern const size_t ecs_column_count;

#endif
