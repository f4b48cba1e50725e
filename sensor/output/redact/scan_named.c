#include "output/redact/scan_named.h"

#define WORD(literal)                                                                              \
	{                                                                                          \
		(const uint8_t *)(literal), sizeof(literal) - 1                                    \
	}
#define MIN_KEY_BODY 12

/* Unrolled, its table becomes comparisons with constants. */
static inline bool ends_in_one_of(struct bytes name, const struct bytes *endings, size_t count)
{
	uint8_t final = ascii_lower(name.p[name.len - 1]);

#pragma GCC unroll 32
	for (size_t i = 0; i < count; i++)
		if (endings[i].p[endings[i].len - 1] == final &&
		    bytes_ends_nocase(name, endings[i]))
			return true;
	return false;
}

/* Only the end counts, so that --token-file and max_tokens name no secret. */
bool scan_is_secret_name(struct bytes name)
{
	static const struct bytes endings[] = {
		WORD("password"),    WORD("passwd"),      WORD("passphrase"), WORD("secret"),
		WORD("token"),       WORD("apikey"),      WORD("accesskey"),  WORD("secretkey"),
		WORD("credential"),  WORD("credentials"), WORD("signature"),  WORD("authorization"),
		WORD("cookie"),      WORD("sessionid"),   WORD("session_id"), WORD("sessid"),
		WORD("requirepass"), WORD("masterauth"),  WORD("pass"),       WORD("pwd"),
		WORD("privatekey"),  WORD("authkey"),
	};
	static const struct bytes harmless[] = {
		WORD("bypass"),    WORD("compass"), WORD("overpass"),
		WORD("multipass"), WORD("askpass"), WORD("oldpwd"),
	};
	static const struct bytes last_words[] = {
		WORD("key"), WORD("pw"),  WORD("auth"), WORD("sig"),    WORD("jwt"),
		WORD("otp"), WORD("pin"), WORD("pat"),  WORD("bearer"),
	};
	size_t last = name.len;
	struct bytes stem = name;

	if (name.len < 2 || bytes_equal(name, BYTES("PWD")))
		return false;
	while (stem.len > 1 && ascii_is_digit(stem.p[stem.len - 1])) /* PASSWORD2 */
		stem.len--;
	if (ends_in_one_of(stem, endings, COUNT_OF(endings)))
		return !ends_in_one_of(stem, harmless, COUNT_OF(harmless));
	while (last && ascii_is_letter(name.p[last - 1]) &&
	       !(last < name.len && name.p[last] < 'a' && name.p[last - 1] >= 'a'))
		last--;
#pragma GCC unroll 16
	for (size_t i = 0; i < COUNT_OF(last_words); i++)
		if (last_words[i].len == name.len - last &&
		    bytes_equal_nocase(bytes_after(name, last), last_words[i]))
			return true;
	return false;
}

static inline __attribute__((always_inline)) size_t skip(struct scan s, size_t at, const char *set)
{
	while (at < s.len && scan_is_one_of(s.p[at], set))
		at++;
	return at;
}

static bool is_login_scheme(struct bytes word)
{
	static const struct bytes schemes[] = {
		WORD("bearer"),    WORD("basic"),  WORD("token"), WORD("apikey"),
		WORD("negotiate"), WORD("digest"), WORD("ntlm"),  WORD("oauth"),
	};

	for (size_t i = 0; i < COUNT_OF(schemes); i++)
		if (bytes_equal_nocase(word, schemes[i]))
			return true;
	return false;
}

