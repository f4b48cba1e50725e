/* The parts of the auditd format: a record's text, system calls, and what an event means. */
#ifndef STRAYFLOW_SOURCE_LOGS_FORMATS_AUDIT_H
#define STRAYFLOW_SOURCE_LOGS_FORMATS_AUDIT_H

#include "source/logs/formats/syslog.h"

#define AUDIT_ENRICHED 0x1d /* what follows this byte was added by auditd */

/* [node=NODE] type=TYPE msg=audit(STAMP): BODY */
struct audit_line {
	struct bytes node, type, stamp, body;
	int64_t time;
	uint64_t serial;
};

/* False if the line is no audit record. */
bool audit_line_parse(struct bytes text, struct audit_line *out);
/*
 * Whether the entry is an audit record. If so, `out` becomes its line in auditd's own spelling,
 * with the entry's host as its node. `object` is the journal's entry, or NULL.
 */
bool audit_relayed(struct buffer *out, const struct syslog_entry *entry,
                   const struct json_node *object);
/* Adds the decoded fields of one event's lines. They borrow from `lines`. */
void audit_add_fields(struct record *r, struct bytes lines);
/* The bytes that the text spells in hex, in the event's arena; a NULL `p` if it spells none. */
struct bytes audit_unhex(struct record *r, struct bytes text);

/* The name that auditd gives a call, from the fields arch and syscall; a NULL `p` if unknown. */
struct bytes audit_syscall_name(struct bytes arch, struct bytes number);
bool audit_arch_known(struct bytes arch);

/*
 * Makes a record whose fields are added a process or connection event, if it is one, and gives it
 * its process. `history` holds what earlier events told. Returns a reference
 * to the process, which the event borrows from, or NULL.
 */
struct process *audit_convert(struct record *r, struct log_history *history);

#endif
