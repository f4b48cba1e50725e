#include "taint/markup.h"

/* Whether the bytes before the newest `skip` end with the text, ignoring case. */
static bool ends_with(const struct ngram *g, const char *text, size_t skip)
{
	size_t len = strlen(text);

	for (size_t i = 0; i < len; i++)
		if (ascii_lower(ngram_byte(g, skip + i)) != (uint8_t)text[len - 1 - i])
			return false;
	return true;
}

/* The attributes of these tags are much the same on every page. */
static bool is_plain_tag(const struct ngram *g)
{
	static const char *const tags[] = { "<!doctype", "<?xml",  "<html", "<meta", "<link",
		                            "<script",   "<style", "<body", "<div",  "<svg" };

	for (size_t i = 0; i < COUNT_OF(tags); i++)
		if (ends_with(g, tags[i], 1))
			return true;
	return false;
}

void markup_take(struct markup *o, const struct ngram *g)
{
	uint8_t c = ngram_byte(g, 0);
	bool blank = c <= ' ';

	if (!o->started && !blank) {
		o->started = true;
		o->is_markup = c == '<';
	}
	if (c == '<')
		o->tag = IN_TAG_NAME;
	else if (blank && o->tag == IN_TAG_NAME)
		o->tag = is_plain_tag(g) ? IN_PLAIN_TAG : IN_TELLING_TAG;
	o->content =
		o->content << 1 | (!blank && (o->tag == OUTSIDE_TAG || o->tag == IN_TELLING_TAG));
	if (c == '>')
		o->tag = OUTSIDE_TAG;

	if (blank || c == '"' || c == '\'' || c == '<' || c == '>')
		o->link_length = 0;
	else if (o->link_length)
		o->link_length++;
	else if (c == ':' && (ends_with(g, "http:", 0) || ends_with(g, "https:", 0)))
		o->link_length = ends_with(g, "s:", 0) ? strlen("https:") : strlen("http:");
}
