/* The two instruction sets share their opcodes: see the kernel's bpf/classic_vs_extended.rst. */
#include "kernel/tap_filter.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/filter.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/bytes.h"

/* Loads from the packet leave their result in register 0, and want the packet in register 6. */
enum {
	A = BPF_REG_0,
	PACKET = BPF_REG_6,
	X = BPF_REG_7,
	SAVED = BPF_REG_8
};

#define MAX_GROWTH 6   /* instructions for a classic one */
#define MAX_FRAMING 32 /* and around them all */

struct translation {
	struct sock_filter classic[BPF_MAXINSNS];
	int starts[BPF_MAXINSNS + 1]; /* of each classic instruction, and of the ending */
	struct bpf_insn out[BPF_MAXINSNS * MAX_GROWTH + MAX_FRAMING];
	unsigned classic_count;
	int count;
};

static const struct {
	int number;
	int16_t offset;
	bool big_endian;
} ancillaries[] = {
	{ SKF_AD_PROTOCOL, offsetof(struct __sk_buff, protocol), true },
	{ SKF_AD_PKTTYPE, offsetof(struct __sk_buff, pkt_type), false },
	{ SKF_AD_IFINDEX, offsetof(struct __sk_buff, ifindex), false },
	{ SKF_AD_VLAN_TAG, offsetof(struct __sk_buff, vlan_tci), false },
	{ SKF_AD_VLAN_TAG_PRESENT, offsetof(struct __sk_buff, vlan_present), false },
};

static void emit(struct translation *t, unsigned code, unsigned to, unsigned from, int offset,
                 uint32_t constant)
{
	t->out[t->count++] = (struct bpf_insn){ (uint8_t)code, to & 15, from & 15, (int16_t)offset,
		                                (int32_t)constant };
}

