/*
 * The logs that only carry other programs' lines. source/logs/envelope.c recognises and opens
 * them; what is left here is a line or an object that has no envelope.
 */
#include "source/logs/formats/log_format.h"

static void refuse_line(struct record *r, void *state, struct bytes line)
{
	(void)state;
	(void)line;
	r->problem = "expected a time, stdout or stderr, P or F, and a message";
}

static void read_object(struct record *r, const struct json_node *object)
{
	record_add_members(r, object);
	record_find_time(r);
}

const struct log_format log_format_cri = { .name = "cri", .read_line = refuse_line };
const struct log_format log_format_docker = { .name = "docker", .read = read_object };
const struct log_format log_format_cloudwatch = { .name = "aws-cloudwatch",
	                                          .read = read_object,
	                                          .read_line = refuse_line };
