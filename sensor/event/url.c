/* A request's target, as the url.* fields. */
#include "base/url.h"
#include "event/event.h"

static void set_authority(struct event *e, struct bytes authority)
{
	struct bytes host;
	uint16_t port;

	url_split_authority(authority, &host, &port);
	if (host.len)
		event_set_text(e, FIELD_URL_DOMAIN, host);
	if (port)
		event_set_number(e, FIELD_URL_PORT, port);
}

static void set_path_and_query(struct event *e, const struct url *url)
{
	struct bytes path = url->path, name = bytes_basename(path);
	size_t dot = bytes_find_last(name, '.');

	event_set_text(e, FIELD_URL_PATH, path.len ? path : BYTES("/"));
	if (url->has_query)
		event_set_text(e, FIELD_URL_QUERY, url->query);
	if (dot + 1 < name.len)
		event_set_text(e, FIELD_URL_EXTENSION, bytes_after(name, dot + 1));
}

/* What a Host header would have said, had the client used the server's address. */
static struct bytes authority_of_flow(struct event *e)
{
	const struct address *server = event_address(e, FIELD_DESTINATION_IP);
	int64_t port = event_number(e, FIELD_DESTINATION_PORT);
	char address[ADDRESS_TEXT_SIZE], number[NUMBER_TEXT_SIZE];

	if (!server)
		return BYTES("");
	bool v4 = address_is_v4(server);
	const struct bytes parts[] = { v4 ? BYTES("") : BYTES("["), address_format(server, address),
		                       v4 ? BYTES("") : BYTES("]"), BYTES(":"),
		                       bytes_from_number(port, number) };
	return arena_join(&e->arena, parts, port && port != 80 ? 5 : 3);
}

void event_set_url(struct event *e, struct bytes target, struct bytes host_header)
{
	struct url url = url_parse_target(event_text(e, FIELD_HTTP_METHOD), target);

	event_set_text(e, FIELD_URL_ORIGINAL, target);
	if (url.scheme.len) {
		set_authority(e, url.authority.len ? url.authority : host_header);
		set_path_and_query(e, &url);
		event_set_text(e, FIELD_URL_FULL, target);
	} else if (url.authority.len) { /* CONNECT */
		set_authority(e, target);
		event_set_text(e, FIELD_URL_FULL, target);
	} else {
		struct bytes authority = host_header.len ? host_header : authority_of_flow(e);
		const struct bytes parts[] = { BYTES("http://"), authority, BYTES("/"),
			                       bytes_after(target,
			                                   bytes_starts(target, BYTES("/"))) };

		set_authority(e, host_header);
		set_path_and_query(e, &url);
		event_set_text(e, FIELD_URL_FULL,
		               authority.len ? arena_join(&e->arena, parts, COUNT_OF(parts))
		                             : target);
	}
}
