/* A document from a feed, as `tail`, `forward` and `report` write it, and as `fleet` judges it. */
#include "base/file.h"
#include "cmd/report/report_page.h"
#include "downstream.h"
#include "fleet/fleet_entry.h"
#include "output/format/stored.h"

/* No text may end the element that holds the page's data, or open a comment in it. */
static void check_page(struct report_alerts *alerts)
{
	const char *path = fuzz_file(BYTES(""));
	struct buffer page = { 0 };
	struct error error;

	FUZZ_CHECK(!report_page_write(alerts, path, &error));
	FUZZ_CHECK(!file_read(path, (size_t)1 << 30, &page, &error));
	buffer_add_byte(&page, 0);
	const char *data = strstr((const char *)page.p, "id=\"data\">");
	const char *end = data ? strchr(data, '<') : NULL;

	FUZZ_CHECK(end && bytes_starts(bytes_of(end - 3), BYTES("]]}</script>\n<script>")));
	buffer_free(&page);
}

static void add_to_report(const struct output_record *record)
{
	struct report_options options = { .max_alerts = SIZE_MAX, .max_bytes = SIZE_MAX };
	struct report_alerts *alerts;
	struct error error;

	FUZZ_CHECK(!report_alerts_open(&alerts, options, &error) &&
	           !report_alerts_add(alerts, record));
	for (const struct intern_entry *e = NULL; (e = intern_next(&alerts->values, e));)
		FUZZ_CHECK(fuzz_is_text(bytes_make(e->text, e->len), false));
	check_page(alerts);
	report_alerts_close(alerts);
}

static size_t stored(struct bytes input)
{
	struct buffer line = { 0 };
	struct stored s = { 0 };

	stored_read(&s, input);
	fuzz_free(fuzz_copy(stored_id(&s)));
	fuzz_free(fuzz_copy(stored_host(&s)));
	stored_time(&s);
	stored_add_line(&s, &line);
	FUZZ_CHECK(bytes_find(buffer_bytes(&line), '\n') == line.len);
	bool unpacked = stored_unpack(&s);
	if (unpacked)
		downstream_encode(&s.record);
	if (unpacked && s.record.alert)
		add_to_report(&s.record);
	buffer_free(&line);
	stored_free(&s);
	return unpacked;
}
FUZZ_TARGET("stored", stored, "sensor/output/format/stored.c sensor/output/report_*.c")

static size_t fleet_entry(struct bytes input)
{
	struct event_sink sink = downstream_sink();
	struct fleet_entry entry = { 0 };
	struct event *e = fleet_entry_read(&entry, input, (struct origin){ 0 }, BYTES("host.name"));

	downstream_begin(NULL);
	if (e)
		sink.emit(sink.context, e);
	size_t events = downstream_end();
	fleet_entry_free(&entry);
	return events;
}
FUZZ_TARGET("fleet-entry", fleet_entry, "sensor/fleet/fleet_entry.c sensor/output/sink/shard.c")
