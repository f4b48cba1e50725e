#include "taint/secrets.h"

#include "base/buffer.h"
#include "enrich/alphabet.h"

#define SHORTEST_UNNAMED 20
#define SHORTEST_DOCUMENT 16

struct picker {
	struct taint *taint;
	const struct knowledge *knowledge;
	struct bytes agent;
	const struct origin_facts *from;
	bool only_named;       /* random characters alone make no secret */
	struct bytes provider; /* whose metadata service issued what has no other issuer */
};

/* The shape of a value says more than its name, which programs borrow for compatible services. */
static struct bytes issuer_of(const struct picker *p, struct bytes name, struct bytes value)
{
	EACH_ROW(row, p->knowledge->credentials)
		if (globs_match(&row->values, value))
			return row->name;
	EACH_ROW(row, p->knowledge->credentials)
		if (globs_match(&row->names, name))
			return row->name;
	return BYTES("");
}

static void add(const struct picker *p, struct bytes name, struct bytes value, enum texture texture)
{
	struct origin_facts facts = *p->from;

	facts.sensitivity = DATA_CREDENTIAL;
	facts.issuer = issuer_of(p, name, value);
	facts.issuer = facts.issuer.len ? facts.issuer : p->provider;
	facts.issuer = facts.issuer.len ? facts.issuer : issuer_of(p, facts.url, value);
	struct taint_origin *origin = value.len >= WINDOW_BYTES ? origin_new(&facts) : NULL;
	if (origin)
		taint_add_secret(p->taint, p->agent, origin, spans_secret_part(value), texture);
	origin_release(origin);
}

static bool is_excepted(const struct knowledge *k, struct bytes name)
{
	EACH_ROW(row, k->secret_variables)
		if (globs_match(&row->exceptions, name))
			return true;
	return false;
}

static bool is_secret_name(const struct knowledge *k, struct bytes name)
{
	EACH_ROW(row, k->secret_variables)
		if (globs_match(&row->names, name))
			return !is_excepted(k, name);
	return false;
}

static void take_span(void *context, const struct span *span)
{
	const struct picker *p = context;
	bool unnamed = span->texture == TEXTURE_KEY && !span->in_link && !p->only_named &&
	               span->text.len >= SHORTEST_UNNAMED && span->text.p[0] != '/';

	if (is_excepted(p->knowledge, span->name))
		return;
	/* Base64 of "-----BEGIN", as a kubeconfig holds its key. */
	if (span->texture == TEXTURE_BLOCK ||
	    (span->texture == TEXTURE_SECRET && bytes_starts(span->text, BYTES("LS0tLS1CRUdJT"))))
		add(p, span->name, span->text, TEXTURE_BLOCK);
	else if (span->texture == TEXTURE_SECRET || unnamed)
		add(p, span->name, span->text, TEXTURE_SECRET);
}

static struct bytes unquoted(struct bytes value)
{
	value = bytes_trim(value);
	if (!value.len || (value.p[0] != '"' && value.p[0] != '\''))
		return bytes_trim(bytes_first(value, bytes_search(value, BYTES(" #"))));
	struct bytes rest = bytes_after(value, 1);
	return bytes_split(&rest, value.p[0]);
}

/* Returns whether the whole value is a secret. If not, parts of it may be. */
static bool take_variable(const struct picker *p, struct bytes name, struct bytes value)
{
	bool structured = bytes_starts(value, BYTES("{")) || bytes_starts(value, BYTES("-----"));

	if (structured || spans_is_reference(value) || is_excepted(p->knowledge, name) ||
	    (!is_secret_name(p->knowledge, name) && !issuer_of(p, name, value).len))
		return false;
	add(p, name, value, TEXTURE_SECRET);
	return true;
}

static struct bytes next_word(struct bytes *rest)
{
	size_t len = 0;

