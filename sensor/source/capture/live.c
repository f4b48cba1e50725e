#include "source/capture/live.h"

#include <linux/if_packet.h>
#include <net/if_arp.h>
#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/timestamp.h"
#include "source/capture/interface.h"

#define ANY "any"
/* libpcap's largest, and the size of a block of its ring: offloaded segments come whole. */
#define SNAP_LENGTH 262144
/* All of the ring is resident. Its 32 blocks bridge a pause of 0.3 s, or a burst of 6 MiB. */
#define DEFAULT_BUFFER_SIZE ((size_t)8 << 20)
#define MIN_BUFFER_SIZE ((size_t)2 * SNAP_LENGTH)
#define MAX_BUFFER_SIZE ((size_t)1 << 30)
/* Loopback is interface 1 in every network namespace. */
#define NO_LOOPBACK_COPIES "not (outbound and ifindex 1)"

enum {
	RECEIVED,
	READ,
	DROPPED,
	OUTAGES,
	UP
};

static const struct counter_def counter_defs[] = {
	[RECEIVED] = { "capture_received", COUNTER_TOTAL,
	               "packets that the kernel offered to the capture buffer" },
	[READ] = { "capture_read", COUNTER_TOTAL, "packets read from the capture buffer" },
	[DROPPED] = { "capture_dropped", COUNTER_LOSS,
	              "packets that the kernel dropped because the capture buffer was full" },
	[OUTAGES] = { "capture_outages", COUNTER_LOSS,
	              "times that the capture interface went down or away" },
	[UP] = { "capture_up", COUNTER_GAUGE, "1 while the capture interface is up" },
};

static const struct {
	int dlt;
	enum link_type link;
} links[] = {
	{ DLT_EN10MB, LINK_ETHERNET }, { DLT_LINUX_SLL2, LINK_SLL2 }, { DLT_LINUX_SLL, LINK_SLL },
	{ DLT_RAW, LINK_RAW },         { DLT_IPV4, LINK_IPV4 },       { DLT_IPV6, LINK_IPV6 },
};

struct capture_live {
	pcap_t *pcap;
	enum link_type link;
	int64_t tick; /* of libpcap's fractions of a second */
	bool is_any;
	struct interface_watch watch; /* unless is_any */
	struct counter *counters;
	struct pcap_stat counted; /* its numbers wrap */
};

static int activate(struct capture_live *live, const char *name, size_t size, struct error *error)
{
	char cause[PCAP_ERRBUF_SIZE];

	live->pcap = pcap_create(name, cause);
	if (!live->pcap)
		return error_set(error, -EIO, "cannot capture on %s: %s", name, cause);
	size = size < MIN_BUFFER_SIZE ? MIN_BUFFER_SIZE : size;
	pcap_set_buffer_size(live->pcap, (int)(size > MAX_BUFFER_SIZE ? MAX_BUFFER_SIZE : size));
	pcap_set_snaplen(live->pcap, SNAP_LENGTH);
	/* Immediate mode would give each packet a slot of the snap length, and lose bursts. */
	pcap_set_timeout(live->pcap, CAPTURE_LIVE_DELAY_MS);
	bool nano = pcap_set_tstamp_precision(live->pcap, PCAP_TSTAMP_PRECISION_NANO) == 0;
	live->tick = nano ? 1 : MICROSECOND;

	int status = pcap_activate(live->pcap);
	if (status == PCAP_ERROR_PERM_DENIED)
		return error_set(error, -EPERM,
		                 "not allowed to capture on %s: run as root, or grant CAP_NET_RAW "
		                 "(and CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN to see processes)",
		                 name);
	if (status == PCAP_ERROR_IFACE_NOT_UP)
		return error_set(error, -ENETDOWN,
		                 "interface %s is down: bring it up, or capture on " ANY, name);
	if (status < 0)
		return error_set(error, -EIO, "cannot capture on %s: %s", name,
		                 *pcap_geterr(live->pcap) ? pcap_geterr(live->pcap)
		                                          : pcap_statustostr(status));
	if (pcap_setnonblock(live->pcap, 1, cause) != 0)
		return error_set(error, -EIO, "cannot capture on %s: %s", name, cause);
	return 0;
}

static int choose_link(struct capture_live *live, const char *name, struct error *error)
{
	/* Only the second cooked header names the interface, which the loopback filter needs. */
	if (live->is_any && pcap_set_datalink(live->pcap, DLT_LINUX_SLL2) != 0)
		return error_set(error, -EIO, "cannot capture on %s: %s", name,
		                 pcap_geterr(live->pcap));
	int dlt = pcap_datalink(live->pcap);
	for (size_t i = 0; i < COUNT_OF(links); i++) {
		if (links[i].dlt == dlt) {
			live->link = links[i].link;
			return 0;
		}
	}
	return error_set(error, -EPROTONOSUPPORT,
	                 "interface %s has the unsupported link type %s; capture on " ANY
	                 " instead",
	                 name, pcap_datalink_val_to_description_or_dlt(dlt));
}

static bool install_filter(struct capture_live *live, const char *text)
{
	struct bpf_program program;

	if (pcap_compile(live->pcap, &program, text, 1, PCAP_NETMASK_UNKNOWN) != 0)
		return false;
	bool installed = pcap_setfilter(live->pcap, &program) == 0;
	pcap_freecode(&program);
	return installed;
}

