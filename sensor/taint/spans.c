#include "taint/spans.h"

#include "taint/window.h"

#define MAX_VALUE 8192
#define MAX_TAG 512

struct finder {
	struct bytes text;
	size_t link_end;
	void (*take)(void *context, const struct span *span);
	void *context;
};

enum character {
	SEPARATOR,
	LOWER,
	UPPER,
	DIGIT,
	SYMBOL,
	DELIMITER
};

static enum character character_of(uint8_t c)
{
	if (c >= 'a' && c <= 'z')
		return LOWER;
	if (c >= 'A' && c <= 'Z')
		return UPPER;
	if (c >= '0' && c <= '9')
		return DIGIT;
	if (c <= ' ' || c >= 0x7f)
		return DELIMITER;
	return strchr("-_./+{}", c) ? SEPARATOR : strchr("!@#$%^*?~", c) ? SYMBOL : DELIMITER;
}

static bool is_one_of(struct bytes text, size_t at, const char *set)
{
	return at < text.len && text.p[at] && strchr(set, text.p[at]);
}

static size_t skip(struct bytes text, size_t at, const char *set)
{
	while (is_one_of(text, at, set))
		at++;
	return at;
}

/* The text from `at` on, up to a control character or one of the set. */
static struct bytes until(struct bytes text, size_t at, const char *set)
{
	struct bytes rest = bytes_first(bytes_after(text, at), MAX_VALUE);
	size_t len = 0;

	while (len < rest.len && rest.p[len] >= ' ' && !strchr(set, rest.p[len]))
		len++;
	return bytes_first(rest, len);
}

static size_t end_of(const struct finder *f, struct bytes part)
{
	return (size_t)(part.p - f->text.p) + part.len;
}

static bool starts_word(struct bytes text, size_t at)
{
	return at + 2 < text.len && character_of(text.p[at]) == UPPER &&
	       character_of(text.p[at + 1]) == LOWER && character_of(text.p[at + 2]) == LOWER;
}

size_t spans_switches(struct bytes text)
{
	enum character before = SEPARATOR;
	size_t count = 0;

	for (size_t at = 0; at < text.len; at++) {
		enum character now = character_of(text.p[at]);

		if (before == LOWER && now == UPPER)
			count += !starts_word(text, at);
		else if (before == UPPER && now == LOWER)
			count += !starts_word(text, at - 1);
		else
			count += before != now && before % DELIMITER && now % DELIMITER;
		before = now;
	}
	return count;
}

/* Ignores case, and the dashes and underscores of the name. */
static bool ends_with_any(struct bytes name, const char *const *words, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t left = strlen(words[i]);

		for (size_t at = name.len; at && left; at--) {
			if (name.p[at - 1] == '-' || name.p[at - 1] == '_')
				continue;
			if (ascii_lower(name.p[at - 1]) != (uint8_t)words[i][left - 1])
				break;
			left--;
		}
		if (!left)
			return true;
	}
	return false;
}

enum naming {
	NAMES_NOTHING,
	NAMES_MAYBE, /* a secret, if the value is more than words */
	NAMES_SECRET
};

static enum naming naming_of(struct bytes name)
{
	static const char *const sure[] = { "password", "passwd",    "passphrase", "secret",
		                            "apikey",   "accesskey", "secretkey",  "privatekey" };
	static const char *const maybe[] = { "token", "key",    "keydata",       "auth",
		                             "pass",  "pwd",    "authorization", "credential",
		                             "basic", "bearer", "credentials" };
	static const char *const never[] = { "publickey",         "pubkey",       "publishablekey",
		                             "pagetoken",         "nexttoken",    "cachekey",
		                             "continuationtoken", "partitionkey", "idempotencykey",
		                             "objectkey",         "sortkey",      "websocketkey" };

	/* The last letters of those words. */
	if (name.len < 3 || !strchr("adehlnrstycADEHLNRSTYC", name.p[name.len - 1]))
		return NAMES_NOTHING;
	if (ends_with_any(name, sure, COUNT_OF(sure)))
		return NAMES_SECRET;
	return ends_with_any(name, maybe, COUNT_OF(maybe)) &&
	                       !ends_with_any(name, never, COUNT_OF(never))
	               ? NAMES_MAYBE
	               : NAMES_NOTHING;
}

bool spans_names_secret(struct bytes name)
{
	return naming_of(name) != NAMES_NOTHING;
}

struct bytes spans_secret_part(struct bytes value)
{
	if (!bytes_starts(value, BYTES("eyJ")))
		return value;
	struct bytes last = bytes_after(value, bytes_find_last(value, '.') + 1);
	return last.len >= WINDOW_BYTES ? last : value;
}

static void emit(const struct finder *f, struct bytes text, struct bytes name, enum texture texture,
                 bool in_link)
{
	if (text.len >= WINDOW_BYTES)
		f->take(f->context, &(struct span){ text, name, texture, in_link });
}

static bool is_uuid(struct bytes token)
{
	size_t at = bytes_find(token, '-');

	return token.len <= 40 && at >= 8 && at + 28 <= token.len && token.p[at + 5] == '-' &&
	       token.p[at + 10] == '-' && token.p[at + 15] == '-';
}

static enum texture texture_of(struct bytes token, struct bytes name)
{
	static const char *const ids[] = { "id", "ids", "etag", "cursor" };
	size_t counts[DELIMITER] = { 0 }, switches = spans_switches(token), beyond_hex = 0,
	       most = 0;

