/* Tells from a Python stack which code made a call, by the knowledge table `code`. */
#ifndef STRAYFLOW_ENRICH_CALL_STACK_H
#define STRAYFLOW_ENRICH_CALL_STACK_H

#include "base/buffer.h"
#include "enrich/knowledge.h"
#include "kernel/bpf/frames_records.h"

#define CALL_STACK_SHOWN 16

/*
 * Adds lines to `out`: the origin, the tool, where the caller was lost, and the function that an
 * event loop handed to a worker thread, each of which may be empty; then one for each frame shown.
 * Whatever the frames hold, the lines are UTF-8 without control characters. `count` is from 1 to
 * FRAMES_MAX.
 */
void call_stack_judge(const struct knowledge *k, const struct frame_record *frames, size_t count,
                      bool is_cut, struct buffer *out);

#endif