/*
 * The kernel shows each loopback packet twice, as sent and as received. libpcap discards the
 * first, but only after it took room in the ring and was counted, so keep it out in the kernel.
 */
static int set_filter(struct capture_live *live, const char *wanted, struct error *error)
{
	struct buffer text = { 0 };
	int err = 0;

	if (live->is_any)
		buffer_add_text(&text, NO_LOOPBACK_COPIES);
	else if (live->watch.hardware_type == ARPHRD_LOOPBACK)
		setsockopt(capture_live_fd(live), SOL_PACKET, PACKET_IGNORE_OUTGOING, &(int){ 1 },
		           sizeof(int));
	if (*wanted)
		buffer_printf(&text, "%s(%s)", text.len ? " and " : "", wanted);
	if (text.failed)
		err = error_no_memory(error);
	else if (text.len && !install_filter(live, buffer_text(&text)))
		err = error_set(error, -EINVAL, "bad capture filter '%s': %s; see pcap-filter(7)",
		                wanted, pcap_geterr(live->pcap));
	buffer_free(&text);
	return err;
}

static int start(struct capture_live *live, const struct capture_live_options *options,
                 struct error *error)
{
	const char *name = options->interface ? options->interface : ANY;
	size_t size = options->buffer_size ? options->buffer_size : DEFAULT_BUFFER_SIZE;

	live->is_any = strcmp(name, ANY) == 0;
	int err = live->is_any ? 0 : interface_check_name(name, error);
	if (!err)
		err = activate(live, name, size, error);
	if (!err)
		err = choose_link(live, name, error);
	if (!err && !live->is_any)
		err = interface_watch_start(&live->watch, name, capture_live_fd(live),
		                            &live->counters[OUTAGES], error);
	return err ? err : set_filter(live, options->filter ? options->filter : "", error);
}

int capture_live_open(struct capture_live **out, const struct capture_live_options *options,
                      struct counters *counters, struct error *error)
{
	struct capture_live *live = calloc(1, sizeof(*live));

	if (!live)
		return error_no_memory(error);
	live->counters = counters_register(counters, counter_defs, COUNT_OF(counter_defs));
	int err = live->counters ? start(live, options, error) : error_no_memory(error);
	if (err) {
		capture_live_close(live);
		return err;
	}
	counter_set(&live->counters[UP], 1);
	*out = live;
	return 0;
}

void capture_live_close(struct capture_live *live)
{
	if (live && live->pcap)
		pcap_close(live->pcap);
	free(live);
}

int capture_live_fd(const struct capture_live *live)
{
	return pcap_get_selectable_fd(live->pcap);
}

/* Only cooked headers tell. A loopback packet is both sent and received, so it has none. */
static enum direction direction_of(enum link_type link, struct bytes data)
{
	struct cursor c = cursor_over(data);
	uint16_t packet_type, hardware_type;

	if (link == LINK_SLL2) {
		cursor_skip(&c, 8); /* protocol, a reserved field, interface */
		hardware_type = cursor_be16(&c);
		packet_type = cursor_u8(&c);
	} else if (link == LINK_SLL) {
		packet_type = cursor_be16(&c);
		hardware_type = cursor_be16(&c);
	} else {
		return DIRECTION_UNKNOWN;
	}
	if (c.bad || hardware_type == ARPHRD_LOOPBACK || packet_type == PACKET_OTHERHOST)
		return DIRECTION_UNKNOWN;
	return packet_type == PACKET_OUTGOING ? DIRECTION_OUTBOUND : DIRECTION_INBOUND;
}

int capture_live_next(struct capture_live *live, struct packet *packet, struct error *error)
{
	struct pcap_pkthdr *header;
	const u_char *data;
	int got = pcap_next_ex(live->pcap, &header, &data);

	if (got > 0) {
		/* The ring holds 32 bits of seconds, which end before TIMESTAMP_MAX. */
		*packet = (struct packet){
			.time = (uint32_t)header->ts.tv_sec * SECOND +
			        header->ts.tv_usec * live->tick,
			.data = bytes_make(data, header->caplen),
			.wire_length = header->len,
			.link = (uint16_t)live->link,
			.netns = NETNS_HOST,
		};
		packet->direction = direction_of(live->link, packet->data);
		counter_add(&live->counters[READ], 1);
		return 1;
	}
	/* libpcap fails when its interface is gone, and asks to be polled while it is down. */
	if (!live->is_any && (got < 0 || pcap_get_required_select_timeout(live->pcap)) &&
	    interface_watch_update(&live->watch))
		return 0;
	return got < 0 ? error_set(error, -EIO, "capture failed: %s", pcap_geterr(live->pcap)) : 0;
}

void capture_live_tick(struct capture_live *live)
{
	struct pcap_stat statistics;

	if (pcap_stats(live->pcap, &statistics) == 0) {
		counter_add(&live->counters[DROPPED], statistics.ps_drop - live->counted.ps_drop);
		counter_add(&live->counters[RECEIVED], statistics.ps_recv - live->counted.ps_recv);
		live->counted = statistics;
	}
	if (!live->is_any)
		interface_watch_update(&live->watch);
	counter_set(&live->counters[UP], live->watch.state == INTERFACE_UP);
}
