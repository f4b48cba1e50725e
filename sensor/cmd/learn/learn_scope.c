#include "cmd/learn/learn_scope.h"

#include "base/url.h"
#include "enrich/target.h"

/* Adds the pattern in quotes. A missing pattern marks the buffer as failed. */
static void add_value(struct buffer *out, struct bytes pattern)
{
	out->failed |= !pattern.p;
	learn_add_quoted(out, pattern);
}

static void add_line(struct buffer *out, struct bytes key, struct bytes pattern)
{
	buffer_printf(out, "    %.*s: ", BYTES_ARG(key));
	add_value(out, pattern);
	buffer_add_byte(out, '\n');
}

static struct bytes pattern_of(struct learn_patterns *p, const struct event *e, enum field f)
{
	char scratch[FIELD_TEXT_SIZE];

	return learn_pattern(p, event_has(e, f) ? field_text(f, &e->values[f], scratch) : BYTES(""),
	                     field_def(f)->privacy);
}

static struct bytes glob_of(struct learn_patterns *p, const struct event *e, enum field f)
{
	return learn_pattern_as_glob(p, pattern_of(p, e, f));
}

static struct bytes pair(struct learn_patterns *p, struct bytes first, const char *between,
                         struct bytes second)
{
	const struct bytes parts[] = { first, bytes_of(between), second };

	return first.p && second.p ? arena_join(&p->arena, parts, COUNT_OF(parts))
	                           : bytes_make(NULL, 0);
}

static struct bytes first_shown(struct learn_patterns *p, const struct event *e,
                                const enum field *fields, size_t count, const char *otherwise)
{
	for (size_t i = 0; i < count; i++) {
		struct bytes pattern = pattern_of(p, e, fields[i]);

		if (pattern.len)
			return pattern;
	}
	return bytes_of(otherwise);
}

