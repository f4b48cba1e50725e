#include "output/format/attack.h"

static const struct attack_tag tactics[] = {
	{ ATTACK_TACTIC, "TA0001", "Initial Access" },
	{ ATTACK_TACTIC, "TA0002", "Execution" },
	{ ATTACK_TACTIC, "TA0003", "Persistence" },
	{ ATTACK_TACTIC, "TA0004", "Privilege Escalation" },
	{ ATTACK_TACTIC, "TA0005", "Defense Evasion" },
	{ ATTACK_TACTIC, "TA0005", "Stealth" }, /* its later name */
	{ ATTACK_TACTIC, "TA0006", "Credential Access" },
	{ ATTACK_TACTIC, "TA0007", "Discovery" },
	{ ATTACK_TACTIC, "TA0008", "Lateral Movement" },
	{ ATTACK_TACTIC, "TA0009", "Collection" },
	{ ATTACK_TACTIC, "TA0010", "Exfiltration" },
	{ ATTACK_TACTIC, "TA0011", "Command and Control" },
	{ ATTACK_TACTIC, "TA0040", "Impact" },
	{ ATTACK_TACTIC, "TA0042", "Resource Development" },
	{ ATTACK_TACTIC, "TA0043", "Reconnaissance" },
	{ ATTACK_TACTIC, "TA0112", "Defense Impairment" },
};

/* Tags join words with hyphens, and older ones with underscores. */
static bool is_name(const char *tag, const char *name)
{
	for (; *name; tag++, name++)
		if (*name == ' ' ? *tag != '-' && *tag != '_'
		                 : ascii_lower(*tag) != ascii_lower(*name))
			return false;
	return !*tag;
}

/* In a shape, 0 stands for any digit. */
static bool has_shape(const char *tag, const char *shape)
{
	for (; *shape; tag++, shape++)
		if (*shape == '0' ? !ascii_is_digit(*tag)
		                  : ascii_lower(*tag) != ascii_lower(*shape))
			return false;
	return !*tag;
}

bool attack_parse(const char *tag, struct attack_tag *out)
{
	static const struct attack_tag shapes[] = {
		{ ATTACK_TECHNIQUE, "T0000", NULL },
		{ ATTACK_SUBTECHNIQUE, "T0000.000", NULL },
		{ ATTACK_GROUP, "G0000", NULL },
		{ ATTACK_SOFTWARE, "S0000", NULL },
	};
	const struct bytes prefix = BYTES("attack.");

	if (!bytes_starts_nocase(bytes_make(tag, strlen(tag)), prefix))
		return false;
	tag += prefix.len;
	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		if (has_shape(tag, shapes[i].id)) {
			*out = shapes[i];
			memcpy(out->id + 1, tag + 1, strlen(tag));
			return true;
		}
	}
	for (size_t i = 0; i < COUNT_OF(tactics); i++) {
		if (is_name(tag, tactics[i].name) || is_name(tag, tactics[i].id)) {
			*out = tactics[i];
			return true;
		}
	}
	return false;
}
