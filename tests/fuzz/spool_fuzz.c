/* The spool's reader, and a whole spool recovered from files of any content. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"
#include "output/spool/spool.h"
#include "output/spool/spool_state.h"

#define MAX_FILES 8

static size_t read_frames(struct bytes input)
{
	struct cursor c = cursor_over(input);
	struct buffer again = { 0 };
	struct spool_frame frame;
	size_t frames = 0;

	while (c.left) {
		struct bytes before = cursor_rest(&c);
		enum spool_reading reading = spool_frame_read(&c, &frame);

		FUZZ_CHECK(reading != SPOOL_END && !c.bad && c.left < before.len);
		if (reading != SPOOL_FRAME)
			continue;
		buffer_clear(&again);
		spool_frame_write(&again, frame);
		FUZZ_CHECK(bytes_equal(buffer_bytes(&again),
		                       bytes_first(before, before.len - c.left)));
		frames++;
	}
	buffer_free(&again);
	return frames;
}
FUZZ_TARGET("spool-frames", read_frames, "sensor/output/spool/spool_format.c")

/*
 * No mutation gets past a checksum, so a piece is a record, which is framed here, or raw bytes.
 * The bits of `how`: 0 to 2 the file, the last being the cursor; 3 raw; 4 to 7 the sequence number.
 */
static void build_files(struct bytes input, struct buffer files[MAX_FILES])
{
	struct fuzz_piece piece;

	while (fuzz_next_piece(&input, &piece)) {
		struct buffer *file = &files[piece.how % MAX_FILES];

		if (piece.how & 8)
			buffer_add(file, piece.data);
		else
			spool_frame_write(file, (struct spool_frame){ piece.how >> 4, piece.data });
	}
}

static const char *file_name(char name[SEGMENT_NAME_SIZE], unsigned i)
{
	return i == MAX_FILES - 1 ? SPOOL_CURSOR_FILE : segment_name(name, i / 2, i % 2);
}

/* Each record that was recovered is delivered or counted. */
static size_t drain(struct spool *s)
{
	struct queue_record records[QUEUE_MAX_BATCH];
	struct record_counts gone = { 0 };
	uint64_t recovered = spool_records(s);
	size_t count;

	do {
		FUZZ_CHECK(spool_peek(s, records, &count, &gone) == 0);
		record_counts_merge(&gone, spool_acknowledge(s, (count + 1) / 2));
	} while (count);
	FUZZ_CHECK(gone.alerts + gone.events == recovered);
	FUZZ_CHECK(!spool_records(s) && !spool_waiting_bytes(s));
	return recovered;
}

static size_t recover(struct bytes input)
{
	char path[] = "/tmp/strayflow-fuzz-XXXXXX", name[SEGMENT_NAME_SIZE];
	struct spool_options options = { .path = mkdtemp(path), .max_bytes = SPOOL_MIN_BYTES };
	struct buffer files[MAX_FILES] = { 0 };
	int folder = open(path, O_RDONLY | O_DIRECTORY);
	struct spool *s = NULL;
	struct error error;

	FUZZ_CHECK(folder >= 0 && counters_open(&options.counters) == 0);
	build_files(input, files);
	for (unsigned i = 0; i < MAX_FILES; i++) {
		int fd = spool_open_file(folder, file_name(name, i), O_WRONLY | O_CREAT);

		FUZZ_CHECK(fd >= 0 && file_write_all(fd, buffer_bytes(&files[i])) == 0);
		close(fd);
		buffer_free(&files[i]);
	}
	options.folder = dup(folder);
	size_t records = spool_open(&s, &options, &error) ? 0 : drain(s);
	spool_close(s);
	counters_close(options.counters);
	for (unsigned i = 0; i < MAX_FILES; i++)
		unlinkat(folder, file_name(name, i), 0);
	close(folder);
	rmdir(path);
	return records;
}
FUZZ_TARGET("spool", recover, "sensor/output/spool_*.c")
