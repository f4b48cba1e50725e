/*
 * Matches names and socket paths against the policy's patterns, and learns the addresses of
 * declared names from a DNS answer before the agent can read it.
 */
#ifndef STRAYFLOW_KERNEL_BPF_GATE_NAMES_H
#define STRAYFLOW_KERNEL_BPF_GATE_NAMES_H

#include "kernel/bpf/gate_state.h"

#define DESKS 64
#define TEXT_MASK (GATE_TEXT_MAX - 1)
#define GLOB_STEPS (GATE_TEXT_MAX * GATE_TEXT_MAX)
#define DNS_HEADER_SIZE 12
#define DNS_LABELS_MAX 128
#define DNS_RECORDS_MAX 256
#define DNS_TYPE_A 1
#define DNS_TYPE_AAAA 28
#define NANOSECONDS 1000000000ULL
#define LEASE_GRACE 3600 /* seconds: clients keep an address for longer than its time to live */

/*
 * The state of the loops, where the verifier does not follow its values. A program can be preempted
 * by another on its processor, so each claims a desk from a pool.
 */
struct desk {
	__u64 claimed;
	__u32 policy, size, labels;
	__u32 in_text, in_pattern, after_star, star_took, fits;
	__u32 found;                 /* 1 + the kind of the socket's pattern */
	__u32 at, label_left, ended; /* in the packet */
	__u32 answers_at, answers;
	struct peer peer;
	struct lease lease;
	__u8 text[GATE_TEXT_MAX];
};

GATE_MAP(desks, ARRAY, DESKS, 0, __u32, struct desk);

struct work {
	struct desk *desk;
	void *skb; /* with its type here, clang would tell the verifier only that name */
	struct gate_pattern *pattern;
};

static __always_inline struct desk *desk_at(__u32 number)
{
	return bpf_map_lookup_elem(&desks, &number);
}

/* Its number, or DESKS if all are taken. Global, so that the verifier reads it once. */
__noinline int claim_desk(void)
{
	struct gate_state *s = gate_state();

	for (__u32 i = 0; s && i < DESKS; i++) {
		struct desk *d = desk_at(i);

		if (d && !__sync_val_compare_and_swap(&d->claimed, 0, 1)) {
			d->policy = s->policy & 1;
			d->size = d->labels = d->found = d->label_left = d->ended = 0;
			return (int)i;
		}
	}
	count_unread();
	return DESKS;
}

static __always_inline void leave_desk(struct desk *d)
{
	__sync_lock_test_and_set(&d->claimed, 0);
}

/* On a mismatch, the last * takes one more character. */
static long glob_step(__u32 step, struct work *w)
{
	struct desk *d = w->desk;
	bool has_more = d->in_pattern < w->pattern->size;
	__u8 wanted = w->pattern->text[d->in_pattern & TEXT_MASK];

	if (has_more && wanted == '*') {
		d->after_star = ++d->in_pattern;
		d->star_took = d->in_text;
	} else if (d->in_text >= d->size) {
		d->fits = !has_more;
		return 1;
	} else if (has_more && wanted == d->text[d->in_text & TEXT_MASK]) {
		d->in_pattern++;
		d->in_text++;
	} else if (d->after_star) {
		d->in_pattern = d->after_star;
		d->in_text = ++d->star_took;
	} else {
		return 1;
	}
	return 0;
}

static __always_inline struct gate_pattern *pattern_at(const struct desk *d, __u32 index)
{
	__u32 key = d->policy * GATE_PATTERNS_MAX + index;

	return bpf_map_lookup_elem(&patterns, &key);
}

static __always_inline __u32 pattern_count(const struct desk *d)
{
	struct gate_state *s = gate_state();

	return s ? s->pattern_count[d->policy & 1] : 0;
}

__noinline int text_fits(__u32 desk, __u32 index)
{
	struct work w = { desk_at(desk) };

	if (!w.desk || !(w.pattern = pattern_at(w.desk, index)))
		return 0;
	w.desk->in_text = w.desk->in_pattern = w.desk->after_star = w.desk->fits = 0;
	bpf_loop(GLOB_STEPS, glob_step, &w, 0);
	return (int)w.desk->fits;
}

/* Writes the question's name with dots. A label that holds a dot could pass for two. */
static long read_question(__u32 step, struct work *w)
{
	struct desk *d = w->desk;
	__u8 c;

	if (bpf_skb_load_bytes(w->skb, d->at++, &c, 1))
		return 1;
	if (d->label_left) {
		d->label_left--;
		d->text[d->size++ & TEXT_MASK] = c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
		return c == '.';
	}
	d->ended = !c;
	if (!c || c > 63)
		return 1;
	if (d->labels++)
		d->text[d->size++ & TEXT_MASK] = '.';
	d->label_left = c;
	return 0;
}

