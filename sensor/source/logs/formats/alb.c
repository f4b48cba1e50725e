/* The access log of AWS's Application Load Balancer. Its columns have grown over the years. */
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

#define COLUMNS                                                                                    \
	"type time elb client target request_processing_time target_processing_time "              \
	"response_processing_time elb_status_code target_status_code received_bytes sent_bytes "   \
	"request user_agent ssl_cipher ssl_protocol target_group_arn trace_id domain_name "        \
	"chosen_cert_arn matched_rule_priority request_creation_time actions_executed "            \
	"redirect_url error_reason target_port_list target_status_code_list classification "       \
	"classification_reason conn_trace_id"
#define UP_TO_REQUEST 13

static bool recognise_line(struct bytes line)
{
	static const char *const types[] = { "http", "https", "h2", "grpcs", "ws", "wss" };
	struct bytes type = columns_next_word(&line);

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (bytes_equal(type, bytes_of(types[i])))
			return bytes_glob(BYTES("2*-*T*:*"), columns_next_word(&line));
	return false;
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	static const struct conversion table[] = {
		CONVERT("elb_status_code", HTTP_STATUS),
		CONVERT("sent_bytes", HTTP_RESPONSE_BYTES),
		CONVERT("user_agent", HTTP_USER_AGENT),
	};

	(void)state;
	if (!recognise_line(line) || columns_put_words(r, COLUMNS, &line) < UP_TO_REQUEST) {
		r->problem = "expected a load balancer's 13 columns up to the request";
		return;
	}
	record_set_time(r, convert_value(r, BYTES("time")));
	convert_fields(r, table, COUNT_OF(table));
	convert_endpoint(r, convert_value(r, BYTES("client")), FIELD_SOURCE_IP, FIELD_SOURCE_PORT);
	convert_endpoint(r, convert_value(r, BYTES("target")), FIELD_DESTINATION_IP,
	                 FIELD_DESTINATION_PORT);
	convert_request_line(r, convert_value(r, BYTES("request")), BYTES(""), false);
}

const struct log_format log_format_alb = { .name = "aws-alb",
	                                   .recognise_line = recognise_line,
	                                   .read_line = read_line };