/* Withholds the value that starts at `at`, and returns where it ends. */
static size_t withhold_value(struct scan s, size_t at, const char *parameter_ends)
{
	size_t end;

	/* Python's b'...' and the shell's $'...'. */
	if (!parameter_ends && at + 2 < s.len && scan_is_one_of(s.p[at], "bfru$") &&
	    scan_is_one_of(s.p[at + 1], "\"'"))
		at++;
	if (at < s.len && scan_is_one_of(s.p[at], "\"'")) {
		const char quote[] = { (char)s.p[at++], '\0' };

		end = scan_until(s, at, quote);
		while (end < s.len && s.p[end - 1] == '\\')
			end = scan_until(s, end + 1, quote);
	} else if (parameter_ends) {
		end = scan_until(s, at, parameter_ends);
	} else {
		end = scan_until(s, at, SPACE);
		if (end < s.len && is_login_scheme(scan_bytes(s, at, end)))
			end = scan_until(s, at = skip(s, end, SPACE), SPACE);
		while (end > at && end < s.len && s.p[end - 1] == ';') /* further cookies */
			end = scan_until(s, end + 1, SPACE);
		while (end > at && scan_is_one_of(s.p[end - 1], "\"'"))
			end--;
	}
	scan_withhold(s, at, end);
	return end;
}

static bool is_option_or_url(struct bytes word)
{
	return bytes_starts(word, BYTES("-")) || bytes_starts(word, BYTES("http"));
}

/* Any word may be a scheme, and a token or a list of parameters follows it (RFC 9110, 11.4). */
static size_t withhold_authorization(struct scan s, size_t at)
{
	size_t end = scan_until(s, at, "\"'" SPACE), next = skip(s, end, " ");
	bool known = is_login_scheme(scan_bytes(s, at, end)), quoted = false;

	if (next == end || (!known && is_option_or_url(scan_bytes(s, next, s.len))))
		return withhold_value(s, at, NULL);
	for (end = next; end < s.len; end++) {
		if (s.p[end] == '"' && (quoted || s.p[end - 1] == '=' || s.p[end - 1] == '\\'))
			quoted = !quoted;
		else if (!quoted && scan_is_one_of(s.p[end], SPACE) && s.p[end - 1] != ',')
			break;
	}
	while (end > next && scan_is_one_of(s.p[end - 1], "\"'"))
		end--;
	scan_withhold(s, known ? next : at, end);
	return end;
}

/* Where the value starts if the word is a secret's name, or else 0. */
static size_t find_value(struct scan s, size_t from, size_t end)
{
	struct bytes name = scan_bytes(s, from, end);
	size_t at = skip(s, end, "\\\"']"), sign = skip(s, at, " ");

	if (sign == s.len)
		return 0;
	if (s.p[sign] == '=' || s.p[sign] == ':') {
		if (!scan_is_secret_name(name) ||
		    bytes_starts(scan_bytes(s, sign, s.len), BYTES("://")))
			return 0;
		/* In `TOKEN= make` the value is empty. */
		return s.p[sign] == '=' && sign == end ? sign + 1 : skip(s, sign + 1, " ");
	}
	if (at != end || sign == end || bytes_starts(scan_bytes(s, sign, s.len), BYTES("--")))
		return 0;
	if (name.p[0] == '-')
		return !bytes_starts(name, BYTES("--no-")) && scan_is_secret_name(name) ? sign : 0;
	/* As in `aws configure set aws_secret_access_key X`, but not `gh auth login`. */
	bool is_setting = bytes_find(name, '_') < name.len && !(from && s.p[from - 1] == '/');
	return bytes_equal_nocase(name, BYTES("bearer")) ||
	                       (is_setting && scan_is_secret_name(name))
	               ? sign
	               : 0;
}

static bool has_key_shape(struct bytes word)
{
	static const struct bytes prefixes[] = {
		WORD("AKIA"),     WORD("ASIA"),        WORD("AIza"),  WORD("ghp_"),
		WORD("gho_"),     WORD("ghs_"),        WORD("ghu_"),  WORD("ghr_"),
		WORD("glpat-"),   WORD("github_pat_"), WORD("sk-"),   WORD("sk_live_"),
		WORD("rk_live_"), WORD("xoxb-"),       WORD("xoxp-"), WORD("xapp-"),
		WORD("hf_"),      WORD("npm_"),        WORD("hvs."),  WORD("ya29."),
		WORD("eyJ"),
	};

	for (size_t i = 0; word.len > MIN_KEY_BODY && i < COUNT_OF(prefixes); i++) {
		if (word.p[0] != prefixes[i].p[0] || !bytes_starts(word, prefixes[i]) ||
		    word.len < prefixes[i].len + MIN_KEY_BODY)
			continue;
		/* Unlike hf_hub_download and npm_config_registry, a key has digits or capitals. */
		for (size_t at = prefixes[i].len; at < word.len; at++)
			if (scan_is_alnum(word.p[at]) && word.p[at] < 'a')
				return true;
	}
	return false;
}

