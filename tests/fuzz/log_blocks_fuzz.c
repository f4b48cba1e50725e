/* A log that is cut into blocks, as for --jobs, must give what reading straight through gives. */
#include "fuzz.h"
#include "source/logs/block.h"
#include "source/logs/reader.h"

#define MAX_RECORDS 400

static void add_event(struct buffer *out, const struct event *e)
{
	char scratch[FIELD_TEXT_SIZE];

	buffer_printf(out, "\n%d %jd %ju", e->action, (intmax_t)e->time,
	              (uintmax_t)e->origin.record);
	EVENT_EACH_FIELD(f, e) {
		if (field_def(f)->type != TYPE_LIST)
			buffer_add(out, field_text(f, &e->values[f], scratch));
		else
			for (size_t i = 0; i < e->values[f].list.count; i++)
				buffer_add(out, e->values[f].list.items[i]);
	}
	for (size_t i = 0; i < e->native_count; i++) {
		buffer_add(out, e->natives[i].name);
		buffer_add(out, e->natives[i].value);
	}
}

/* Returns the number of blocks. */
static size_t read_log(const char *path, struct log_blocks *blocks, struct buffer *out)
{
	struct log_reader_options options = { .year = 2026, .quiet = true };
	struct log_reader *reader = NULL;
	struct log_block *block;
	struct input *input;
	struct event *event;
	struct error error;
	size_t count = 0;

	FUZZ_CHECK(!counters_open(&options.counters) && !input_open(&input, path, &error));
	int got = log_reader_open(&reader, input, &options, &error);
	for (size_t n = 0; got >= 0 && n < MAX_RECORDS; n += got == 1) {
		for (; blocks && (block = log_reader_cut(reader, blocks, true)); count++) {
			log_block_parse(block, blocks->spent);
			block->ready = true;
		}
		if (!(got = log_reader_next(reader, &event, &error)))
			break;
		if (got == 1)
			add_event(out, event);
	}
	buffer_printf(out, "\n%d %ju", got,
	              (uintmax_t)counters_get(options.counters, "records_unreadable"));
	log_reader_close(reader);
	log_block_free_all(blocks ? blocks->spent : NULL);
	input_close(input);
	counters_close(options.counters);
	return count;
}

static size_t log_blocks(struct bytes input)
{
	struct log_blocks blocks = { .depth = 2, .left = 2 };
	struct buffer straight = { 0 }, cut = { 0 };
	const char *path = fuzz_file(input);

	read_log(path, NULL, &straight);
	size_t count = read_log(path, &blocks, &cut);
	FUZZ_CHECK(bytes_equal(buffer_bytes(&straight), buffer_bytes(&cut)));
	buffer_free(&straight);
	buffer_free(&cut);
	return count;
}
FUZZ_TARGET("log-blocks", log_blocks, "sensor/source/logs/block.c")
