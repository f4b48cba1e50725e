#include "output/format/encoder_table.h"

static const struct {
	const char *name;
	const struct encoder_ops *ops;
} encoder_types[] = {
	{ "text", &text_encoder_ops },
	{ "ecs", &ecs_encoder_ops },
	{ "ocsf", &ocsf_encoder_ops },
	{ "cef", &cef_encoder_ops },
};

int encoder_find(const struct encoder_ops **out, const char *name, struct error *error)
{
	struct buffer names = { 0 };

	for (size_t i = 0; i < COUNT_OF(encoder_types); i++) {
		if (bytes_equal_nocase(bytes_of(name), bytes_of(encoder_types[i].name))) {
			*out = encoder_types[i].ops;
			return 0;
		}
	}
	for (size_t i = 0; i < COUNT_OF(encoder_types); i++)
		buffer_printf(&names, "%s%s", i ? ", " : "", encoder_types[i].name);
	error_format(error, "unknown format '%s'; the formats are %s%s", name, buffer_text(&names),
	             strcasestr(name, "json") ? ". For JSON, use ecs" : "");
	buffer_free(&names);
	return -EINVAL;
}