static bool is_in_word(uint8_t c)
{
	return scan_is_alnum(c) || c == '_' || c == '-' || c == '.';
}

/* What ends the value of the name at `from`, if that is a URL's parameter; otherwise NULL. */
static const char *ends_of(struct scan s, size_t from, bool in_query)
{
	if (in_query)
		return "&";
	return from && scan_is_one_of(s.p[from - 1], "?&") ? "&\"'" SPACE : NULL;
}

void scan_named(struct scan s, bool in_query)
{
	for (size_t at = 0; at < s.len; at++) {
		size_t from = at;

		while (at < s.len && is_in_word(s.p[at]))
			at++;
		if (at == from)
			continue;
		if (has_key_shape(scan_bytes(s, from, at)))
			scan_withhold(s, from, at);
		size_t value = find_value(s, from, at);
		if (!value)
			continue;
		const char *ends = ends_of(s, from, in_query);
		bool is_header =
			!ends && bytes_ends_nocase(scan_bytes(s, from, at), BYTES("authorization"));

		at = is_header ? withhold_authorization(s, value) : withhold_value(s, value, ends);
	}
}

enum option_value {
	LOGIN,    /* USER:PASSWORD */
	ACCOUNT,  /* the same, or UID:GID */
	SECRET,   /* attached to the option, or the next word */
	ATTACHED, /* only attached */
	PAYLOAD,  /* what a client sends; a secret only where there is a leak */
};

static const struct secret_option {
	struct bytes program; /* the start of an earlier word's file name, or empty for any */
	struct bytes name;
	enum option_value value;
} options[] = {
	{ WORD("curl"), WORD("-u"), LOGIN },
	{ WORD("curl"), WORD("--user"), LOGIN },
	{ WORD(""), WORD("-u"), ACCOUNT },
	{ WORD(""), WORD("-U"), LOGIN },
	{ WORD(""), WORD("--user"), ACCOUNT },
	{ WORD(""), WORD("--proxy-user"), LOGIN },
	{ WORD("mysql"), WORD("-p"), ATTACHED },
	{ WORD("mariadb"), WORD("-p"), ATTACHED },
	{ WORD("mongo"), WORD("-p"), SECRET },
	{ WORD("sshpass"), WORD("-p"), SECRET },
	{ WORD("login"), WORD("-p"), SECRET },
	{ WORD("redis-"), WORD("-a"), SECRET },
	{ WORD("ldap"), WORD("-w"), SECRET },
	{ WORD("curl"), WORD("-b"), SECRET },
	{ WORD("curl"), WORD("-d"), PAYLOAD },
	{ WORD("curl"), WORD("-F"), PAYLOAD },
	{ WORD("curl"), WORD("-H"), PAYLOAD },
	{ WORD("curl"), WORD("-A"), PAYLOAD },
	{ WORD(""), WORD("--data"), PAYLOAD },
	{ WORD(""), WORD("--data-raw"), PAYLOAD },
	{ WORD(""), WORD("--data-binary"), PAYLOAD },
	{ WORD(""), WORD("--data-urlencode"), PAYLOAD },
	{ WORD(""), WORD("--json"), PAYLOAD },
	{ WORD(""), WORD("--form"), PAYLOAD },
	{ WORD(""), WORD("--header"), PAYLOAD },
	{ WORD(""), WORD("--user-agent"), PAYLOAD },
	{ WORD(""), WORD("--post-data"), PAYLOAD },
};

_Static_assert(COUNT_OF(options) <= 64, "a set of options is one word");

