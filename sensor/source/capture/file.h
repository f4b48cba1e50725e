/* Reads a pcap or pcapng file, packet by packet. */
#ifndef STRAYFLOW_SOURCE_CAPTURE_FILE_H
#define STRAYFLOW_SOURCE_CAPTURE_FILE_H

#include "base/counters.h"
#include "base/input.h"
#include "event/packet.h"

/* The bytes to peek at for capture_file_recognise(). */
#define CAPTURE_FILE_MAGIC_SIZE 4

struct capture_file;

bool capture_file_recognise(struct bytes start);

/*
 * Reads the file's header. The input is borrowed, and must outlive the reader. Fails as
 * capture_file_next() does, or with -EINVAL if the input is empty or no capture.
 */
int capture_file_open(struct capture_file **out, struct input *input, struct counters *counters,
                      struct error *error);
/* Accepts NULL. */
void capture_file_close(struct capture_file *f);

/*
 * 1 with a packet, which is borrowed until the next call; 0 at the end. Otherwise a negative
 * errno, such as INPUT_CUT_SHORT or INPUT_CORRUPT, and a message that names the file, the
 * packet and the byte offset; the reader can then only be closed.
 */
int capture_file_next(struct capture_file *f, struct packet *packet, struct error *error);

#endif
