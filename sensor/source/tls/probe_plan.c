#include "source/tls/probe_plan.h"

#include <elf.h>

#include "kernel/bpf/tls_records.h"
#include "source/tls/elf_symbols.h"

#define CONSTANTS_SEARCHED ((size_t)32 << 20)
#define WRAPPER_MAX                                                                                \
	512 /* bytes of a function that only checks its arguments and passes them on               \
	     */

enum library {
	OPENSSL, /* or BoringSSL, LibreSSL or AWS-LC */
	GNUTLS,
	GO
};

/* In the order of attaching, so that no session is seen to begin while its end would go unseen. */
static const struct {
	const char *name;
	enum library library;
	enum tls_function function;
} known[] = {
	{ "SSL_free", OPENSSL, TLS_FREE },
	{ "SSL_write_ex", OPENSSL, TLS_WRITE_EX },
	{ "SSL_write_ex2", OPENSSL, TLS_WRITE_EX2 },
	{ "SSL_write", OPENSSL, TLS_WRITE },
	{ "SSL_read_ex", OPENSSL, TLS_READ_EX },
	{ "SSL_read", OPENSSL, TLS_READ },
	{ "gnutls_deinit", GNUTLS, TLS_FREE },
	{ "gnutls_record_send2", GNUTLS, TLS_WRITE }, /* gnutls_record_send jumps to it */
	{ "gnutls_record_recv", GNUTLS, TLS_READ },
	{ "gnutls_record_recv_seq", GNUTLS, TLS_READ },
	{ "crypto/tls.(*Conn).Close", GO, TLS_FREE },
	{ "crypto/tls.(*Conn).Write", GO, TLS_WRITE },
	{ "crypto/tls.(*Conn).Read", GO, TLS_READ },
};

struct planner {
	struct bytes file;
	struct probe_plan *plan;
	bool is_x86, may_probe_returns, failed;
	uint64_t shared_body; /* of the last function that was a wrapper, or 0 */
};

static uint64_t offset_of(const struct planner *p, struct bytes code)
{
	return (uint64_t)(code.p - p->file.p);
}

static void add_site(struct planner *p, uint64_t offset, uint32_t cookie, bool at_return)
{
	if (p->plan->count == UPROBE_SITES_MAX || offset >= p->file.len)
		p->failed = true;
	else
		p->plan->sites[p->plan->count++] =
			(struct uprobe_site){ offset, cookie, at_return };
}

/* Takes an x86-64 instruction off the code, if that starts with it. */
static bool skip(struct bytes *code, struct bytes opcode, size_t operand_size)
{
	if (!bytes_starts(*code, opcode) || code->len < opcode.len + operand_size)
		return false;
	*code = bytes_after(*code, opcode.len + operand_size);
	return true;
}

#define ENDBR64 BYTES("\xf3\x0f\x1e\xfa")

/* Where a `call` at the start of the code leads, or 0. */
static uint64_t call_target(const struct planner *p, struct bytes code)
{
	int32_t distance;

	if (!skip(&code, BYTES("\xe8"), sizeof(distance)))
		return 0;
	memcpy(&distance, code.p - sizeof(distance), sizeof(distance));
	return offset_of(p, code) + (uint64_t)(int64_t)distance;
}

static bool is_wrapper_of(const struct planner *p, struct bytes code, uint64_t body)
{
	for (; body && code.len && code.len <= WRAPPER_MAX; code = bytes_after(code, 1))
		if (call_target(p, code) == body)
			return true;
	return false;
}

/*
 * The kernel emulates a push, but single-steps most other instructions, at three times the cost.
 * OpenSSL's _ex functions start with a subtraction, and then hand their arguments to a body that
 * starts with a push. Gives that body, or 0.
 */
static uint64_t find_body(const struct planner *p, struct bytes code, enum tls_function *function)
{
	bool moves_count = false;

	for (;;) {
		if (skip(&code, BYTES("\x49\x89\xc8"), 0)) /* mov %rcx, %r8 */
			moves_count = true;
		else if (!skip(&code, BYTES("\x48\x83\xec\x08"), 0) &&        /* sub $8, %rsp */
		         !(moves_count && skip(&code, BYTES("\x31\xc9"), 0))) /* xor %ecx, %ecx */
			break;
	}
	uint64_t body = call_target(p, code);
	struct bytes start = bytes_after(p->file, body);

	skip(&start, ENDBR64, 0);
	skip(&start, BYTES("\x41"), 0);
	if (!body || !start.len || (start.p[0] & 0xf8) != 0x50 ||
	    (moves_count && *function != TLS_WRITE_EX))
		return 0;
	if (moves_count)
		*function = TLS_WRITE_EX2;
	return body;
}

