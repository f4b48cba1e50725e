/* Any JSON object. Nested keys are joined with dots. */
#include "source/logs/formats/log_format.h"

static void read_object(struct record *r, const struct json_node *object)
{
	record_add_members(r, object);
	if (record_find(r, BYTES("EventID")))
		record_trim_numbers(r);
	record_find_time(r);
}

const struct log_format log_format_json = { .name = "json", .read = read_object };