static bool is_interpreter(struct bytes word)
{
	static const char *const names[] = { "python*", "pypy*", "node", "nodejs", "uv",
		                             "uvx",     "npx",   "sh",   "bash",   "run" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (bytes_glob(bytes_of(names[i]), bytes_basename(word)))
			return true;
	return false;
}

/*
 * The words that name the program, up to its script or module. What follows is the task. Code
 * that stands in the command line is the program itself, so then all of the line counts.
 */
static struct bytes program_of(struct bytes command_line)
{
	bool is_value = false;

	for (struct bytes rest = command_line; rest.len;) {
		struct bytes word = bytes_split(&rest, ' ');
		bool is_option = bytes_starts(word, BYTES("-"));

		if (is_option && (bytes_ends(word, BYTES("c")) || bytes_equal(word, BYTES("-e"))))
			break;
		if (word.len && !is_option && !is_value && !is_interpreter(word))
			return bytes_first(command_line,
			                   (size_t)(word.p - command_line.p) + word.len);
		is_value = bytes_equal(word, BYTES("-X")) || bytes_equal(word, BYTES("-W"));
	}
	return command_line;
}

static struct bytes program_pattern(struct learn_patterns *p, const struct event *e)
{
	return learn_pattern(p, program_of(event_text(e, FIELD_AGENT_COMMAND_LINE)),
	                     PRIVACY_COMMAND);
}

/* The program alone, or with any arguments. */
static void add_program(struct learn_patterns *p, struct buffer *out, const char *key,
                        struct bytes program)
{
	buffer_printf(out, "    %s: [", key);
	add_value(out, program);
	buffer_add_text(out, ", ");
	add_value(out, pair(p, program, " ", BYTES("*")));
	buffer_add_text(out, "]\n");
}

struct bytes learn_scope_who(struct learn_patterns *p, const struct event *e)
{
	static const enum field fields[] = { FIELD_AGENT_FRAMEWORK, FIELD_PROCESS_COMMAND_LINE,
		                             FIELD_PROCESS_EXECUTABLE, FIELD_SOURCE_IP };
	struct bytes program = program_pattern(p, e);

	return program.len ? program
	                   : first_shown(p, e, fields, COUNT_OF(fields), "an unknown process");
}

static bool is_internal(const struct event *e)
{
	return event_has(e, FIELD_TARGET_CLASS) &&
	       !event_text_is(e, FIELD_TARGET_CLASS, "public") &&
	       !event_text_is(e, FIELD_TARGET_CLASS, "system");
}

struct bytes learn_scope_where(struct learn_patterns *p, const struct event *e)
{
	static const enum field fields[] = { FIELD_DNS_NAME, FIELD_URL_DOMAIN,
		                             FIELD_TLS_SERVER_NAME, FIELD_TARGET,
		                             FIELD_DESTINATION_IP };
	size_t from = is_internal(e) ? 3 : 0;

	return first_shown(p, e, fields + from, COUNT_OF(fields) - from, "no named destination");
}

/* The field InternalAccess says the same, but stored alerts lack it. */
bool learn_scope_is_undeclared(const struct event *e)
{
	if (!event_has(e, FIELD_AGENT_ID) || event_has(e, FIELD_METADATA_PROVIDER) ||
	    event_text_is(e, FIELD_SERVICE_KIND, "resolver"))
		return false;
	return event_has(e, FIELD_SERVICE_KIND)
	               ? event_text_is(e, FIELD_SERVICE_EXPECTED, "inferred")
	               : is_internal(e);
}

bool learn_scope_is_proxied(const struct event *e)
{
	return event_text_is(e, FIELD_SERVICE_KIND, "proxy") && !is_internal(e);
}

/* One host and one port: a name that a client sent must not bring a wildcard or a network. */
static struct bytes service_place(struct learn_patterns *p, const struct event *e)
{
	const struct address *peer = event_address(e, FIELD_DESTINATION_IP);
	struct bytes at = glob_of(p, e, FIELD_TARGET);
	struct place_pattern parsed;

	if (learn_scope_is_proxied(e) && peer) {
		const struct place proxy = {
			.has_address = true,
			.address = place_unwrap(peer),
			.port = (uint16_t)event_number(e, FIELD_DESTINATION_PORT),
		};

		at = place_format(&proxy, &p->arena);
	}
	if (event_text_is(e, FIELD_TARGET_CLASS, "unix"))
		return bytes_find(at, '*') == at.len && place_pattern_parse(at, &parsed)
		               ? at
		               : bytes_make(NULL, 0);
	bool exact = bytes_find(at, '*') == at.len && bytes_find(at, '/') == at.len &&
	             place_pattern_parse(at, &parsed) && parsed.port;
	return exact ? at : bytes_make(NULL, 0);
}

/* "METHOD PATH" as a service's `requests` lists it. None if the path is not in normal form. */
static struct bytes service_request(struct learn_patterns *p, const struct event *e)
{
	struct bytes rest =
		url_split(event_text(e, FIELD_HTTP_METHOD), event_text(e, FIELD_URL_ORIGINAL)).rest;
	const struct target t = { .path = bytes_first(rest, bytes_find(rest, '?')) };
	struct bytes path = target_plain_path(&t, &p->arena);

	if (t.path.len && (!bytes_equal(path, t.path) || bytes_find(path, ';') < path.len ||
	                   bytes_find(path, '#') < path.len || bytes_find(path, '\\') < path.len))
		return bytes_make(NULL, 0);
	return pair(p, glob_of(p, e, FIELD_HTTP_METHOD), " ",
	            learn_pattern_as_glob(p, learn_pattern_of_path(p, path)));
}

static bool finish(struct learn_patterns *p, struct buffer *yaml, struct buffer *request,
                   struct learn_scope *out)
{
	bool good = !yaml->failed && !request->failed;

	out->yaml = arena_copy(&p->arena, buffer_bytes(yaml));
	out->request = arena_copy(&p->arena, buffer_bytes(request));
	buffer_free(yaml);
	buffer_free(request);
	return good && out->yaml.p && out->request.p;
}

static bool scope_at(struct learn_patterns *p, const struct event *e, struct bytes at,
                     bool for_proxy, struct learn_scope *out)
{
	struct buffer yaml = { 0 }, request = { 0 };

	add_line(&yaml, BYTES("at"), at);
	add_line(&yaml, BYTES("framework"), glob_of(p, e, FIELD_AGENT_FRAMEWORK));
	add_program(p, &yaml, "command_line", learn_pattern_as_glob(p, program_pattern(p, e)));
	/* `requests` does not limit what a proxy forwards, but excludes its own pages. */
	if (e->action == ACTION_HTTP)
		add_value(&request, for_proxy ? BYTES("CONNECT /") : service_request(p, e));
	return finish(p, &yaml, &request, out);
}

bool learn_scope_of_service(struct learn_patterns *p, const struct event *e,
                            struct learn_scope *out)
{
	return scope_at(p, e, service_place(p, e), learn_scope_is_proxied(e), out);
}

struct bytes learn_scope_named_place(struct learn_patterns *p, const struct event *e)
{
	struct place place = { .name = event_text(e, FIELD_URL_DOMAIN) };
	struct place_pattern parsed;
	struct bytes host;

	url_split_authority(event_text(e, FIELD_TARGET), &host, &place.port);
	struct bytes at = place_format(&place, &p->arena);
	bool exact = bytes_find(at, '*') == at.len && place_pattern_parse(at, &parsed) &&
	             parsed.name.len && parsed.port;
	return exact ? at : bytes_make(NULL, 0);
}

bool learn_scope_of_receiver(struct learn_patterns *p, const struct event *e,
                             struct learn_scope *out)
{
	return scope_at(p, e, learn_scope_named_place(p, e), false, out);
}

bool learn_scope_of_place(struct learn_patterns *p, const struct event *e, struct bytes at,
                          bool only_reach, struct learn_scope *out)
{
	struct place_pattern parsed;

	return bytes_find(at, '*') == at.len && place_pattern_parse(at, &parsed) &&
	       scope_at(p, e, at, only_reach, out);
}

/* The field must have the event's value, or be absent as it is there. */
static void add_test(struct learn_patterns *p, const struct event *e, enum field f,
                     struct buffer *out)
{
	struct bytes names = bytes_of(field_def(f)->names), name = bytes_split(&names, ' ');

	if (event_has(e, f))
		add_line(out, name, pattern_of(p, e, f));
	else
		buffer_printf(out, "    %.*s: null\n", BYTES_ARG(name));
}

static void add_sender(struct learn_patterns *p, const struct event *e, struct buffer *out)
{
	bool agent = event_has(e, FIELD_AGENT_ID);

	add_test(p, e, FIELD_AGENT_FRAMEWORK, out);
	if (agent && event_has(e, FIELD_AGENT_COMMAND_LINE))
		add_program(p, out, "AgentCommandLine", program_pattern(p, e));
	else if (agent)
		add_test(p, e, FIELD_AGENT_COMMAND_LINE, out);
	if (!agent || e->action == ACTION_PROCESS) {
		add_test(p, e, FIELD_PROCESS_EXECUTABLE, out);
		add_test(p, e, FIELD_PROCESS_COMMAND_LINE, out);
	}
	if (e->action != ACTION_PROCESS && (!event_number(e, FIELD_INITIATED) ||
	                                    (!agent && !event_has(e, FIELD_PROCESS_EXECUTABLE))))
		add_test(p, e, FIELD_SOURCE_IP, out);
}

/* A public host is matched by name, since its addresses change. */
static void add_destination(struct learn_patterns *p, const struct event *e, struct buffer *out)
{
	enum field name = e->action == ACTION_HTTP  ? FIELD_URL_DOMAIN
	                  : e->action == ACTION_TLS ? FIELD_TLS_SERVER_NAME
	                                            : FIELD_DESTINATION_DOMAIN;
	struct bytes target = event_text(e, FIELD_TARGET), host;
	struct address address;
	uint16_t port = 0;
	bool named = event_text(e, name).len && !is_internal(e) &&
	             !address_parse(event_text(e, name), &address);

	if (named)
		add_test(p, e, name, out);
	if (named && url_split_authority(target, &host, &port) && port) {
		buffer_printf(out, "    Target|endswith: \":%u\"\n", port);
	} else if (target.len) {
		add_test(p, e, FIELD_TARGET, out);
	} else {
		if (!named)
			add_test(p, e, FIELD_DESTINATION_IP, out);
		add_test(p, e, FIELD_DESTINATION_PORT, out);
	}
}

static void add_request(struct learn_patterns *p, const struct event *e, struct buffer *out)
{
	buffer_add_text(out, "{cs-method: ");
	add_value(out, pattern_of(p, e, FIELD_HTTP_METHOD));
	if (event_has(e, FIELD_URL_PATH)) {
		buffer_add_text(out, ", c-uri-stem: ");
		add_value(out, learn_pattern_of_path(p, event_text(e, FIELD_URL_PATH)));
	}
	buffer_add_byte(out, '}');
}

bool learn_scope_of_filter(struct learn_patterns *p, const struct event *e, struct learn_scope *out)
{
	struct buffer yaml = { 0 }, request = { 0 };

	add_sender(p, e, &yaml);
	if (e->action == ACTION_DNS)
		add_test(p, e, FIELD_DNS_NAME, &yaml);
	else if (e->action != ACTION_PROCESS)
		add_destination(p, e, &yaml);
	if (event_has(e, FIELD_METADATA_CLIENT))
		add_test(p, e, FIELD_METADATA_CLIENT, &yaml);
	/* So that a connection's filter does not cover every request to the same place. */
	if (e->action == ACTION_CONNECTION)
		add_test(p, e, FIELD_HTTP_METHOD, &yaml);
	if (e->action == ACTION_HTTP)
		add_request(p, e, &request);
	return finish(p, &yaml, &request, out);
}
