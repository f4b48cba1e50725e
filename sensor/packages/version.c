#include "packages/version.h"

#define MAX_RELEASE (VERSION_MAX_LENGTH / 2)
#define MAX_NUMBER (INT64_MAX - 1)

/* A version of PEP 440 is this row of numbers, and two compare as their rows do. */
enum {
	EPOCH,
	RELEASE,
	PHASE = RELEASE + MAX_RELEASE,
	PRE,
	POST, /* -1 if it has none */
	DEV,  /* INT64_MAX if it has none */
	KEY_SIZE
};

enum phase {
	PHASE_DEV,
	PHASE_ALPHA,
	PHASE_BETA,
	PHASE_CANDIDATE,
	PHASE_FINAL
};

static bool take_word(struct bytes *text, const char *word)
{
	bool found = bytes_starts_nocase(*text, bytes_of(word));

	if (found)
		*text = bytes_after(*text, strlen(word));
	return found;
}

static bool take_separator(struct bytes *text)
{
	return take_word(text, ".") || take_word(text, "-") || take_word(text, "_");
}

/* Takes the prefix and the number that follows it, or nothing. */
static bool take_number(struct bytes *text, const char *prefix, int64_t *out)
{
	struct bytes rest = *text;
	size_t digits = 0;
	uint64_t number;

	if (!take_word(&rest, prefix))
		return false;
	while (digits < rest.len && ascii_is_digit(rest.p[digits]))
		digits++;
	if (!bytes_to_number(bytes_first(rest, digits), MAX_NUMBER, &number))
		return false;
	*text = bytes_after(rest, digits);
	*out = (int64_t)number;
	return true;
}

/* Such as ".post2". Both separators and the number may be left out. */
static bool take_segment(struct bytes *text, const char *word, int64_t *number)
{
	struct bytes rest = *text;

	take_separator(&rest);
	if (!take_word(&rest, word))
		return false;
	take_separator(&rest);
	if (!take_number(&rest, "", number))
		*number = 0;
	*text = rest;
	return true;
}

/* Runs of letters and digits, with one of the separators between each two. */
static bool is_label(struct bytes text, const char *separators, bool with_hyphens)
{
	bool in_run = false;

	for (size_t i = 0; i < text.len; i++) {
		uint8_t c = text.p[i];
		bool plain = ascii_is_letter(c) || ascii_is_digit(c) || (with_hyphens && c == '-');

		if (!plain && !(in_run && c && strchr(separators, c)))
			return false;
		in_run = plain;
	}
	return in_run;
}

static void take_suffixes(struct bytes *text, int64_t key[KEY_SIZE])
{
	static const struct {
		const char *word; /* before those that it starts with */
		enum phase phase;
	} phases[] = { { "alpha", PHASE_ALPHA },       { "a", PHASE_ALPHA },
		       { "beta", PHASE_BETA },         { "b", PHASE_BETA },
		       { "preview", PHASE_CANDIDATE }, { "pre", PHASE_CANDIDATE },
		       { "rc", PHASE_CANDIDATE },      { "c", PHASE_CANDIDATE } };

	key[PHASE] = PHASE_FINAL;
	key[DEV] = INT64_MAX;
	for (size_t i = 0; i < COUNT_OF(phases) && key[PHASE] == PHASE_FINAL; i++)
		if (take_segment(text, phases[i].word, &key[PRE]))
			key[PHASE] = phases[i].phase;
	if (!take_number(text, "-", &key[POST]) && !take_segment(text, "post", &key[POST]) &&
	    !take_segment(text, "rev", &key[POST]) && !take_segment(text, "r", &key[POST]))
		key[POST] = -1;
	/* 1.0.dev1 comes before 1.0a1, but 1.0.post1.dev1 comes after 1.0. */
	if (take_segment(text, "dev", &key[DEV]) && key[PHASE] == PHASE_FINAL && key[POST] < 0)
		key[PHASE] = PHASE_DEV;
}

static bool parse_pep440(struct bytes text, int64_t key[KEY_SIZE])
{
	memset(key, 0, KEY_SIZE * sizeof(*key));
	take_word(&text, "v");
	if (bytes_find(text, '!') < text.len &&
	    (!take_number(&text, "", &key[EPOCH]) || !take_word(&text, "!")))
		return false;
	if (!take_number(&text, "", &key[RELEASE]))
		return false;
	for (size_t i = 1; i < MAX_RELEASE && take_number(&text, ".", &key[RELEASE + i]);)
		i++;
	take_suffixes(&text, key);
	return !text.len || (take_word(&text, "+") && is_label(text, ".-_", false));
}

/* Fills the key's release, and leaves the pre-release's identifiers in `pre`. */
static bool parse_semver(struct bytes text, int64_t key[KEY_SIZE], struct bytes *pre)
{
	size_t plus = bytes_find(text, '+');

	memset(key, 0, KEY_SIZE * sizeof(*key));
	*pre = bytes_first(text, plus);
	return (plus == text.len || is_label(bytes_after(text, plus + 1), ".", true)) &&
	       take_number(pre, "", &key[RELEASE]) && take_number(pre, ".", &key[RELEASE + 1]) &&
	       take_number(pre, ".", &key[RELEASE + 2]) &&
	       (!pre->len || (take_word(pre, "-") && is_label(*pre, ".", true)));
}

static bool parse(enum ecosystem ecosystem, struct bytes text, int64_t key[KEY_SIZE],
                  struct bytes *pre)
{
	*pre = BYTES("");
	return ecosystem == ECOSYSTEM_NPM ? parse_semver(text, key, pre) : parse_pep440(text, key);
}

bool version_is_valid(enum ecosystem ecosystem, struct bytes text)
{
	int64_t key[KEY_SIZE];
	struct bytes pre;

	return text.len && text.len <= VERSION_MAX_LENGTH && parse(ecosystem, text, key, &pre);
}

/* Numbers come before words. */
static int compare_identifiers(struct bytes a, struct bytes b)
{
	uint64_t left, right;

	if (!bytes_to_number(a, MAX_NUMBER, &left))
		left = UINT64_MAX;
	if (!bytes_to_number(b, MAX_NUMBER, &right))
		right = UINT64_MAX;
	if (left != UINT64_MAX || right != UINT64_MAX)
		return (left > right) - (left < right);
	int order = memcmp(a.p, b.p, a.len < b.len ? a.len : b.len);
	return order ? order : (a.len > b.len) - (a.len < b.len);
}

static int compare_prereleases(struct bytes a, struct bytes b)
{
	int order = 0;

	if (!a.len || !b.len)
		return !a.len - !b.len;
	while (!order && a.len && b.len)
		order = compare_identifiers(bytes_split(&a, '.'), bytes_split(&b, '.'));
	return order ? order : !b.len - !a.len;
}

int version_compare(enum ecosystem ecosystem, struct bytes a, struct bytes b)
{
	int64_t left[KEY_SIZE], right[KEY_SIZE];
	struct bytes left_pre, right_pre;

	parse(ecosystem, a, left, &left_pre);
	parse(ecosystem, b, right, &right_pre);
	for (size_t i = 0; i < KEY_SIZE; i++)
		if (left[i] != right[i])
			return left[i] < right[i] ? -1 : 1;
	return compare_prereleases(left_pre, right_pre);
}