/* The rows whose program the word names. */
static uint64_t options_of(struct bytes word)
{
	struct bytes name = bytes_basename(word);
	uint64_t rows = 0;

	while (name.len && scan_is_one_of(name.p[0], "\"'("))
		name = bytes_after(name, 1);
	for (size_t i = 0; name.len && i < COUNT_OF(options); i++)
		if (options[i].program.p[0] == name.p[0] && bytes_starts(name, options[i].program))
			rows |= UINT64_C(1) << i;
	return rows;
}

static bool is_login(const struct secret_option *option)
{
	return option->value == LOGIN || option->value == ACCOUNT;
}

/* How many of the word's bytes are that option, or 0. */
static size_t option_length(const struct secret_option *option, struct bytes word)
{
	size_t len = option->name.len;

	if (bytes_starts(word, option->name)) {
		if (len == 2 || word.len == len)
			return len;
		return word.p[len] == '=' ? len + 1 : 0;
	}
	/* The last of a cluster, as in curl -sSu. */
	bool cluster = is_login(option) && len == 2 && word.len > 2 && word.p[1] != '-' &&
	               word.p[word.len - 1] == option->name.p[1];
	return cluster ? word.len : 0;
}

static size_t withhold_login(struct scan s, size_t at, bool may_be_ids)
{
	size_t end = scan_until(s, at, SPACE), colon = scan_until(scan_part(s, 0, end), at, ":%");
	uint64_t id;

	if (colon == end) {
		/* Samba's USER%PASSWORD reads as an escape if two hex digits follow. */
		const uint8_t *escape =
			may_be_ids ? NULL : memchr(s.marks + at, SCAN_ESCAPED, end - at);

		return escape ? withhold_value(s, (size_t)(escape - s.marks), NULL) : 0;
	}
	if (bytes_starts(scan_bytes(s, colon, end), BYTES("://")) ||
	    (may_be_ids && bytes_to_number(scan_bytes(s, at, colon), UINT32_MAX, &id) &&
	     bytes_to_number(scan_bytes(s, colon + 1, end), UINT32_MAX, &id)))
		return 0;
	return withhold_value(s, colon + 1, NULL);
}

/* Arguments are joined by spaces, so a payload may go on up to the next option or URL. */
static size_t withhold_payload(struct scan s, size_t at)
{
	size_t end = scan_until(s, at, SPACE);

	while (end < s.len) {
		struct bytes word = scan_bytes(s, end + 1, scan_until(s, end + 1, SPACE));

		if (is_option_or_url(word))
			break;
		end += 1 + word.len;
	}
	scan_withhold(s, at, end);
	return end;
}

/* Returns where the option's secret ends, or 0. */
static size_t apply_option(struct scan s, const struct secret_option *option, size_t at, bool leak)
{
	size_t value = skip(s, at, SPACE);

	if (is_login(option))
		return withhold_login(s, value, option->value == ACCOUNT);
	if (option->value == PAYLOAD)
		return leak ? withhold_payload(s, value) : 0;
	return option->value == SECRET || value == at ? withhold_value(s, value, NULL) : 0;
}

static bool has_option(struct scan s)
{
	for (size_t at = 0; (at += bytes_find(scan_bytes(s, at, s.len), '-')) < s.len; at++)
		if (!at || scan_is_one_of(s.p[at - 1], SPACE))
			return true;
	return false;
}

void scan_options(struct scan s, bool leak)
{
	uint64_t rows = 0;

	if (!has_option(s))
		return;
	for (size_t at = 0, end; at < s.len; at = end + 1) {
		end = scan_until(s, at, SPACE);
		struct bytes word = scan_bytes(s, at, end);

		if (!bytes_starts(word, BYTES("-"))) {
			rows |= options_of(word);
			continue;
		}
		for (size_t i = 0; i < COUNT_OF(options); i++) {
			size_t len = option_length(&options[i], word);

			if (len && (!options[i].program.len || (rows >> i & 1))) {
				size_t done = apply_option(s, &options[i], at + len, leak);

				end = done > end ? done : end;
				break;
			}
		}
	}
}