static long skip_label(__u32 step, struct work *w)
{
	__u8 size = 0;

	bpf_skb_load_bytes(w->skb, w->desk->at, &size, 1);
	w->desk->at += size > 63 ? 2 : 1 + size; /* a pointer ends a name (RFC 1035, 4.1.4) */
	return !size || size > 63;
}

/* The resolver has followed the aliases, so each address among the answers is the question's. */
__noinline int learn_record(struct __sk_buff *skb, __u32 desk)
{
	struct work w = { desk_at(desk), skb };
	struct desk *d = w.desk;
	__u16 head[5]; /* type, class, time to live, size */

	if (!d)
		return 1;
	bpf_loop(DNS_LABELS_MAX, skip_label, &w, 0);
	if (bpf_skb_load_bytes(skb, d->at, head, sizeof(head))) {
		count_unread();
		return 1;
	}
	__u32 type = bpf_ntohs(head[0]), size = bpf_ntohs(head[4]), at = d->at + sizeof(head);
	__u64 seconds = (__u32)bpf_ntohs(head[2]) << 16 | bpf_ntohs(head[3]);

	d->at = at + size;
	map_v4(d->peer.address, 0);
	if (type == DNS_TYPE_A && size == 4) {
		if (bpf_skb_load_bytes(skb, at, &d->peer.address[3], 4))
			return 0;
	} else if (type != DNS_TYPE_AAAA || size != 16 ||
	           bpf_skb_load_bytes(skb, at, d->peer.address, 16)) {
		return 0;
	}
	d->lease.until = bpf_ktime_get_boot_ns() + (seconds + LEASE_GRACE) * NANOSECONDS;
	bpf_map_update_elem(&learned, &d->peer, &d->lease, BPF_ANY);
	return 0;
}

struct answer {
	void *skb;
	__u32 desk;
};

static long each_record(__u32 index, struct answer *a)
{
	return learn_record(a->skb, a->desk) != 0;
}

__noinline int learn_for_pattern(struct __sk_buff *skb, __u32 desk, __u32 index)
{
	struct answer a = { skb, desk };
	struct desk *d = desk_at(desk);
	struct gate_pattern *p = d ? pattern_at(d, index) : NULL;

	if (!p || p->kind > GATE_OUTSIDE_NAME || (p->labels && p->labels != d->labels) ||
	    !text_fits(desk, index))
		return 0;
	d->peer.port = p->port;
	d->peer.kind = p->kind;
	d->lease.pattern_id = p->id;
	d->at = d->answers_at;
	bpf_loop(d->answers < DNS_RECORDS_MAX ? d->answers : DNS_RECORDS_MAX, each_record, &a, 0);
	return 0;
}

static long each_name_pattern(__u32 index, struct answer *a)
{
	learn_for_pattern(a->skb, a->desk, index);
	return 0;
}

/* `at` is where a resolver's message starts. */
__noinline int learn_answer(struct __sk_buff *skb, __u32 at, const struct process_key *agent)
{
	const __u16 is_answer = 0x8000, opcode_and_error = 0x780f;
	__u16 head[4]; /* id, flags, questions, answers */

	if (!agent || bpf_skb_load_bytes(skb, at, head, sizeof(head)) ||
	    (bpf_ntohs(head[1]) & (is_answer | opcode_and_error)) != is_answer ||
	    bpf_ntohs(head[2]) != 1 || !head[3])
		return 0;
	struct answer a = { skb, claim_desk() };
	struct work w = { desk_at(a.desk), skb };
	struct desk *d = w.desk;

	if (!d)
		return 0;
	d->at = at + DNS_HEADER_SIZE;
	bpf_loop(GATE_TEXT_MAX, read_question, &w, 0);
	d->answers_at = d->at + 4; /* after the type and the class */
	d->answers = bpf_ntohs(head[3]);
	d->peer.agent = *agent;
	if (d->ended)
		bpf_loop(pattern_count(d), each_name_pattern, &a, 0);
	leave_desk(d);
	return 0;
}

static __always_inline bool has_lease(__u32 policy, const struct peer *key)
{
	struct lease *lease = bpf_map_lookup_elem(&learned, key);

	if (!lease || lease->until < bpf_ktime_get_boot_ns())
		return false;
	struct gate_place id = { GATE_PLACE_HEAD_BITS + 128, policy, GATE_PATTERN_ID };
	__builtin_memcpy(id.address, &lease->pattern_id, sizeof(lease->pattern_id));
	return bpf_map_lookup_elem(&places, &id);
}

/* Whether the agent got the address for a name of this kind that is still declared. */
static __noinline bool is_learned(__u32 policy, enum gate_pattern_kind kind,
                                  const struct peer *peer)
{
	struct peer key = *peer;

	key.kind = kind;
	if (has_lease(policy, &key))
		return true;
	key.port = 0;
	return has_lease(policy, &key);
}

#endif