static void emit_copy(struct translation *t, unsigned to, unsigned from)
{
	emit(t, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
}

static void emit_constant(struct translation *t, unsigned to, uint32_t value)
{
	emit(t, BPF_ALU | BPF_MOV | BPF_K, to, 0, 0, value);
}

/* From the instruction that is emitted next, to a classic one. */
static int distance(const struct translation *t, unsigned target)
{
	return t->starts[target] - t->count - 1;
}

static int cell(uint32_t number)
{
	return -(int)((number + 1) * sizeof(uint32_t));
}

static bool load_ancillary(struct translation *t, int number)
{
	for (size_t i = 0; i < COUNT_OF(ancillaries); i++) {
		if (ancillaries[i].number != number)
			continue;
		emit(t, BPF_LDX | BPF_MEM | BPF_W, A, PACKET, ancillaries[i].offset, 0);
		if (ancillaries[i].big_endian)
			emit(t, BPF_ALU | BPF_END | BPF_FROM_BE, A, 0, 0, 16);
		return true;
	}
	return false;
}

static bool load(struct translation *t, struct sock_filter in, unsigned to)
{
	switch (BPF_MODE(in.code)) {
	case BPF_IMM:
		emit_constant(t, to, in.k);
		return true;
	case BPF_MEM:
		emit(t, BPF_LDX | BPF_MEM | BPF_W, to, BPF_REG_10, cell(in.k), 0);
		return true;
	case BPF_LEN:
		emit(t, BPF_LDX | BPF_MEM | BPF_W, to, PACKET, offsetof(struct __sk_buff, len), 0);
		return true;
	case BPF_ABS:
		if (in.k >= (uint32_t)SKF_AD_OFF)
			return load_ancillary(t, (int32_t)in.k - SKF_AD_OFF);
		emit(t, in.code, 0, 0, 0, in.k);
		return true;
	case BPF_IND:
		emit(t, in.code, 0, X, 0, in.k);
		return true;
	case BPF_MSH: /* the length of an IPv4 header */
		emit_copy(t, SAVED, A);
		emit(t, BPF_LD | BPF_ABS | BPF_B, 0, 0, 0, in.k);
		emit(t, BPF_ALU | BPF_AND | BPF_K, A, 0, 0, 15);
		emit(t, BPF_ALU | BPF_LSH | BPF_K, A, 0, 0, 2);
		emit_copy(t, X, A);
		emit_copy(t, A, SAVED);
		return true;
	default:
		return false;
	}
}

/* Arithmetic, or a comparison, of A with X or with a constant. */
static void operate(struct translation *t, unsigned code, uint32_t constant, int offset)
{
	if (BPF_SRC(code) == BPF_X)
		emit(t, code, A, X, offset, 0);
	else
		emit(t, code, A, 0, offset, BPF_OP(code) == BPF_NEG ? 0 : constant);
}

static void calculate(struct translation *t, struct sock_filter in)
{
	/* A classic filter that divides by zero rejects the packet. */
	if (BPF_SRC(in.code) == BPF_X &&
	    (BPF_OP(in.code) == BPF_DIV || BPF_OP(in.code) == BPF_MOD)) {
		emit(t, BPF_JMP32 | BPF_JNE | BPF_K, X, 0, 2, 0);
		emit_constant(t, A, 0);
		emit(t, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	}
	operate(t, in.code, in.k, 0);
}

static void jump(struct translation *t, struct sock_filter in, unsigned next)
{
	bool always = BPF_OP(in.code) == BPF_JA;

	if (!always)
		operate(t, BPF_JMP32 | BPF_OP(in.code) | BPF_SRC(in.code), in.k,
		        distance(t, next + in.jt));
	emit(t, BPF_JMP | BPF_JA, 0, 0, distance(t, next + (always ? in.k : in.jf)), 0);
}

/* The kernel has checked the classic program: its jumps and cells are in range. */
static bool translate_one(struct translation *t, unsigned at)
{
	struct sock_filter in = t->classic[at];

	switch (BPF_CLASS(in.code)) {
	case BPF_LD:
		return load(t, in, A);
	case BPF_LDX:
		return load(t, in, X);
	case BPF_ST:
	case BPF_STX:
		emit(t, BPF_STX | BPF_MEM | BPF_W, BPF_REG_10, in.code == BPF_ST ? A : X,
		     cell(in.k), 0);
		break;
	case BPF_ALU:
		calculate(t, in);
		break;
	case BPF_JMP:
		jump(t, in, at + 1);
		break;
	case BPF_RET:
		if (BPF_RVAL(in.code) == BPF_K)
			emit_constant(t, A, in.k);
		emit(t, BPF_JMP | BPF_JA, 0, 0, distance(t, t->classic_count), 0);
		break;
	default:
		if (BPF_MISCOP(in.code) == BPF_TAX)
			emit_copy(t, X, A);
		else
			emit_copy(t, A, X);
	}
	return true;
}

/* A holds the verdict. Should the call fail, the packet is accepted. */
static void emit_ending(struct translation *t, int next)
{
	emit(t, BPF_JMP32 | BPF_JEQ | BPF_K, A, 0, 6, 0);
	emit_copy(t, BPF_REG_1, PACKET);
	emit(t, BPF_LD | BPF_IMM | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, (uint32_t)next);
	emit(t, 0, 0, 0, 0, 0);
	emit_constant(t, BPF_REG_3, 0);
	emit(t, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call);
	emit_constant(t, A, UINT32_MAX);
	emit(t, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static bool translate(struct translation *t, int next)
{
	t->count = 0;
	emit_copy(t, PACKET, BPF_REG_1);
	emit_constant(t, A, !t->classic_count);
	emit_constant(t, X, 0);
	for (unsigned i = 0; i < t->classic_count; i++) {
		t->starts[i] = t->count;
		if (!translate_one(t, i))
			return false;
	}
	t->starts[t->classic_count] = t->count;
	emit_ending(t, next);
	return true;
}

static int replace(struct translation *t, int socket, int next)
{
	socklen_t count = BPF_MAXINSNS; /* this option counts instructions, not bytes */

	if (getsockopt(socket, SOL_SOCKET, SO_GET_FILTER, t->classic, &count))
		return -errno;
	t->classic_count = count;
	/* The first pass finds where the jumps lead. */
	for (int pass = 0; pass < 2; pass++)
		if (!translate(t, next))
			return -EOPNOTSUPP;
	int program = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "capture_filter", "Dual BSD/GPL",
	                            t->out, (size_t)t->count, NULL);
	if (program < 0)
		return program;
	int err = setsockopt(socket, SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)) ? -errno
	                                                                                   : 0;
	close(program);
	return err;
}

int tap_filter_extend(int socket, int next)
{
	struct translation *t = calloc(1, sizeof(*t));
	int err = t ? replace(t, socket, next) : -ENOMEM;

	free(t);
	return err;
}
