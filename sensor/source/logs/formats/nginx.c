/* nginx's access log as JSON, with the names of its variables as keys. */
#include "source/logs/formats/access.h"
#include "source/logs/formats/log_format.h"

static bool has_text(const struct json_node *object, struct bytes key)
{
	const struct json_node *member = json_member(object, key);

	return member && member->type == JSON_STRING;
}

/* It takes a key that only nginx uses, and one that holds the request. */
static bool recognise(const struct json_node *object)
{
	return (has_text(object, BYTES("remote_addr")) || has_text(object, BYTES("time_local")) ||
	        has_text(object, BYTES("time_iso8601")) ||
	        has_text(object, BYTES("http_user_agent")) || json_member(object, BYTES("msec"))) &&
	       (has_text(object, BYTES("request")) || has_text(object, BYTES("request_uri")) ||
	        ((has_text(object, BYTES("uri")) || has_text(object, BYTES("path"))) &&
	         (has_text(object, BYTES("request_method")) || has_text(object, BYTES("method")))));
}

static void read_object(struct record *r, const struct json_node *object)
{
	struct access a = { 0 };

	access_put_members(r, &a, object);
	access_convert(r, &a);
	if (!r->event.time)
		record_find_time(r);
}

const struct log_format log_format_nginx = { .name = "nginx",
	                                     .recognise = recognise,
	                                     .read = read_object };
