#include "output/format/encoder_json.h"

#include <stdlib.h>

void encoder_json_values(struct json_writer *w, const struct alert_value *values, size_t count)
{
	if (!count)
		return;
	json_begin_array(w);
	for (size_t i = 0; i < count; i++) {
		json_begin_object(w);
		if (values[i].name.len) {
			json_key(w, BYTES("field"));
			json_string(w, values[i].name);
		}
		json_key(w, BYTES("value"));
		json_string(w, values[i].value);
		json_end_object(w);
	}
	json_end_array(w);
}

static int by_name(const void *left, const void *right)
{
	const struct native *a = *(const struct native *const *)left;
	const struct native *b = *(const struct native *const *)right;
	size_t common = a->name.len < b->name.len ? a->name.len : b->name.len;
	int order = memcmp(a->name.p, b->name.p, common);

	if (order)
		return order;
	if (a->name.len != b->name.len)
		return a->name.len < b->name.len ? -1 : 1;
	return (a > b) - (a < b);
}

static void put_native(struct json_writer *w, const struct native *n)
{
	if (n->type == NATIVE_TEXT)
		json_string(w, n->value);
	else
		json_raw(w, n->type == NATIVE_NULL ? BYTES("null") : n->value);
}

/* In order of name, so that the values of a name that repeats make one array. */
void encoder_json_natives(struct json_writer *w, const struct event *e)
{
	size_t count = e->native_count;
	const struct native **sorted = count ? malloc(count * sizeof(*sorted)) : NULL;

	w->out->failed |= count && !sorted;
	if (!sorted)
		return;
	for (size_t i = 0; i < count; i++)
		sorted[i] = &e->natives[i];
	qsort(sorted, count, sizeof(*sorted), by_name);
	json_begin_object(w);
	for (size_t i = 0, end; i < count; i = end) {
		for (end = i + 1; end < count && bytes_equal(sorted[end]->name, sorted[i]->name);)
			end++;
		json_key(w, sorted[i]->name);
		if (end - i > 1)
			json_begin_array(w);
		for (size_t k = i; k < end; k++)
			put_native(w, sorted[k]);
		if (end - i > 1)
			json_end_array(w);
	}
	json_end_object(w);
	free(sorted);
}

void encoder_json_field(struct json_writer *w, const struct event *e, enum field field)
{
	const union field_value *value = &e->values[field];
	char scratch[FIELD_TEXT_SIZE];

	switch (field_def(field)->type) {
	case TYPE_NUMBER:
		json_number(w, value->number);
		break;
	case TYPE_BOOL:
		json_bool(w, value->number);
		break;
	case TYPE_LIST:
		json_begin_array(w);
		for (size_t i = 0; i < value->list.count; i++)
			json_string(w, value->list.items[i]);
		json_end_array(w);
		break;
	default:
		json_string(w, field_text(field, value, scratch));
	}
}
