#include "output/sink/siem_elastic.h"

#include "base/json_write.h"
#include "base/url.h"
#include "output/format/stored.h"

#define DEFAULT_INDEX "logs-strayflow-default" /* which the template in deploy/siem covers */
#define MAX_ID 512                             /* a longer one fails the whole request */

static void add(struct siem *s, const struct siem_record *record)
{
	buffer_add_text(&s->body, "{\"create\":{");
	if (record->id.len && record->id.len <= MAX_ID / 4) { /* a byte may be spelt \xNN */
		buffer_add_text(&s->body, "\"_id\":");
		json_string(&(struct json_writer){ .out = &s->body }, record->id);
	}
	buffer_add_text(&s->body, "}}\n");
	buffer_add(&s->body, record->line);
	buffer_add_byte(&s->body, '\n');
}

static int post(struct siem *s, struct error *error)
{
	const char *index = s->url.values[SIEM_INDEX], *pipeline = s->url.values[SIEM_PIPELINE];

	buffer_clear(&s->address);
	buffer_printf(&s->address, "%s/", s->url.base);
	url_encode(&s->address, bytes_of(index ? index : DEFAULT_INDEX));
	buffer_add_text(&s->address, pipeline ? "/_bulk?pipeline=" : "/_bulk");
	url_encode(&s->address, bytes_of(pipeline ? pipeline : ""));
	return siem_post(s, "Content-Type: application/x-ndjson", NULL, error);
}

/* A 400 may also be about the index or the pipeline, and would then hit every document. */
static bool blames_the_document(uint64_t status, struct bytes type, struct bytes reason)
{
	static const char *const others[] = { "index_closed_exception",
		                              "invalid_index_name_exception",
		                              "validation_exception" };

	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (bytes_equal(type, bytes_of(others[i])))
			return false;
	return (status == 400 || status == 413) &&
	       !bytes_starts(reason, BYTES("pipeline with id")) &&
	       !bytes_starts(reason, BYTES("no write index"));
}

/* Sets the record's outcome from its item in the answer. Fails if it must be sent again. */
static int judge(struct siem *s, const struct json_node *item, struct siem_record *record,
                 struct error *error)
{
	struct bytes type = stored_text(item, "create.error.type");
	struct bytes reason = stored_text(item, "create.error.reason");
	uint64_t status = 0;

	bytes_to_number(stored_text(item, "create.status"), 999, &status);
	/* 409 means that an earlier attempt has stored this document. */
	if (status / 100 == 2 || status == 409) {
		record->outcome = SIEM_ACCEPTED;
		return 0;
	}
	struct bytes quoted = siem_quote(s, type);

	error_format(error, "status %ju, %.*s", (uintmax_t)status, BYTES_ARG(quoted));
	quoted = siem_quote(s, reason);
	error_format(error, "%s: %.*s", error->text, BYTES_ARG(quoted));
	if (!blames_the_document(status, type, reason))
		return siem_status_is_temporary((long)status) ? -EAGAIN : -EPERM;
	siem_refuse(record, error->text);
	return 0;
}

static int send_bulk(struct siem *s, struct siem_record *const *records, size_t count,
                     struct error *error)
{
	int err = post(s, error);
	const struct json_node *items = json_member(s->json, BYTES("items"));
	size_t at = 0;

	if (err)
		return err;
	JSON_EACH(item, items)
		at++;
	if (s->answer.status != 200 || at != count)
		return siem_failure(s, stored_text(s->json, "error.reason"), error);
	at = 0;
	JSON_EACH(item, items) {
		struct error why;
		int failed = judge(s, item, records[at++], &why);

		if (failed && !err)
			err = error_set(error, failed, "%s", why.text);
	}
	return err;
}

const struct siem_kind siem_elastic = {
	.port = 9200,
	.parameters = 1u << SIEM_INDEX | 1u << SIEM_PIPELINE | 1u << SIEM_USER,
	.token_scheme = "ApiKey",
	.needs_json = true,
	.add = add,
	.send = send_bulk,
};