static void plan_c_function(struct planner *p, struct bytes code, enum tls_function function)
{
	bool is_read = function == TLS_READ || function == TLS_READ_EX;

	if (is_read && !p->may_probe_returns)
		return;
	if (p->is_x86) {
		if (is_wrapper_of(p, code, p->shared_body))
			return;
		skip(&code, ENDBR64, 0); /* it leaves the stack as a return probe needs it */
		if (function == TLS_WRITE_EX || function == TLS_READ_EX) {
			p->shared_body = find_body(p, code, &function);
			if (p->shared_body) {
				code = bytes_after(p->file, p->shared_body);
				skip(&code, ENDBR64, 0);
			}
		}
	}
	if (function != TLS_FREE && p->may_probe_returns)
		add_site(p, offset_of(p, code), TLS_RETURN, true);
	add_site(p, offset_of(p, code), function, false);
}

/*
 * Go moves its stacks, so a return probe would crash it: each `ret` gets a plain probe. A `ret` is
 * known by the instructions before it, which give back the frame that the function's start took.
 * The entry is probed after the check for room on the stack, since that may run twice.
 */
static void plan_go_function(struct planner *p, struct bytes code, enum tls_function function)
{
	uint8_t ending[16] = { 0x48, 0, 0xc4 }; /* add $frame, %rsp */
	size_t before = p->plan->count, size;

	if (!skip(&code, BYTES("\x4c\x8d\x64\x24"), 1)) /* lea -frame(%rsp), %r12 */
		skip(&code, BYTES("\x4c\x8d\xa4\x24"), 4);
	bool checks =
		(skip(&code, BYTES("\x49\x3b\x66\x10"), 0) || /* cmp 16(%r14), %rsp or %r12 */
	         skip(&code, BYTES("\x4d\x3b\x66\x10"), 0)) &&
		(skip(&code, BYTES("\x76"), 1) || skip(&code, BYTES("\x0f\x86"), 4)); /* jbe */
	uint64_t entry = offset_of(p, code);
	bool pushes = skip(&code, BYTES("\x55\x48\x89\xe5"), 0); /* from Go 1.21: push, mov %rbp */
	const uint8_t *subtraction = code.p;

	if (skip(&code, BYTES("\x48\x83\xec"), 1) || skip(&code, BYTES("\x48\x81\xec"), 4)) {
		size = (size_t)(code.p - subtraction);
		ending[1] = subtraction[1];
		memcpy(ending + 3, subtraction + 3, size - 3);
	} else if (skip(&code, BYTES("\x48\x83\xc4\x80"), 0)) { /* 128 has a shorter form */
		size = 4;
		memcpy(ending, "\x48\x83\xec\x80", size);
	} else {
		p->failed = true;
		return;
	}
	if (pushes)
		ending[size++] = 0x5d; /* pop %rbp */
	ending[size++] = 0xc3;
	for (size_t at; function != TLS_FREE &&
	                (at = bytes_search(code, bytes_make(ending, size))) < code.len;) {
		code = bytes_after(code, at + size);
		add_site(p, offset_of(p, code) - 1, TLS_RETURN | TLS_GO, false);
	}
	p->failed |= !checks || (function != TLS_FREE && p->plan->count == before);
	add_site(p, entry, function | TLS_GO, false);
}

static bool has_write(const struct elf_function *functions, enum library library)
{
	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (known[i].library == library && functions[i].code.p &&
		    known[i].function >= TLS_WRITE && known[i].function <= TLS_WRITE_EX2)
			return true;
	return false;
}

/* Every implementation of TLS 1.3 holds this label of RFC 8446, 7.1. */
static bool implements_tls(struct bytes constants)
{
	constants = bytes_first(constants, CONSTANTS_SEARCHED);
	return bytes_search(constants, BYTES("c hs traffic")) < constants.len;
}

void probe_plan_make(struct bytes file, bool may_probe_returns, struct probe_plan *out)
{
	struct elf_function functions[COUNT_OF(known)];
	struct planner p = { .file = file, .plan = out, .may_probe_returns = may_probe_returns };
	struct elf_facts facts;

	memset(out, 0, sizeof(*out));
	for (size_t i = 0; i < COUNT_OF(known); i++)
		functions[i].name = known[i].name;
	if (!elf_symbols_find(file, functions, COUNT_OF(known), &facts))
		return;
	p.is_x86 = facts.machine == EM_X86_64;
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (!functions[i].code.p || !has_write(functions, known[i].library))
			continue;
		if (known[i].library != GO)
			plan_c_function(&p, functions[i].code, known[i].function);
		else if (p.is_x86)
			plan_go_function(&p, functions[i].code, known[i].function);
	}
	if (p.failed)
		out->count = 0;
	out->hides_tls = !out->count && (p.failed || implements_tls(facts.constants));
}
