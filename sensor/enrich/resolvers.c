#include "enrich/resolvers.h"

#include <stdio.h>

#include "enrich/declared.h"

#define MAX_SHARED 256
#define MAX_AGENTS 16384
#define PORT_MDNS 5353
#define PORT_LLMNR 5355

int resolvers_init(struct resolvers *r, struct counter *evicted)
{
	int err = lru_init(&r->shared, MAX_SHARED, evicted);

	return err ? err : lru_init(&r->first, MAX_AGENTS, evicted);
}

void resolvers_free(struct resolvers *r)
{
	lru_free(&r->shared);
	lru_free(&r->first);
}

static void read_file(struct resolvers *r, const char *path)
{
	FILE *file = fopen(path, "re");
	char line[256], address[64];

	if (!file)
		return;
	while (r->configured_count < RESOLVERS_MAX_CONFIGURED && fgets(line, sizeof(line), file))
		if (sscanf(line, "nameserver %63[0-9a-fA-F.:]", address) == 1 &&
		    address_parse(bytes_of(address), &r->configured[r->configured_count]))
			r->configured_count++;
	fclose(file);
}

void resolvers_read_host(struct resolvers *r)
{
	r->configured_count = 0;
	read_file(r, "/etc/resolv.conf");
	/* The servers behind systemd-resolved, which Docker hands to containers. */
	read_file(r, "/run/systemd/resolve/resolv.conf");
}

static struct bytes key_of(const struct place *server)
{
	return bytes_make(&server->address, sizeof(server->address));
}

static bool is_configured(const struct resolvers *r, const struct knowledge *k,
                          const struct place *server, const struct event *e)
{
	if (declared_resolver(k, server))
		return true;
	if (server->port != PORT_DNS && server->port != PORT_DNS_OVER_TLS)
		return false;
	for (size_t i = 0; !e->origin.path && !e->format && i < r->configured_count; i++)
		if (address_equal(&r->configured[i], &server->address))
			return true;
	return false;
}

static bool is_known(struct resolvers *r, const struct knowledge *k, const struct place *server,
                     const struct event *e)
{
	return is_configured(r, k, server, e) ||
	       ((server->port == PORT_DNS || server->port == PORT_DNS_OVER_TLS) &&
	        lru_get(&r->shared, key_of(server)));
}

/* What one agent has asked. */
struct asked {
	bool has_first;
	struct address first; /* the first server that is not known */
};

/*
 * A container's resolv.conf cannot be read from here, nor that of a capture's host. But an agent
 * looks up its model or a page before any text can steer it. So the first unknown server that it
 * asks is taken for a configured one, if that is on another machine inside. On loopback, where
 * the agent could run it, it must be the very first.
 */
static bool agent_may_trust(struct resolvers *r, const struct knowledge *k,
                            const struct place *server, const struct event *e)
{
	const struct address *own = event_address(e, FIELD_SOURCE_IP), *at = &server->address;
	struct bytes agent = event_text(e, FIELD_AGENT_ID);
	struct asked *asked = lru_get(&r->first, agent);
	bool is_new = !asked;

	if (is_new)
		asked = lru_put(&r->first, agent, sizeof(*asked));
	if (is_known(r, k, server, e))
		return true;
	if (!asked || !target_class_of(k, server).len)
		return false;
	if (!asked->has_first &&
	    (address_is_loopback(at) ? is_new : !own || !address_equal(own, at)))
		*asked = (struct asked){ true, *at };
	return asked->has_first && address_equal(&asked->first, at);
}

bool resolvers_trust(struct resolvers *r, const struct knowledge *k, const struct place *server,
                     const struct event *e)
{
	/* A log that names no server reports what the system's resolver answered. */
	if (!server->has_address)
		return e->format;
	if (server->port != PORT_DNS)
		return is_known(r, k, server, e);
	if (event_has(e, FIELD_AGENT_ID))
		return agent_may_trust(r, k, server, e);
	if (is_known(r, k, server, e))
		return true;
	/* A flow with no known owner may be an agent's. */
	if (!event_has(e, FIELD_PROCESS_PID))
		return target_class_of(k, server).len;
	lru_put(&r->shared, key_of(server), 0);
	return true;
}

bool resolvers_may_be_reached(struct resolvers *r, const struct knowledge *k,
                              const struct place *server, const struct event *e)
{
	if (!e->origin.path && !e->format)
		return is_configured(r, k, server, e);
	return event_text_is(e, FIELD_SERVICE_KIND, "resolver") && resolvers_trust(r, k, server, e);
}

static bool is_resolver(struct resolvers *r, const struct knowledge *k, const struct target *t,
                        const struct event *e)
{
	struct bytes protocol = event_text(e, FIELD_NETWORK_PROTOCOL);
	bool udp = event_text_is(e, FIELD_NETWORK_TRANSPORT, "udp");
	bool dns = bytes_starts(protocol, BYTES("dns"));
	uint16_t port = t->peer.port;

	if (!dns && port != PORT_DNS_OVER_TLS && (protocol.len || port != PORT_DNS) &&
	    !(udp && (port == PORT_MDNS || port == PORT_LLMNR)))
		return false;
	/* Only for an agent's internal peer does the label spare an alert. */
	if (!event_has(e, FIELD_AGENT_ID) || !t->class.len)
		return true;
	/* A log shows neither what was said nor whom the rest of the host asks. */
	if (e->stage == STAGE_WHOLE && port == PORT_DNS && !event_has(e, FIELD_CONNECTION_STATE))
		return true;
	/* Each question that is read makes an event, and is searched for stolen data. */
	return (dns && port == PORT_DNS) || is_known(r, k, &t->peer, e);
}

bool resolvers_judge(struct resolvers *r, const struct knowledge *k, const struct target *t,
                     struct event *e)
{
	if (t->method.len || !is_resolver(r, k, t, e))
		return false;
	event_set_text(e, FIELD_SERVICE_KIND, BYTES("resolver"));
	event_set_text(e, FIELD_SERVICE_EXPECTED, BYTES("inferred"));
	return true;
}