	*rest = bytes_trim(*rest);
	while (len < rest->len && rest->p[len] > ' ')
		len++;
	struct bytes word = bytes_first(*rest, len);
	*rest = bytes_after(*rest, len);
	return word;
}

/* The forms whose values may be any text: NAME=VALUE, and the lines of .pgpass and .netrc. */
static void take_line(const struct picker *p, struct bytes line)
{
	struct bytes value = line, names = bytes_split(&value, '='), name = { 0 };

	if (bytes_ends(p->from->url, BYTES("pgpass"))) {
		for (size_t i = 0; i < 4; i++)
			bytes_split(&line, ':');
		add(p, BYTES(""), bytes_trim(line), TEXTURE_SECRET);
	} else if (bytes_ends(p->from->url, BYTES("netrc"))) {
		while (line.len)
			if (bytes_equal(next_word(&line), BYTES("password")))
				add(p, BYTES(""), unquoted(next_word(&line)), TEXTURE_SECRET);
	} else if (value.len) {
		for (struct bytes word; (word = next_word(&names)).len;)
			name = word;
		if (bytes_find(name, ':') == name.len && bytes_find(name, '"') == name.len)
			take_variable(p, name, unquoted(value));
	}
}

/* A token file, or an answer that is only a token. */
static bool is_one_word(struct bytes text)
{
	while (bytes_ends(text, BYTES("=")))
		text.len--;
	for (size_t at = 0; at < text.len; at++)
		if (text.p[at] <= ' ' || strchr("\"=:<", text.p[at]))
			return false;
	return true;
}

/* Azure and Oracle give user data in base64. False if the word stands for no text of lines. */
static bool decode_document(struct bytes word, struct buffer *out)
{
	for (uint32_t at = 0, held = 0, bits = 0; at < word.len && word.p[at] != '='; at++) {
		int value = alphabet_value(ALPHABET_BASE64, word.p[at]);

		if (value < 0)
			return false;
		held = held << 6 | (uint32_t)value;
		if ((bits += 6) < 8)
			continue;
		uint8_t c = (uint8_t)(held >> (bits -= 8));
		if (c < ' ' && c != '\n' && c != '\r' && c != '\t')
			return false;
		buffer_add_byte(out, c);
	}
	return !out->failed && out->len >= SHORTEST_DOCUMENT && !is_one_word(buffer_bytes(out));
}

static void take_document(struct picker *p, struct bytes text)
{
	for (struct bytes rest = text; rest.len;)
		take_line(p, bytes_split(&rest, '\n'));
	spans_find(text, take_span, p);
}

static void take_word(struct picker *p, struct bytes word)
{
	struct buffer decoded = { 0 };

	/* A metadata service also lists the names of roles so. */
	if (bytes_starts(p->from->url, BYTES("file:")) ||
	    (word.len >= SHORTEST_UNNAMED && spans_switches(word) * 3 >= word.len))
		add(p, BYTES(""), word, TEXTURE_SECRET);
	p->provider = BYTES("");
	if (decode_document(word, &decoded))
		take_document(p, buffer_bytes(&decoded));
	buffer_free(&decoded);
}

void secrets_add(struct taint *t, const struct knowledge *k, struct bytes agent,
                 const struct origin_facts *from, struct bytes text)
{
	const bool is_variable = bytes_starts(from->url, BYTES("env:"));
	struct picker p = { t, k, agent, from, is_variable, from->issuer };

	text = bytes_trim(bytes_after(text, bytes_starts(text, BYTES("\xef\xbb\xbf")) ? 3 : 0));
	if (is_variable) {
		if (!take_variable(&p, bytes_after(from->url, strlen("env:")), text))
			spans_find(text, take_span, &p);
	} else if (is_one_word(text)) {
		take_word(&p, text);
	} else {
		/* A provider issues its own in JSON. Other text is user data, with anyone's keys.
		 */
		if (!bytes_starts(text, BYTES("{")))
			p.provider = BYTES("");
		take_document(&p, text);
	}
}