	if (switches < 3 || is_uuid(token) || ends_with_any(name, ids, COUNT_OF(ids)))
		return TEXTURE_PROSE;
	for (size_t at = 0, part = 0; at < token.len; at++) {
		enum character c = character_of(token.p[at]);

		counts[c]++;
		part = c == SEPARATOR ? 0 : part + 1;
		beyond_hex = part ? beyond_hex + (ascii_hex_value(token.p[at]) < 0) : 0;
		most = part >= WINDOW_BYTES && beyond_hex > most ? beyond_hex : most;
	}
	bool dense = switches * 3 >= token.len || switches >= 10;
	if (dense && ((counts[LOWER] > 1 && counts[UPPER] > 1) || most >= 3))
		return TEXTURE_KEY;
	return dense || counts[DIGIT] || counts[SYMBOL] ? TEXTURE_ID : TEXTURE_PROSE;
}

bool spans_is_reference(struct bytes value)
{
	return bytes_search(value, BYTES("://")) < value.len || bytes_starts(value, BYTES("${")) ||
	       bytes_starts(value, BYTES("{{")) ||
	       (is_one_of(value, 0, "/~.") && spans_switches(value) * 4 < value.len);
}

/* Reads the value after a secret's name, which ends at `at`. Returns where to go on. */
static size_t read_named(const struct finder *f, struct bytes name, size_t at)
{
	enum naming naming = naming_of(name);
	const bool in_link = at < f->link_end;

	if (!naming)
		return at;
	size_t sign = skip(f->text, at, "\"' \t"), from = skip(f->text, sign, ":=>");
	bool assigned = from > sign;
	from = skip(f->text, from, " \t");
	bool quoted = is_one_of(f->text, from, "\"'");
	const char quote[] = { (char)(quoted ? f->text.p[from] : 0), 0 };
	struct bytes value = until(f->text, from + quoted,
	                           quoted    ? quote
	                           : in_link ? " \"'<>&"
	                                     : " \"'<;,");

	/* Signed links have tokens, and a store calls the name of each object a key. */
	bool doubtful = naming == NAMES_MAYBE || !assigned;
	if (value.len < WINDOW_BYTES || from == at || spans_is_reference(value) ||
	    (doubtful && (spans_switches(value) < 3 || bytes_find(value, ' ') < value.len)) ||
	    (bytes_equal_nocase(name, BYTES("key")) && bytes_find(value, '.') < value.len))
		return at;
	emit(f, spans_secret_part(value), name, TEXTURE_SECRET, in_link && doubtful);
	return end_of(f, value);
}

/* `at` is that of "://". */
static size_t read_url(struct finder *f, struct bytes scheme, size_t at)
{
	struct bytes authority = until(f->text, at + 3, " \"'<>/");
	struct bytes login = bytes_first(authority, bytes_find_last(authority, '@'));
	size_t colon = bytes_find(login, ':');

	if (at >= f->link_end && (bytes_ends_nocase(scheme, BYTES("http")) ||
	                          bytes_ends_nocase(scheme, BYTES("https")))) {
		struct bytes link = until(f->text, at - scheme.len, " \"'<>");

		f->link_end = end_of(f, link);
		emit(f, link, BYTES(""), TEXTURE_PROSE, true);
	}
	if (login.len < authority.len && (colon < login.len || spans_switches(login) >= 3))
		emit(f, bytes_after(login, colon < login.len ? colon + 1 : 0), BYTES(""),
		     TEXTURE_SECRET, false);
	return at + 3 + authority.len;
}

/* RFC 7468. A certificate or a public key stays prose. */
static size_t read_armour(const struct finder *f, size_t at)
{
	struct bytes label = until(f->text, at + strlen("-----BEGIN"), "-");
	struct bytes body = bytes_after(f->text, skip(f->text, end_of(f, label), "-"));

	body = bytes_first(body, bytes_search(body, BYTES("-----")));
	if (bytes_search(label, BYTES("PRIVATE")) < label.len)
		emit(f, body, BYTES(""), TEXTURE_BLOCK, false);
	return end_of(f, body);
}

/* The attributes of these tags are much the same on every page. */
static void read_tag(const struct finder *f, size_t at)
{
	static const char *const tags[] = { "<!doctype ", "<?xml ",  "<html ", "<meta ", "<link ",
		                            "<script ",   "<style ", "<body ", "<div ",  "<svg " };
	struct bytes tag = bytes_first(bytes_after(f->text, at), MAX_TAG);

	for (size_t i = 0; i < COUNT_OF(tags); i++)
		if (bytes_starts_nocase(tag, bytes_of(tags[i])) && bytes_find(tag, '>') < tag.len)
			emit(f, bytes_first(tag, bytes_find(tag, '>') + 1), BYTES(""),
			     TEXTURE_FRAME, false);
}

void spans_find(struct bytes text, void (*take)(void *context, const struct span *span),
                void *context)
{
	struct finder f = { text, 0, take, context };
	struct bytes name = { 0 };

	for (size_t at = 0; at < text.len;) {
		size_t end = at;

		while (end < text.len && character_of(text.p[end]) != DELIMITER)
			end++;
		struct bytes token = bytes_make(text.p + at, end - at);
		if (!token.len) {
			if (text.p[at] == '<')
				read_tag(&f, at);
			at++;
			continue;
		}
		if (bytes_starts(token, BYTES("-----BEGIN"))) {
			at = read_armour(&f, at);
		} else if (bytes_starts(bytes_after(text, end), BYTES("://"))) {
			at = read_url(&f, token, end);
		} else if ((at = read_named(&f, token, end)) == end && token.len >= WINDOW_BYTES) {
			enum texture texture = texture_of(token, name);

			if (texture != TEXTURE_PROSE)
				emit(&f, spans_secret_part(token), name, texture,
				     end <= f.link_end);
		}
		name = at == end && is_one_of(text, skip(text, end, "\"' "), ":=") ? token
		                                                                   : BYTES("");
	}
}
