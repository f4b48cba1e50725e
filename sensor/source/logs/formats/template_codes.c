#include "source/logs/formats/template_codes.h"

/* CODE=NAME, or a code that is its own name. */
#define APACHE_CODES                                                                               \
	"a=remote_addr h=remote_addr A=server_addr B=body_bytes_sent b=body_bytes_sent "           \
	"C=cookie_ D=request_time_us e=env_ f=request_filename H=server_protocol i=http_ "         \
	"k=connection_requests l=ident L=log_id m=request_method n=note_ o=sent_http_ "            \
	"p=server_port P=pid q=query_string r=request R=handler s=status t=time_local "            \
	"T=request_time u=remote_user U=uri v=server_name V=host X=connection_status "             \
	"I=request_length O=bytes_sent S=bytes_transferred x=ssl_ c=ssl_ ^ti=trailer_ "            \
	"^to=sent_trailer_ ^FB=first_byte_time"

#define SQUID_CODES                                                                                \
	">a=remote_addr >A=remote_host >p=remote_port >la=server_addr >lp=server_port "            \
	"la=server_addr lp=server_port <a=upstream_addr <A=upstream_name <p=upstream_port "        \
	"ts=msec tu=fraction tS=msec tl=time_local tg=time_local tr=elapsed "                      \
	"un=remote_user ul=remote_user ue=remote_user us=remote_user ui=ident "                    \
	"rm=request_method >rm=request_method ru=request_uri >ru=request_uri rp=uri >rp=uri "      \
	">rd=host rv=server_protocol >rv=server_protocol >h=http_ >ha=http_ <h=sent_http_ "        \
	">Hs=status Hs=status <Hs=upstream_status <st=bytes_sent >st=request_length "              \
	"Ss=result Sh=hierarchy mt=type <la <lp >eui >qos <qos >nfmark <nfmark >handshake dt sn "  \
	"<rm <ru <rp <rv >rs <rs <rd >rP <rP st >sh <sh <sH <sS <bs <pt <tt et ea note "           \
	"credentials"

static void skip(struct bytes *text, const char *characters)
{
	while (text->len && text->p[0] && strchr(characters, text->p[0]))
		*text = bytes_after(*text, 1);
}

static bool take_argument(struct bytes *text, struct template_code *out)
{
	if (!bytes_starts(*text, BYTES("{")))
		return true;
	bool closed = bytes_find(*text, '}') < text->len;

	out->argument = bytes_after(bytes_split(text, '}'), 1);
	return closed;
}

/* Takes the longest code of the list that the text starts with. */
static struct bytes take_listed(struct bytes *text, const char *list, struct template_code *out)
{
	struct bytes found = { 0 };

	for (struct bytes rest = bytes_of(list); rest.len;) {
		struct bytes name = bytes_split(&rest, ' '), code = bytes_split(&name, '=');

		if (code.len > found.len && bytes_starts(*text, code)) {
			found = code;
			out->name = name.len ? name : code;
		}
	}
	*text = bytes_after(*text, found.len);
	return found;
}

/* %[CONDITION][<>][{ARGUMENT}]LETTER */
const char *template_take_apache_code(struct bytes *text, struct template_code *out)
{
	*out = (struct template_code){ 0 };
	skip(text, "!0123456789,<>");
	if (!take_argument(text, out))
		return "the brace is not closed";
	skip(text, "<>");
	struct bytes code = take_listed(text, APACHE_CODES, out);
	if (!code.len)
		return "Apache has no such code";
	if (code.p[0] == 'p' && bytes_equal(out->argument, BYTES("remote")))
		out->name = BYTES("remote_port");
	return bytes_ends(out->name, BYTES("_")) && !out->argument.len
	               ? "the code needs a name in braces"
	               : NULL;
}

/* Squid's long codes, such as ssl::>sni and err_code, are their own names. */
static bool take_long_code(struct bytes *text, struct template_code *out)
{
	struct bytes rest = *text;

	skip(&rest, "abcdefghijklmnopqrstuvwxyz");
	if (bytes_starts(rest, BYTES("::")))
		rest = bytes_after(rest, 2);
	else if (!bytes_starts(rest, BYTES("_")) || text->len - rest.len < 3)
		return false;
	skip(&rest, "<>");
	skip(&rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_");
	out->name = bytes_first(*text, text->len - rest.len);
	*text = rest;
	return true;
}

/* %[ENCODING][-][WIDTH][.PRECISION][{ARGUMENT}]CODE[{ARGUMENT}] */
const char *template_take_squid_code(struct bytes *text, struct template_code *out)
{
	*out = (struct template_code){ 0 };
	skip(text, "\"['#/");
	skip(text, "-0123456789.");
	if (!take_argument(text, out))
		return "the brace is not closed";
	if (bytes_starts(*text, BYTES("http::")))
		*text = bytes_after(*text, strlen("http::"));
	if (!take_long_code(text, out)) {
		struct bytes code = take_listed(text, SQUID_CODES, out);

		if (!code.len)
			return "Squid has no such code";
		out->is_utc = bytes_equal(code, BYTES("tg"));
	}
	return take_argument(text, out) ? NULL : "the brace is not closed";
}
