/* pcap and pcapng files, compressed or not, and the comments that name a packet's process. */
#include "base/timestamp.h"
#include "downstream.h"
#include "source/capture/comments.h"
#include "source/capture/file.h"

#define MAX_PACKETS 1000 /* a compressed file can hold millions */

static void check_process(const struct process *p)
{
	for (unsigned depth = 0; p; p = p->facts.parent, depth++) {
		FUZZ_CHECK(depth <= PROCESS_MAX_DEPTH && strlen(p->guid) < PROCESS_GUID_SIZE);
		fuzz_free(fuzz_copy(p->facts.command_line));
	}
}

static size_t captures(struct bytes content)
{
	struct capture_file *file = NULL;
	struct error error = { "" };
	struct packet packet;
	struct input *input;
	size_t count = 0;

	FUZZ_CHECK(!input_open(&input, fuzz_file(content), &error));
	int got = capture_file_open(&file, input, downstream_counters(), &error);
	while (got >= 0 && count < MAX_PACKETS &&
	       (got = capture_file_next(file, &packet, &error)) > 0) {
		FUZZ_CHECK(packet.time >= 0 && packet.time <= TIMESTAMP_MAX);
		fuzz_free(fuzz_copy(packet.data));
		check_process(packet.process);
		count++;
	}
	FUZZ_CHECK(got >= 0 || error.text[0]);
	capture_file_close(file);
	input_close(input);
	return count;
}
FUZZ_TARGET("captures", captures, "sensor/capture/pcap*_read.c")

/* Each piece is a comment, and ends its packet if its first byte is odd. */
static size_t comments(struct bytes input)
{
	struct comments *c;
	struct fuzz_piece piece;
	size_t count = 0;

	FUZZ_CHECK(!comments_open(&c, downstream_counters()));
	while (fuzz_next_piece(&input, &piece)) {
		struct packet packet = { 0 };
		struct process *process;

		comments_are_newer(piece.data);
		comments_add(c, piece.data);
		if (!(piece.how & 1))
			continue;
		comments_read_packet(c, &packet);
		FUZZ_CHECK(!comments_finish(c, &process));
		check_process(process);
		count += process != NULL;
	}
	comments_close(c);
	return count;
}
FUZZ_TARGET("comments", comments, "sensor/source/capture/comments.c")
