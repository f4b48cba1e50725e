/* AWS VPC flow logs: the default columns, or those that a header names. */
#include "source/logs/formats/columns.h"
#include "source/logs/formats/convert.h"
#include "source/logs/formats/log_format.h"

#define DEFAULT_COLUMNS                                                                            \
	"version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes "  \
	"start end action log-status"
#define FIRST_EPHEMERAL_PORT 32768
#define FIRST_USER_PORT 1024
#define FLAG_SYN 2
#define FLAG_ACK 16

static bool is_header(struct bytes line)
{
	return line.len && ascii_is_letter(line.p[0]) &&
	       bytes_search(line, BYTES("srcaddr")) < line.len &&
	       bytes_search(line, BYTES("dstaddr")) < line.len && bytes_find(line, ',') == line.len;
}

static bool recognise_line(struct bytes line)
{
	struct bytes rest = line;
	bool versioned = columns_is_number(columns_next_word(&rest));

	columns_next_word(&rest);
	return is_header(line) ||
	       (versioned && bytes_starts(columns_next_word(&rest), BYTES("eni-")));
}

static int rank(int64_t port)
{
	return (port >= FIRST_USER_PORT) + (port >= FIRST_EPHEMERAL_PORT);
}

/* The flags of a record's packets are added up. Only a server sends SYN with ACK. */
static bool is_reply(const struct record *r)
{
	const struct event *e = &r->event;
	uint64_t flags;

	if (bytes_to_number(convert_value(r, BYTES("tcp-flags")), UINT16_MAX, &flags) &&
	    flags & FLAG_SYN)
		return flags & FLAG_ACK;
	return rank(event_number(e, FIELD_SOURCE_PORT)) <
	       rank(event_number(e, FIELD_DESTINATION_PORT));
}

/* Each direction has a record. The server's is left a plain record, so that a flow is one event. */
static void make_connection(struct record *r)
{
	static const struct conversion table[] = {
		CONVERT("pkt-srcaddr", SOURCE_IP),      CONVERT("srcaddr", SOURCE_IP),
		CONVERT("pkt-dstaddr", DESTINATION_IP), CONVERT("dstaddr", DESTINATION_IP),
		CONVERT("srcport", SOURCE_PORT),        CONVERT("dstport", DESTINATION_PORT),
	};
	struct event *e = &r->event;

	convert_fields(r, table, COUNT_OF(table));
	if (!event_has(e, FIELD_DESTINATION_IP) || is_reply(r))
		return;
	convert_flow(r, ACTION_CONNECTION, convert_value(r, BYTES("protocol")),
	             !bytes_equal(convert_value(r, BYTES("flow-direction")), BYTES("ingress")));
	if (bytes_equal(convert_value(r, BYTES("action")), BYTES("REJECT")))
		event_set_text(e, FIELD_CONNECTION_STATE, BYTES("refused"));
	r->blind = "flow logs have no process, no URL, and no traffic to the metadata service; "
		   "replay a "
		   "Sysmon or auditd log of the host as well";
}

static void read_line(struct record *r, void *state, struct bytes line)
{
	struct columns *columns = state;
	size_t count = 0;

	if (is_header(line) || !columns->count)
		columns_from_words(columns, is_header(line) ? line : BYTES(DEFAULT_COLUMNS));
	r->skip = is_header(line);
	for (struct bytes word; !r->skip && (word = columns_next_word(&line)).p; count++)
		if (count < columns->count)
			columns_put(r, columns->names[count], word);
	if (!r->skip && count != columns->count)
		r->problem = "it has not as many values as there are columns; keep the header line";
	if (r->skip || r->problem)
		return;
	record_set_time(r, convert_value(r, BYTES("start")));
	make_connection(r);
}

static void release(void *state)
{
	columns_clear(state);
}

const struct log_format log_format_vpc_flow = { .name = "aws-vpc-flow",
	                                        .recognise_line = recognise_line,
	                                        .read_line = read_line,
	                                        .is_header = is_header,
	                                        .state_size = sizeof(struct columns),
	                                        .release = release };
