/* Anyone can give stolen data an id's shape, so the field's name must be that of an id too. */
#include "output/redact/redact_ids.h"

#include "output/redact/scan.h"

#define MAX_ZEEK_UID 23 /* a letter and 128 bits; the default is 96 */

static const struct {
	const char *prefix, *names; /* how a name ends, before its "id" */
} aws_kinds[] = {
	{ "eni-", "interface eni" }, { "i-", "instance" },  { "vpc-", "vpc" },
	{ "subnet-", "subnet" },     { "sg-", "group sg" },
};

static bool is_listed(struct bytes word, const char *list, bool (*test)(struct bytes, struct bytes))
{
	for (struct bytes rest = bytes_of(list); rest.len;)
		if (test(word, bytes_split(&rest, ' ')))
			return true;
	return false;
}

static bool is_zeek_uid(const struct event *e, struct bytes name, struct bytes value)
{
	if (value.len > MAX_ZEEK_UID || !bytes_starts(value, BYTES("C")) || !e->format ||
	    strcmp(e->format, "zeek") != 0 || !bytes_equal(name, BYTES("uid")))
		return false;
	for (size_t i = 0; i < value.len; i++)
		if (!scan_is_alnum(value.p[i]))
			return false;
	return true;
}

static bool is_aws_number(struct bytes digits)
{
	if (digits.len != 8 && digits.len != 17)
		return false;
	for (size_t i = 0; i < digits.len; i++)
		if (ascii_hex_value(digits.p[i]) < 0 || ascii_lower(digits.p[i]) != digits.p[i])
			return false;
	return true;
}

/* As interface-id, instanceId, vpc_id, cloud.instance.id and securityGroupIds do. */
static bool names_id_of(struct bytes name, const char *kinds)
{
	name.len -= bytes_ends_nocase(name, BYTES("ids"));
	if (!bytes_ends_nocase(name, BYTES("id")))
		return false;
	name.len -= strlen("id");
	name.len -= name.len && scan_is_one_of(name.p[name.len - 1], "-_.");
	return is_listed(name, kinds, bytes_ends_nocase);
}

/* Some logs take a request apart, into fields such as query.vpc_id and arg_vpc_id. */
static bool is_part_of_request(struct bytes name)
{
	static const char words[] = "arg args body cookie cookies form header headers http param "
				    "params qs query querystring uri url";

	for (size_t from = 0, at = 0; at < name.len; at++) {
		if (scan_is_alnum(name.p[at]))
			continue;
		if (is_listed(bytes_make(name.p + from, at - from), words, bytes_equal_nocase))
			return true;
		from = at + 1;
	}
	return false;
}

static bool is_aws_id(const struct event *e, struct bytes name, struct bytes value)
{
	if (value.len < strlen("i-01234567") || value.len > strlen("subnet-0123456789abcdef0"))
		return false;
	for (size_t i = 0; i < COUNT_OF(aws_kinds); i++) {
		struct bytes prefix = bytes_of(aws_kinds[i].prefix);

		if (!bytes_starts(value, prefix))
			continue;
		struct bytes digits = bytes_after(value, prefix.len);
		struct bytes url = event_text(e, FIELD_URL_ORIGINAL);
		return is_aws_number(digits) && names_id_of(name, aws_kinds[i].names) &&
		       !is_part_of_request(name) && !event_number(e, FIELD_CARRIES_LEAK) &&
		       bytes_search(url, digits) >= url.len;
	}
	return false;
}

bool redact_ids_keep(const struct event *e, struct bytes name, struct bytes value)
{
	return is_zeek_uid(e, name, value) || is_aws_id(e, name, value);
}
