#include "cmd/agents/listing.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "enrich/exposure.h"
#include "output/format/encoder_ecs.h"
#include "output/redact/redact.h"
#include "packages/advisories.h"

#define MAX_COLUMNS 9
#define GAP 2
#define SHORT_ID 12 /* of a container, as the engines print it */

struct listing {
	struct listing_options options;
	struct redactor *redactor;
	struct encoder *encoder;
	struct exposure exposure;
	char host[256];
	/* Cells, each ended by a NUL. A row's last holds the lines that stand below it. */
	struct buffer table;
	size_t widths[MAX_COLUMNS], columns, column, rows;
	struct buffer scratch;
	bool reached, might_reach; /* the level of --fail-on */
};

static void add_cell(struct listing *l, struct bytes text)
{
	size_t start = l->table.len;

	text_add_printable(&l->table, text.len ? text : BYTES("-"));
	if (l->table.len - start > l->widths[l->column])
		l->widths[l->column] = l->table.len - start;
	buffer_add_byte(&l->table, 0);
	l->column++;
}

static void end_row(struct listing *l)
{
	buffer_add_byte(&l->table, 0);
	l->columns = l->column;
	l->column = 0;
}

int listing_open(struct listing **out, const struct listing_options *options, struct error *error)
{
	struct listing *l = calloc(1, sizeof(*l));
	struct hash_key key;

	if (!l || hash_key_random(&key) || redact_open(&l->redactor, key) ||
	    !(l->encoder = ecs_encoder_ops.open(terminal_style_of(-1)))) {
		listing_close(l);
		return error_no_memory(error);
	}
	l->options = *options;
	gethostname(l->host, sizeof(l->host) - 1);
	for (struct bytes heads =
	             options->of_files
	                     ? BYTES("PACKAGE VERSION AFFECTED FILE")
	                     : BYTES("PID FRAMEWORK VERSION AFFECTED USER WHERE TLS STATE");
	     heads.len;)
		add_cell(l, bytes_split(&heads, ' '));
	end_row(l);
	*out = l;
	return 0;
}

void listing_close(struct listing *l)
{
	if (!l)
		return;
	if (l->encoder)
		l->encoder->ops->close(l->encoder);
	redact_close(l->redactor);
	exposure_free(&l->exposure);
	buffer_free(&l->table);
	buffer_free(&l->scratch);
	free(l);
}

static void add_detail(struct listing *l, const char *label, struct bytes text)
{
	if (!text.len)
		return;
	buffer_printf(&l->table, "    %-14s", label);
	text_add_printable(&l->table, text);
	buffer_add_byte(&l->table, '\n');
}

static void add_list(struct listing *l, const char *label, struct text_list list)
{
	buffer_clear(&l->scratch);
	for (size_t i = 0; i < list.count; i++)
		buffer_printf(&l->scratch, "%s%.*s", i ? ", " : "", BYTES_ARG(list.items[i]));
	add_detail(l, label, buffer_bytes(&l->scratch));
}

static void add_advisory(struct listing *l, struct bytes id, struct bytes packages)
{
	struct package p;

	while (package_list_next(&packages, &p)) {
		for (const struct advisory *a = l->options.knowledge->advisories; a; a = a->next) {
			if (!bytes_equal(a->id, id) || !advisory_covers(a, &p))
				continue;
			struct bytes fixed = advisory_fixed_in(a, &p);

			buffer_clear(&l->scratch);
			buffer_printf(&l->scratch, "%.*s (%s; %s %.*s%s%.*s) %.*s", BYTES_ARG(id),
			              level_name(a->severity),
			              fixed.len ? "fixed in" : "no fix is known for",
			              BYTES_ARG(p.name), fixed.len ? " " : "", BYTES_ARG(fixed),
			              BYTES_ARG(a->summary));
			add_detail(l, "advisory", buffer_bytes(&l->scratch));
			return;
		}
	}
}

/* The container, by name if it has one, or else the innermost service of systemd. */
static struct bytes place_of(const struct event *e)
{
	struct bytes service = { 0 };

	if (event_text(e, FIELD_CONTAINER_NAME).len)
		return event_text(e, FIELD_CONTAINER_NAME);
	if (event_has(e, FIELD_CONTAINER_ID))
		return bytes_first(event_text(e, FIELD_CONTAINER_ID), SHORT_ID);
	for (struct bytes rest = event_text(e, FIELD_CGROUP); rest.len;) {
		struct bytes name = bytes_split(&rest, '/');

		if (bytes_ends(name, BYTES(".service")))
			service = name;
	}
	return service;
}

static struct bytes or_unknown(struct bytes text)
{
	return text.len ? text : BYTES("unknown");
}

