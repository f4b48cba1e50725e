#include "source/capture/record_blocks.h"

#include <inttypes.h>

#include "base/text.h"
#include "source/capture/comments.h"
#include "source/capture/pcapng.h"

#define NANOSECONDS 9
/* Escaping makes a text four times as long at most, and a comment holds 65,535 bytes. */
#define MAX_TEXT 4096
#define MAX_ARGUMENTS 8192
#define MAX_TEXTS 17

struct text {
	const char *key;
	struct bytes value;
};

struct comment_writer {
	struct buffer *out;
	size_t start;                   /* of the open comment */
	struct text altered[MAX_TEXTS]; /* texts that their line does not give byte for byte */
	size_t altered_count;
};

static void add_u16(struct buffer *out, uint16_t value)
{
	buffer_add(out, bytes_make(&value, sizeof(value)));
}

static void add_u32(struct buffer *out, uint32_t value)
{
	buffer_add(out, bytes_make(&value, sizeof(value)));
}

static void pad(struct buffer *out, size_t length)
{
	buffer_add(out, bytes_first(BYTES("\0\0\0"), -length & 3));
}

static size_t begin_block(struct buffer *out, enum pcapng_block type)
{
	size_t start = out->len;

	add_u32(out, type);
	add_u32(out, 0);
	return start;
}

static void end_block(struct buffer *out, size_t start)
{
	add_u32(out, PCAPNG_END_OF_OPTIONS);
	uint32_t length = (uint32_t)(out->len - start + sizeof(length));
	add_u32(out, length);
	if (!out->failed)
		memcpy(out->p + start + 4, &length, sizeof(length));
}

static void add_option(struct buffer *out, enum pcapng_option code, struct bytes value)
{
	add_u16(out, code);
	add_u16(out, (uint16_t)value.len);
	buffer_add(out, value);
	pad(out, value.len);
}

void record_add_section(struct buffer *out)
{
	size_t start = begin_block(out, PCAPNG_SECTION);

	add_u32(out, PCAPNG_BYTE_ORDER_MAGIC);
	add_u16(out, PCAPNG_MAJOR_VERSION);
	add_u16(out, 0);
	add_u32(out, UINT32_MAX); /* the section's length is not stated */
	add_u32(out, UINT32_MAX);
	add_option(out, PCAPNG_COMMENT, BYTES(COMMENTS_VERSION_KEY COMMENTS_VERSION));
	add_option(out, PCAPNG_APPLICATION, BYTES("Strayflow " STRAYFLOW_VERSION));
	end_block(out, start);
}

void record_add_interface(struct buffer *out, uint16_t link)
{
	size_t start = begin_block(out, PCAPNG_INTERFACE);

	add_u16(out, link);
	add_u16(out, 0);
	add_u32(out, 0); /* no snap length */
	add_option(out, PCAPNG_TIME_RESOLUTION, bytes_make(&(uint8_t){ NANOSECONDS }, 1));
	end_block(out, start);
}

/* Opens a comment, or else starts its next line. */
static void begin_line(struct comment_writer *w, const char *prefix, const char *key)
{
	if (w->start) {
		buffer_add_byte(w->out, '\n');
	} else {
		add_u16(w->out, PCAPNG_COMMENT);
		add_u16(w->out, 0);
		w->start = w->out->len;
	}
	buffer_printf(w->out, "%s%s: ", prefix, key);
}

static void end_comment(struct comment_writer *w)
{
	uint16_t length = (uint16_t)(w->out->len - w->start);

	if (w->start && !w->out->failed) {
		memcpy(w->out->p + w->start - sizeof(length), &length, sizeof(length));
		pad(w->out, length);
	}
	w->start = 0;
}

static void add_number(struct comment_writer *w, const char *key, uint64_t number)
{
	begin_line(w, "", key);
	buffer_printf(w->out, "%" PRIu64, number);
}

/* A process chooses most of these texts, so none may start a line or steer a terminal. */
static void add_line(struct comment_writer *w, const char *key, struct bytes value)
{
	begin_line(w, "", key);
	size_t start = w->out->len;
	text_add_printable(w->out, value);
	struct bytes shown = bytes_trim(bytes_after(buffer_bytes(w->out), start));
	if (!bytes_equal(shown, value) && w->altered_count < MAX_TEXTS)
		w->altered[w->altered_count++] = (struct text){ key, value };
}

static void add_text(struct comment_writer *w, const char *key, struct bytes value)
{
	if (value.len)
		add_line(w, key, bytes_first(value, MAX_TEXT));
}

