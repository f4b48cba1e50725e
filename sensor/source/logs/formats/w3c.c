/* The W3C extended log of IIS, proxies and CloudFront. #Fields names the columns, and may change.
 */
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

#define DATE_LENGTH (sizeof("2026-01-01") - 1)

struct w3c {
	struct columns columns;
	uint8_t date[DATE_LENGTH]; /* of #Date, for lines that have only a time */
};

static bool recognise_line(struct bytes line)
{
	return bytes_starts(line, BYTES("#Fields:"));
}

static void read_directive(struct w3c *w, struct bytes line)
{
	struct bytes name = bytes_split(&line, ':');

	line = bytes_trim(line);
	if (bytes_equal(name, BYTES("#Fields")))
		columns_from_words(&w->columns, line);
	else if (bytes_equal(name, BYTES("#Date")) && line.len >= DATE_LENGTH)
		memcpy(w->date, line.p, DATE_LENGTH);
}

/* IIS writes a space as a plus. */
static void restore_spaces(struct record *r, enum field f)
{
	struct bytes text = event_text(&r->event, f);
	uint8_t *copy = bytes_find(text, ' ') == text.len && text.len
	                        ? arena_alloc(&r->event.arena, text.len)
	                        : NULL;

	for (size_t i = 0; copy && i < text.len; i++)
		copy[i] = text.p[i] == '+' ? ' ' : text.p[i];
	if (copy)
		event_set_text(&r->event, f, bytes_make(copy, text.len));
}

static struct bytes either(const struct record *r, struct bytes name, struct bytes other)
{
	struct bytes value = convert_value(r, name);

	return value.p ? value : convert_value(r, other);
}

static struct bytes target_of(struct record *r)
{
	struct bytes whole = either(r, BYTES("cs-uri"), BYTES("c-uri"));
	struct bytes query = convert_value(r, BYTES("cs-uri-query"));
	const struct bytes parts[] = { either(r, BYTES("cs-uri-stem"), BYTES("cs-uri-path")),
		                       BYTES("?"),
		                       bytes_after(query, bytes_starts(query, BYTES("?"))) };

	return whole.p ? whole : arena_join(&r->event.arena, parts, query.p ? 3 : 1);
}

static void make_request(struct record *r)
{
	static const struct conversion table[] = {
		CONVERT("c-ip", SOURCE_IP),
		CONVERT("c-port", SOURCE_PORT),
		CONVERT("r-ip", DESTINATION_IP),
		CONVERT("r-port", DESTINATION_PORT),
		CONVERT("cs-method", HTTP_METHOD),
		CONVERT("cs-version", HTTP_VERSION),
		CONVERT("sc-status", HTTP_STATUS),
		CONVERT("sc-bytes", HTTP_RESPONSE_BYTES),
		CONVERT("cs(User-Agent)", HTTP_USER_AGENT),
		CONVERT("c-agent", HTTP_USER_AGENT),
		CONVERT("cs(Referer)", HTTP_REFERRER),
		CONVERT("cs(Cookie)", HTTP_COOKIE),
	};
	static const struct conversion server[] = { CONVERT("s-ip", DESTINATION_IP),
		                                    CONVERT("s-port", DESTINATION_PORT) };
	struct bytes target = target_of(r);
	/* A server logs where it listens; a proxy, where it was asked to go. */
	bool received = either(r, BYTES("s-port"), BYTES("x-edge-location")).p &&
	                bytes_starts(target, BYTES("/"));

	convert_fields(r, table, COUNT_OF(table));
	if (received)
		convert_fields(r, server, COUNT_OF(server));
	restore_spaces(r, FIELD_HTTP_USER_AGENT);
	if (target.len)
		convert_request(r, target, either(r, BYTES("cs-host"), BYTES("cs(Host)")),
		                !received);
	r->blind = received ? NULL : BLIND_NO_PROCESS;
}

/* A quote or bracket that a client sent is no syntax here, unless quotes enclose the whole word. */
static struct bytes next_plain_word(struct bytes *rest)
{
	struct bytes b = bytes_trim(*rest);
	struct bytes word = bytes_first(b, bytes_find(bytes_first(b, bytes_find(b, ' ')), '\t'));

	*rest = bytes_after(b, word.len);
	if (word.len > 1 && word.p[0] == '"' && word.p[word.len - 1] == '"')
		return bytes_first(bytes_after(word, 1), word.len - 2);
	return word.len ? word : bytes_make(NULL, 0);
}

/* Some writers quote values with spaces. They have more plain words than columns. */
static bool put_values(struct record *r, const struct columns *columns, struct bytes line)
{
	size_t words = 0, count = 0;

	for (struct bytes rest = line; next_plain_word(&rest).p;)
		words++;
	struct bytes (*next)(struct bytes *) =
		words > columns->count ? columns_next_word : next_plain_word;
	for (struct bytes word; (word = next(&line)).p; count++)
		if (count < columns->count)
			columns_put(r, columns->names[count], word);
	return count == columns->count;
}

/* The format has its times in UTC. */
static void read_line(struct record *r, void *state, struct bytes line)
{
	struct w3c *w = state;

	r->skip = columns_is_directive(line);
	if (r->skip) {
		read_directive(w, line);
		return;
	}
	if (!put_values(r, &w->columns, line)) {
		r->problem = "it has not as many values as the last #Fields line has names";
		return;
	}
	struct bytes date = convert_value(r, BYTES("date"));
	const struct bytes parts[] = { date.p ? date
		                              : bytes_make(w->date, w->date[0] ? DATE_LENGTH : 0),
		                       BYTES(" "), convert_value(r, BYTES("time")), BYTES(" UTC") };
	if (parts[2].len)
		record_set_time(r, arena_join(&r->event.arena, parts, COUNT_OF(parts)));
	make_request(r);
}

static void release(void *state)
{
	columns_clear(&((struct w3c *)state)->columns);
}

const struct log_format log_format_w3c = { .name = "w3c",
	                                   .recognise_line = recognise_line,
	                                   .read_line = read_line,
	                                   .is_header = columns_is_directive,
	                                   .state_size = sizeof(struct w3c),
	                                   .release = release };