static void add_agent(struct listing *l, const struct event *e)
{
	char pid[NUMBER_TEXT_SIZE];

	add_cell(l, bytes_from_number(event_number(e, FIELD_PROCESS_PID), pid));
	add_cell(l, event_text(e, FIELD_AGENT_FRAMEWORK));
	add_cell(l, or_unknown(event_text(e, FIELD_AGENT_VERSION)));
	add_cell(l, event_text(e, FIELD_AGENT_AFFECTED));
	add_cell(l, event_text(e, event_has(e, FIELD_USER_NAME) ? FIELD_USER_NAME : FIELD_USER_ID));
	add_cell(l, place_of(e));
	add_cell(l, !event_has(e, FIELD_AGENT_TLS_READABLE)     ? BYTES("unknown")
	            : event_number(e, FIELD_AGENT_TLS_READABLE) ? BYTES("readable")
	                                                        : BYTES("unreadable"));
	add_cell(l, or_unknown(event_text(e, FIELD_AGENT_STATE)));
	add_detail(l, "command", event_text(e, FIELD_PROCESS_COMMAND_LINE));
	add_detail(l, "id", event_text(e, FIELD_AGENT_ID));
	add_detail(l, "container", bytes_first(event_text(e, FIELD_CONTAINER_ID), SHORT_ID));
	add_detail(l, "image", event_text(e, FIELD_CONTAINER_IMAGE));
	add_detail(l, "pod", event_text(e, FIELD_POD_NAME));
	add_detail(l, "namespace", event_text(e, FIELD_POD_NAMESPACE));
	add_list(l, "children", event_list(e, FIELD_AGENT_CHILDREN));
	add_list(l, "packages", event_list(e, FIELD_AGENT_PACKAGES));
	add_detail(l, "TLS", event_text(e, FIELD_TLS_UNREAD));
	add_list(l, "services", event_list(e, FIELD_AGENT_SERVICES));
	add_list(l, "destinations", event_list(e, FIELD_AGENT_DESTINATIONS));
}

static void add_row(struct listing *l, const struct event *e, struct bytes packages)
{
	if (l->options.of_files) {
		add_cell(l, event_text(e, FIELD_PACKAGE_NAME));
		add_cell(l, or_unknown(event_text(e, FIELD_PACKAGE_VERSION)));
		add_cell(l, event_text(e, FIELD_AGENT_AFFECTED));
		add_cell(l, event_text(e, FIELD_PACKAGE_PATH));
	} else {
		add_agent(l, e);
	}
	for (size_t i = 0; i < l->exposure.ids.count; i++)
		add_advisory(l, l->exposure.ids.items[i], packages);
	end_row(l);
}

static bool has_advisory_at_level(const struct listing *l, const struct package *p)
{
	for (const struct advisory *a = l->options.knowledge->advisories; a; a = a->next)
		if (a->severity >= l->options.fail_on && package_is_same(&a->package, p))
			return true;
	return false;
}

/* Whether a version that is unknown could be one that --fail-on refuses. */
static bool might_reach(const struct listing *l, struct bytes framework, struct bytes packages)
{
	struct package p;

	EACH_ROW(row, l->options.knowledge->packages)
		if (!l->options.of_files && !l->exposure.version.len &&
		    bytes_equal(row->framework, framework) &&
		    has_advisory_at_level(l, &row->package))
			return true;
	while (package_list_next(&packages, &p))
		if (!p.version.len && has_advisory_at_level(l, &p))
			return true;
	return false;
}

void listing_add(struct listing *l, struct event *e, struct bytes packages)
{
	struct bytes framework = event_text(e, FIELD_AGENT_FRAMEWORK);

	exposure_judge(&l->exposure, l->options.knowledge, framework, packages);
	exposure_describe(&l->exposure, e);
	l->reached |= l->exposure.ids.count && l->exposure.severity >= l->options.fail_on;
	l->might_reach |= might_reach(l, framework, packages);
	l->rows++;

	const struct output_record record = { .event = redact_event(l->redactor, e),
		                              .host = l->host };
	if (!record.event) {
		l->table.failed = true;
	} else if (l->options.ecs) {
		buffer_clear(&l->scratch);
		l->encoder->ops->encode(l->encoder, &record, &l->scratch);
		l->table.failed |= l->scratch.failed;
		puts(buffer_text(&l->scratch));
	} else {
		add_row(l, record.event, packages);
	}
}

static void print_table(const struct listing *l)
{
	for (struct bytes rest = buffer_bytes(&l->table); rest.len;) {
		for (size_t i = 0; i < l->columns; i++) {
			struct bytes cell = bytes_split(&rest, 0);

			printf("%-*.*s", i + 1 < l->columns ? (int)l->widths[i] + GAP : 0,
			       BYTES_ARG(cell));
		}
		struct bytes details = bytes_split(&rest, 0);
		printf("\n%.*s", BYTES_ARG(details));
	}
}

enum exit_status listing_finish(struct listing *l)
{
	if (l->table.failed) {
		log_error("out of memory");
		return EXIT_FAILED;
	}
	if (!l->rows)
		log_info(l->options.of_files ? "found no agent framework"
		                             : "found no running agent");
	else if (!l->options.ecs)
		print_table(l);
	fflush(stdout);
	if (l->might_reach && !l->reached)
		log_warning("--fail-on: a version is unknown, and its package has an advisory of "
		            "that level");
	return l->reached || l->might_reach ? EXIT_FAIL_ON : EXIT_DONE;
}
