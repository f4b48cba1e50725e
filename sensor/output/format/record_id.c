#include "output/format/record_id.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "base/table.h"

#define ID_BYTES 16

struct recent {
	struct table_node node;
	uint64_t repeats;
};

struct record_ids {
	struct redactor *redactor;
	EVP_MD *sha256;
	EVP_MD_CTX *context;
	struct buffer input, text;
	struct table recent; /* by the hash of the input */
	struct recent entries[RECORD_ID_MEMORY];
};

int record_ids_open(struct record_ids **out, struct redactor *redactor)
{
	struct record_ids *ids = calloc(1, sizeof(*ids));

	if (!ids)
		return -ENOMEM;
	ids->redactor = redactor;
	ids->sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
	ids->context = EVP_MD_CTX_new();
	if (!ids->sha256 || !ids->context || table_init(&ids->recent, RECORD_ID_MEMORY)) {
		record_ids_close(ids);
		return -ENOMEM;
	}
	*out = ids;
	return 0;
}

void record_ids_close(struct record_ids *ids)
{
	if (!ids)
		return;
	EVP_MD_CTX_free(ids->context);
	EVP_MD_free(ids->sha256);
	buffer_free(&ids->input);
	buffer_free(&ids->text);
	table_free(&ids->recent, NULL);
	free(ids);
}

static void add_number(struct buffer *input, uint64_t number)
{
	uint64_t portable = htole64(number);

	buffer_add(input, bytes_make(&portable, sizeof(portable)));
}

static void add_text(struct buffer *input, struct bytes text)
{
	add_number(input, text.len);
	buffer_add(input, text);
}

static void add_endpoint(struct buffer *input, const struct event *e, enum field ip,
                         enum field port)
{
	const struct address *address = event_address(e, ip);

	add_text(input, bytes_make(address, address ? sizeof(*address) : 0));
	add_number(input, (uint64_t)event_number(e, port));
}

/* Records of logs without times differ only in content, so their redacted content is hashed too. */
static void add_content(struct record_ids *ids, const struct output_record *record)
{
	const struct event *e = record->event;
	unsigned flags = REDACT_NO_HASH | (event_number(e, FIELD_CARRIES_LEAK) ? LEAK_ANYWHERE : 0);

	for (size_t i = 0; record->alert && i < record->alert->match_count; i++) {
		const struct alert_value *match = &record->alert->matches[i];

		redact_value(ids->redactor, match->value,
		             redact_privacy(match->name, match->privacy), flags, &ids->input);
		add_number(&ids->input, ids->input.len);
	}
	for (size_t i = 0; i < e->native_count; i++) {
		const struct native *n = &e->natives[i];

		redact_value(ids->redactor, n->value, redact_privacy(n->name, PRIVACY_FREE), flags,
		             &ids->input);
		add_number(&ids->input, ids->input.len);
	}
	EVENT_EACH_FIELD(f, e) {
		const struct field_def *def = field_def(f);

		if (def->type != TYPE_TEXT || def->privacy == PRIVACY_PUBLIC || !*def->ecs)
			continue;
		redact_value(ids->redactor, e->values[f].text, def->privacy, flags, &ids->input);
		add_number(&ids->input, ids->input.len);
	}
}

static void add_identity(struct record_ids *ids, const struct output_record *record)
{
	const struct alert *alert = record->alert;
	const struct event *e = record->event;
	struct buffer *input = &ids->input;

	add_text(input, bytes_of(alert ? alert->rule->id : NULL));
	add_text(input, bytes_of(alert ? alert->rule->title : NULL));
	add_number(input, alert ? alert->count : 0);
	add_text(input, bytes_of(record->host));
	add_text(input, bytes_of(e->origin.path));
	add_number(input, e->origin.record);
	add_number(input, (uint64_t)e->time);
	add_text(input, bytes_of(event_action_name(e->action)));
	add_endpoint(input, e, FIELD_SOURCE_IP, FIELD_SOURCE_PORT);
	add_endpoint(input, e, FIELD_DESTINATION_IP, FIELD_DESTINATION_PORT);
	/* A log's record may be joined to its process in one run, and not after a restart. */
	if (!e->origin.path)
		add_text(input, event_text(e, FIELD_PROCESS_GUID));
	if (!e->time)
		add_content(ids, record);
}

/* How often the same identity was seen lately. This tells two requests in one packet apart. */
static uint64_t count_repeat(struct record_ids *ids)
{
	uint64_t hash = table_hash(&ids->recent, buffer_bytes(&ids->input));
	struct table_node *node = table_find(&ids->recent, hash);

	if (node) {
		table_touch(&ids->recent, node);
		return ++CONTAINER_OF(node, struct recent, node)->repeats;
	}
	if (table_full(&ids->recent))
		table_remove(&ids->recent, node = ids->recent.oldest);
	else
		node = &ids->entries[ids->recent.count].node;
	table_insert(&ids->recent, node, hash);
	return CONTAINER_OF(node, struct recent, node)->repeats = 0;
}

struct bytes record_id(struct record_ids *ids, const struct output_record *record)
{
	uint8_t digest[EVP_MAX_MD_SIZE];

	buffer_clear(&ids->input);
	buffer_clear(&ids->text);
	add_identity(ids, record);
	/* A relayed event that comes again was only read twice, so it keeps its id. */
	add_number(&ids->input, record->event->relayed ? 0 : count_repeat(ids));
	if (!ids->input.failed && EVP_DigestInit_ex2(ids->context, ids->sha256, NULL) &&
	    EVP_DigestUpdate(ids->context, ids->input.p, ids->input.len) &&
	    EVP_DigestFinal_ex(ids->context, digest, NULL))
		buffer_add_hex(&ids->text, bytes_make(digest, ID_BYTES));
	return buffer_bytes(&ids->text);
}
