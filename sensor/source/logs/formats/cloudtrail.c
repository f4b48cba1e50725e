/* AWS CloudTrail's record of one call to an API. */
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("eventSource")) &&
	       json_member(object, BYTES("eventName")) && json_member(object, BYTES("eventTime"));
}

/* sourceIPAddress is a name, and so gives no address, if a service of AWS made the call. */
static void read_object(struct record *r, const struct json_node *object)
{
	static const struct conversion table[] = { CONVERT("sourceIPAddress", SOURCE_IP) };

	record_add_members(r, object);
	record_set_time(r, convert_value(r, BYTES("eventTime")));
	convert_fields(r, table, COUNT_OF(table));
}

const struct log_format log_format_cloudtrail = { .name = "aws-cloudtrail",
	                                          .recognise = recognise,
	                                          .read = read_object };