static void add_exact_texts(struct comment_writer *w)
{
	for (size_t i = 0; i < w->altered_count; i++) {
		struct bytes value = w->altered[i].value;

		begin_line(w, COMMENTS_EXACT_PREFIX, w->altered[i].key);
		for (size_t at = 0; at < value.len; at++) {
			if (value.p[at] > ' ' && value.p[at] <= '~' && value.p[at] != '%')
				buffer_add_byte(w->out, value.p[at]);
			else
				buffer_printf(w->out, "%%%02X", value.p[at]);
		}
		end_comment(w);
	}
}

/* The layout of ptcpdump, whose readers take the arguments to the end of the comment. */
static void add_command(struct comment_writer *w, const char *pid, const char *executable,
                        const char *arguments, const struct process_facts *f)
{
	add_number(w, pid, f->pid);
	add_line(w, executable, bytes_first(f->executable, MAX_TEXT));
	add_line(w, arguments, bytes_first(f->command_line, MAX_ARGUMENTS));
	end_comment(w);
}

static void add_owner(struct comment_writer *w, const struct process *p,
                      const struct process_facts *f)
{
	add_command(w, "PID", "Cmd", "Args", f);
	if (f->has_uid)
		add_number(w, "UserId", f->uid);
	end_comment(w);
	if (f->parent)
		add_command(w, "ParentPID", "ParentCmd", "ParentArgs", &f->parent->facts);
	add_text(w, "ContainerId", f->container_id);
	add_text(w, "ContainerName", f->container[CONTAINER_NAME]);
	add_text(w, "ContainerImage", f->container[CONTAINER_IMAGE]);
	end_comment(w);
	add_text(w, "PodName", f->container[CONTAINER_POD]);
	add_text(w, "PodNamespace", f->container[CONTAINER_NAMESPACE]);
	end_comment(w);
	add_text(w, "AgentFramework", f->framework);
	end_comment(w);

	add_text(w, "AgentGuid", f->agent_id);
	add_text(w, "AgentEvidence", f->evidence);
	add_text(w, "AgentPackages", f->agent_packages);
	add_text(w, "AgentArgs", f->agent_command_line);
	end_comment(w);
	add_text(w, "ProcessGuid", bytes_of(p->guid));
	if (f->start > 0)
		add_number(w, "ProcessStart", (uint64_t)f->start);
	if (f->truncated || f->command_line.len > MAX_ARGUMENTS)
		add_number(w, "ArgsTruncated", 1);
	add_text(w, "User", f->user);
	add_text(w, "Directory", f->directory);
	add_text(w, "Cgroup", f->cgroup);
	end_comment(w);
	if (f->parent) {
		add_text(w, "ParentGuid", bytes_of(f->parent->guid));
		add_text(w, "ParentUser", f->parent->facts.user);
		end_comment(w);
	}
	add_exact_texts(w);
}

static void add_comments(struct buffer *out, const struct packet *packet,
                         const struct process_facts *owner)
{
	struct comment_writer w = { .out = out };

	if (packet->stand_in) {
		add_text(&w, "StandIn", comments_stand_in_name(packet->stand_in));
		add_text(
			&w, "Note",
			BYTES("not captured; it stands for a connection that the kernel reported"));
		end_comment(&w);
	}
	if (owner)
		add_owner(&w, packet->process, owner);
	if (packet->netns != NETNS_HOST)
		add_number(&w, "NetworkNamespace", packet->netns);
	end_comment(&w);
}

void record_add_packet(struct buffer *out, uint32_t interface, const struct packet *packet,
                       const struct process_facts *owner)
{
	size_t start = begin_block(out, PCAPNG_ENHANCED_PACKET);
	uint32_t flags = packet->direction == DIRECTION_OUTBOUND ? PCAPNG_OUTBOUND : PCAPNG_INBOUND;

	add_u32(out, interface);
	add_u32(out, (uint32_t)((uint64_t)packet->time >> 32));
	add_u32(out, (uint32_t)packet->time);
	add_u32(out, (uint32_t)packet->data.len);
	add_u32(out, packet->wire_length);
	buffer_add(out, packet->data);
	pad(out, packet->data.len);
	if (owner || packet->netns != NETNS_HOST)
		add_comments(out, packet, owner);
	if (packet->direction != DIRECTION_UNKNOWN)
		add_option(out, PCAPNG_PACKET_FLAGS, bytes_make(&flags, sizeof(flags)));
	end_block(out, start);
}
