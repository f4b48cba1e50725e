/* The query log of Route 53 Resolver. One record holds a question and its answer. */
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

static bool recognise(const struct json_node *object)
{
	return json_member(object, BYTES("query_timestamp")) &&
	       json_member(object, BYTES("query_name"));
}

static void read_object(struct record *r, const struct json_node *object)
{
	static const struct conversion table[] = {
		CONVERT("srcaddr", SOURCE_IP),       CONVERT("srcport", SOURCE_PORT),
		CONVERT("query_name", DNS_NAME),     CONVERT("query_type", DNS_RECORD_TYPE),
		CONVERT("rcode", DNS_RESPONSE_CODE), CONVERT("answers.Rdata", DNS_ANSWERS),
	};

	record_add_members(r, object);
	record_set_time(r, convert_value(r, BYTES("query_timestamp")));
	convert_fields(r, table, COUNT_OF(table));
	convert_lookup(r, convert_value(r, BYTES("transport")));
	r->blind = BLIND_NO_PROCESS;
}

const struct log_format log_format_route53 = { .name = "aws-route53",
	                                       .recognise = recognise,
	                                       .read = read_object };
