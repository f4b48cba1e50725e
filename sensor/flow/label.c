#include "flow/label.h"

#include <errno.h>
#include <ndpi_api.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/oom.h"
#include "base/timestamp.h"

#define NDPI_FROM(major, minor) (NDPI_MAJOR * 100 + NDPI_MINOR >= (major)*100 + (minor))

#define MAX_PACKETS 8
#define MAX_PROTOCOLS 1024
#define COPY_MAX 4096
#define COPY_SLACK 64

struct labeller {
	struct ndpi_detection_module_struct *ndpi;
	const char *names[MAX_PROTOCOLS];
	struct arena arena;
	/* nDPI casts packets to structures, and has been known to read a little past their end. */
	_Alignas(8) uint8_t copy[COPY_MAX + COPY_SLACK];
};

static struct ndpi_detection_module_struct *new_module(void)
{
#if NDPI_FROM(6, 0)
#error "nDPI 6 asks for a choice of licence at start-up; build with nDPI 4.2 to 5"
#elif NDPI_FROM(4, 10)
	return ndpi_init_detection_module(NULL);
#else
	return ndpi_init_detection_module(ndpi_dont_load_tor_hosts);
#endif
}

static int start_module(struct ndpi_detection_module_struct *ndpi)
{
#if !NDPI_FROM(5, 0)
	NDPI_PROTOCOL_BITMASK all;

	NDPI_BITMASK_SET_ALL(all);
	ndpi_set_protocol_detection_bitmask2(ndpi, &all);
#endif
#if NDPI_FROM(4, 10)
	return ndpi_finalize_initialization(ndpi) ? -EINVAL : 0;
#else
	ndpi_finalize_initialization(ndpi);
	return 0;
#endif
}

/* The protocol on the wire, such as QUIC, rather than the service behind it. 0 is unknown. */
static uint16_t detect(struct labeller *l, struct ndpi_flow_struct *work, uint16_t len, uint64_t ms)
{
#if NDPI_FROM(4, 6)
	ndpi_protocol found = ndpi_detection_process_packet(l->ndpi, work, l->copy, len, ms, NULL);
#else
	ndpi_protocol found = ndpi_detection_process_packet(l->ndpi, work, l->copy, len, ms);
#endif
#if NDPI_FROM(4, 11)
	return found.proto.master_protocol ? found.proto.master_protocol : found.proto.app_protocol;
#else
	return found.master_protocol ? found.master_protocol : found.app_protocol;
#endif
}

int labeller_open(struct labeller **out)
{
	struct labeller *l = calloc(1, sizeof(*l));

	if (!l)
		return -ENOMEM;
	l->ndpi = new_module();
	int err = l->ndpi ? start_module(l->ndpi) : -ENOMEM;
	if (err) {
		labeller_close(l);
		return err;
	}
	*out = l;
	return 0;
}

void labeller_close(struct labeller *l)
{
	if (!l)
		return;
	if (l->ndpi)
		ndpi_exit_detection_module(l->ndpi);
	arena_free(&l->arena);
	free(l);
}

static const char *name_of(struct labeller *l, uint16_t protocol)
{
	if (protocol >= MAX_PROTOCOLS)
		return NULL;
	if (!l->names[protocol]) {
		struct bytes name = bytes_of(ndpi_get_proto_name(l->ndpi, protocol));
		char *lower = arena_array(&l->arena, name.len + 1, 1);

		for (size_t i = 0; lower && i < name.len; i++)
			lower[i] = (char)ascii_lower(name.p[i]);
		l->names[protocol] = lower;
	}
	return l->names[protocol];
}

/* nDPI refuses a packet whose stated length is 0 or more than it is given. */
static uint16_t copy_packet(struct labeller *l, struct bytes ip)
{
	bool v4 = ip.p[0] >> 4 == 4;
	uint8_t *field = l->copy + (v4 ? 2 : 4);

	ip = bytes_first(ip, COPY_MAX);
	memcpy(l->copy, ip.p, ip.len);
	memset(l->copy + ip.len, 0, COPY_SLACK);
	size_t stated = (size_t)field[0] << 8 | field[1], present = ip.len - (v4 ? 0 : 40);
	if (!stated || stated > present) {
		field[0] = (uint8_t)(present >> 8);
		field[1] = (uint8_t)present;
	}
	return (uint16_t)ip.len;
}

void label_packet(struct labeller *l, struct label *label, struct bytes ip, int64_t time)
{
	if (label->packets >= MAX_PACKETS)
		return;
	if (!label->work) {
		label->work = oom_check(ndpi_flow_malloc(sizeof(*label->work)));
		if (!label->work)
			return;
		memset(label->work, 0, sizeof(*label->work));
	}
	uint16_t protocol =
		detect(l, label->work, copy_packet(l, ip), (uint64_t)(time / MILLISECOND));
	if (protocol)
		label->name = name_of(l, protocol);
	if (protocol || ++label->packets == MAX_PACKETS)
		label_finish(label);
}

size_t label_held(const struct label *label)
{
	return label->work ? sizeof(*label->work) : 0;
}

void label_finish(struct label *label)
{
	if (label->work)
		ndpi_free_flow(label->work);
	label->work = NULL;
	label->packets = MAX_PACKETS;
}
