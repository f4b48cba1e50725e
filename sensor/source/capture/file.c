#include "source/capture/file.h"

#include <stdlib.h>

#include "source/capture/pcap_read.h"
#include "source/capture/pcapng_read.h"

struct capture_file {
	struct reader reader;
	const struct reader_format *format;
	void *state;
	const char *path;
};

static const struct reader_format *const formats[] = { &pcap_format, &pcapng_format };

static const struct reader_format *format_of(struct bytes start)
{
	struct cursor c = cursor_over(start);
	uint32_t magic = cursor_be32(&c);

	for (size_t i = 0; i < COUNT_OF(formats) && !c.bad; i++)
		if (formats[i]->recognise(magic))
			return formats[i];
	return NULL;
}

bool capture_file_recognise(struct bytes start)
{
	return format_of(start) != NULL;
}

int capture_file_open(struct capture_file **out, struct input *input, struct counters *counters,
                      struct error *error)
{
	struct bytes start;
	int err = input_peek(input, CAPTURE_FILE_MAGIC_SIZE, &start, error);

	if (err)
		return err;
	const struct reader_format *format = format_of(start);
	if (!format)
		return error_set(error, -EINVAL, "%s: %s", input_name(input),
		                 start.len ? "this is no pcap or pcapng capture" : "it is empty");
	struct capture_file *f = malloc(sizeof(*f));
	if (!f)
		return error_no_memory(error);
	*f = (struct capture_file){ .reader.input = input,
		                    .format = format,
		                    .path = input_path(input) };
	err = format->open(&f->state, &f->reader, counters, error);
	if (err) {
		capture_file_close(f);
		return err;
	}
	f->reader.past_header = true;
	*out = f;
	return 0;
}

void capture_file_close(struct capture_file *f)
{
	if (f && f->state)
		f->format->close(f->state);
	free(f);
}

int capture_file_next(struct capture_file *f, struct packet *packet, struct error *error)
{
	int got = f->format->next(f->state, &f->reader, packet, error);

	if (got <= 0)
		return got;
	packet->origin = (struct origin){ f->path, ++f->reader.packets };
	if (packet->wire_length < packet->data.len)
		packet->wire_length = (uint32_t)packet->data.len;
	return 1;
}
