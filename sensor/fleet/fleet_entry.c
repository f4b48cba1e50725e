#include "fleet/fleet_entry.h"

#include "output/redact/redact.h"
#include "source/logs/format.h"
#include "source/logs/formats/strayflow.h"

static const char format_name[] = "fleet";

struct bytes fleet_entry_value(const struct fleet_entry *entry, struct bytes path)
{
	const struct native *n = event_native(&entry->whole.event, path);

	return n ? n->value : bytes_make(NULL, 0);
}

struct event *fleet_entry_read(struct fleet_entry *entry, struct bytes document,
                               struct origin origin, struct bytes shard_by)
{
	struct record *r = &entry->record, *whole = &entry->whole;
	const struct json_node *root;

	if (json_parse(&entry->parser, document, &root) || root->type != JSON_OBJECT ||
	    !log_format_strayflow.recognise(root))
		return NULL;
	/* Plain events are unpacked like alerts, which keeps the fields that their sensor added. */
	record_begin(whole, log_format_strayflow.name, origin);
	whole->event.stage = STAGE_RESPONSE;
	record_add_members(whole, root);
	record_set_time(whole, fleet_entry_value(entry, BYTES("@timestamp")));

	record_begin(r, format_name, origin);
	log_format_unpack_alert(&whole->event, &r->event);
	r->event.format = format_name;
	r->event.relayed = true;
	for (size_t i = 0; i < whole->event.native_count; i++) {
		const struct native *n = &whole->event.natives[i];

		/* Other fields would only enlarge the state of each correlation. */
		if (redact_is_label(n->name) || bytes_equal(n->name, shard_by))
			record_add(r, n->name, n->value, n->type);
	}
	struct bytes site = shard_site(root, entry->site);
	if (site.len)
		record_add(r, BYTES(FIELD_SITE_NAME), site, NATIVE_TEXT);
	return &r->event;
}

void fleet_entry_free(struct fleet_entry *entry)
{
	record_free(&entry->record);
	record_free(&entry->whole);
	json_parser_free(&entry->parser);
}
