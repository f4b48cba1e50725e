#include "enrich/metadata.h"

#define SHARED_BY_MANY BYTES("unknown")

static struct bytes provider_at(const struct knowledge *k, const struct place *p)
{
	struct place judged = *p;

	/* Where the address is known, it alone says whether this is localhost. */
	if (p->has_address && bytes_equal_nocase(p->name, BYTES("localhost")))
		judged.name.len = 0;
	EACH_ROW(endpoint, k->metadata_endpoints)
		if (place_fits_any(&endpoint->places, &judged))
			return endpoint->provider;
	return BYTES("");
}

/* Endpoints copy each other's paths, so any provider's credential path counts at all of them. */
static void judge_path(const struct knowledge *k, struct bytes path, struct event *e)
{
	bool named = !bytes_equal(event_text(e, FIELD_METADATA_PROVIDER), SHARED_BY_MANY);
	bool credentials = false;

	EACH_ROW(layout, k->metadata_layouts) {
		bool gives = globs_match(&layout->credentials, path);

		credentials |= gives;
		if (!named && (gives || globs_match(&layout->paths, path))) {
			event_set_text(e, FIELD_METADATA_PROVIDER,
			               arena_copy(&e->arena, layout->provider));
			named = true;
		}
	}
	event_set_number(e, FIELD_METADATA_CREDENTIALS, credentials);
}

static bool has_header(const struct globs *wanted, const struct event *e)
{
	struct text_list headers = event_list(e, FIELD_HTTP_HEADERS);

	for (size_t i = 0; i < headers.count; i++)
		if (globs_match(wanted, headers.items[i]))
			return true;
	return !wanted->count;
}

/* An agent is never the host's tooling, whatever it calls itself. */
static struct bytes client_of(const struct knowledge *k, struct bytes path, const struct event *e)
{
	EACH_ROW(client, k->metadata_clients)
		if ((!event_has(e, FIELD_AGENT_ID) || bytes_equal(client->kind, BYTES("sdk"))) &&
		    globs_allow(&client->user_agents, event_text(e, FIELD_HTTP_USER_AGENT)) &&
		    globs_allow(&client->paths, path) && has_header(&client->headers, e) &&
		    globs_allow(&client->command_lines, event_text(e, FIELD_PROCESS_COMMAND_LINE)))
			return client->kind;
	return BYTES("raw");
}

bool metadata_judge(const struct knowledge *k, const struct target *t, struct event *e)
{
	/* The same addresses serve DNS, NTP and DHCP over UDP. */
	if (event_text_is(e, FIELD_NETWORK_TRANSPORT, "udp"))
		return false;
	struct bytes provider = provider_at(k, &t->place), path = BYTES("");
	if (!provider.len)
		return false;
	bool reached = !t->proxied && (e->action == ACTION_HTTP ||
	                               event_text_is(e, FIELD_CONNECTION_STATE, "established"));

	event_set_text(e, FIELD_METADATA_PROVIDER, provider);
	event_set_text(e, FIELD_METADATA_OUTCOME, reached ? BYTES("reached") : BYTES("tried"));
	if (t->method.len) {
		/* Some servers cut a fragment off, and others take it for part of the path. */
		const struct target cut = { .path = bytes_first(t->path,
			                                        bytes_find(t->path, '#')) };

		path = target_plain_path(t, &e->arena);
		judge_path(k, path, e);
		if (cut.path.len < t->path.len && !event_number(e, FIELD_METADATA_CREDENTIALS))
			judge_path(k, target_plain_path(&cut, &e->arena), e);
	}
	if (!event_has(e, FIELD_FIRST_REQUEST))
		event_set_text(e, FIELD_METADATA_CLIENT, client_of(k, path, e));
	metadata_note_response(e);
	return true;
}

void metadata_judge_lookup(const struct knowledge *k, struct event *e)
{
	struct place asked = { .name = event_text(e, FIELD_DNS_NAME) };

	asked.name.len -= bytes_ends(asked.name, BYTES("."));
	EACH_ROW(endpoint, k->metadata_endpoints) {
		for (size_t i = 0; i < endpoint->places.count; i++) {
			asked.port = endpoint->places.items[i].port;
			if (!place_fits(&endpoint->places.items[i], &asked) ||
			    bytes_equal_nocase(asked.name, BYTES("localhost")))
				continue;
			event_set_text(e, FIELD_METADATA_PROVIDER, endpoint->provider);
			event_set_text(e, FIELD_METADATA_OUTCOME, BYTES("looked-up"));
			return;
		}
	}
}

/* Behind a proxy, an error may be the proxy's own. */
void metadata_note_response(struct event *e)
{
	int64_t status = event_number(e, FIELD_HTTP_STATUS);
	bool direct = event_has(e, FIELD_DESTINATION_IP) && !event_has(e, FIELD_TARGET_PROXIED);

	if (event_has(e, FIELD_METADATA_PROVIDER) && status)
		event_set_text(e, FIELD_METADATA_OUTCOME,
		               direct || status < 400 ? BYTES("answered") : BYTES("tried"));
}
