#include "source/capture/filter.h"

#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/log.h"

#define SNAP_LENGTH 262144
/* Offsets from here on ask Linux about a packet, which only a live capture can do. */
#define FIRST_ANCILLARY 0xfffff000U

static const struct counter_def filtered_def = { "packets_filtered", COUNTER_TOTAL,
	                                         "packets that the capture filter left out" };

static const struct {
	enum link_type link;
	int dlt;
} links[] = {
	{ LINK_ETHERNET, DLT_EN10MB }, { LINK_SLL2, DLT_LINUX_SLL2 }, { LINK_SLL, DLT_LINUX_SLL },
	{ LINK_RAW, DLT_RAW },         { LINK_IPV4, DLT_IPV4 },       { LINK_IPV6, DLT_IPV6 },
	{ LINK_NULL, DLT_NULL },       { LINK_LOOP, DLT_LOOP },
};

struct compiled {
	struct bpf_program program;
	bool usable, warned;
	char cause[PCAP_ERRBUF_SIZE];
};

struct capture_filter {
	struct compiled by_link[COUNT_OF(links)];
	struct counter *filtered;
};

static bool asks_the_kernel(const struct bpf_program *program)
{
	for (unsigned i = 0; i < program->bf_len; i++) {
		const struct bpf_insn *in = &program->bf_insns[i];

		if (BPF_CLASS(in->code) == BPF_LD && BPF_MODE(in->code) == BPF_ABS &&
		    in->k >= FIRST_ANCILLARY)
			return true;
	}
	return false;
}

static bool compile(struct compiled *c, int dlt, const char *text)
{
	pcap_t *pcap = pcap_open_dead(dlt, SNAP_LENGTH);
	const char *cause = NULL;

	/* The optimiser takes it for an error if no packet of this link type can match. */
	if (!pcap)
		cause = "out of memory";
	else if (pcap_compile(pcap, &c->program, text, 1, PCAP_NETMASK_UNKNOWN) &&
	         pcap_compile(pcap, &c->program, text, 0, PCAP_NETMASK_UNKNOWN))
		cause = pcap_geterr(pcap);
	else if (asks_the_kernel(&c->program))
		cause = "they do not tell their direction or interface";
	if (cause)
		snprintf(c->cause, sizeof(c->cause), "%s", cause);
	if (pcap)
		pcap_close(pcap);
	c->usable = !cause;
	return c->usable;
}

int capture_filter_open(struct capture_filter **out, const char *text, struct counters *counters,
                        struct error *error)
{
	if (!text || !*text)
		return 0;
	struct capture_filter *f = calloc(1, sizeof(*f));
	if (!f || !(f->filtered = counters_register(counters, &filtered_def, 1))) {
		free(f);
		return error_no_memory(error);
	}
	bool usable = false;
	for (size_t i = 0; i < COUNT_OF(links); i++)
		usable |= compile(&f->by_link[i], links[i].dlt, text);
	if (!usable) {
		int err =
			error_set(error, -EINVAL, "bad capture filter '%s': %s; see pcap-filter(7)",
		                  text, f->by_link[0].cause);
		capture_filter_close(f);
		return err;
	}
	*out = f;
	return 0;
}

void capture_filter_close(struct capture_filter *f)
{
	for (size_t i = 0; f && i < COUNT_OF(links); i++)
		pcap_freecode(&f->by_link[i].program);
	free(f);
}

static bool matches(struct compiled *c, int dlt, const struct packet *packet)
{
	const struct pcap_pkthdr header = { .caplen = (uint32_t)packet->data.len,
		                            .len = packet->wire_length };

	if (c->usable)
		return pcap_offline_filter(&c->program, &header, packet->data.p);
	if (!c->warned)
		log_warning("the capture filter does not apply to %s packets, so all are read: %s",
		            pcap_datalink_val_to_description_or_dlt(dlt), c->cause);
	c->warned = true;
	return true;
}

bool capture_filter_passes(struct capture_filter *f, const struct packet *packet)
{
	for (size_t i = 0; f && i < COUNT_OF(links); i++) {
		if (links[i].link == packet->link &&
		    !matches(&f->by_link[i], links[i].dlt, packet)) {
			counter_add(f->filtered, 1);
			return false;
		}
	}
	return true;
}
