/*
 * Keeps eBPF links and maps alive after the daemon, in a folder of the BPF file system that is
 * named after its state folder. A process has one such folder. Until pins_open() has succeeded,
 * nothing is found or kept.
 */
#ifndef STRAYFLOW_KERNEL_PINS_H
#define STRAYFLOW_KERNEL_PINS_H

#include "base/error.h"

/* Only root may enter. Below it are the daemons' folders. */
#define PINS_ROOT "/sys/fs/bpf/strayflow"
#define PINS_FOLDERS PINS_ROOT "/rules"

/* For `doctor`. Whether pins_open() could make a folder. */
bool pins_can_be_kept(void);
/* Whether a folder below PINS_FOLDERS holds pins, and no daemon runs that owns them. */
bool pins_are_abandoned(const char *path);

/*
 * As root, before the user changes. With `keep` it makes the folder, and mounts the file system if
 * need be. Without, it only opens what an earlier run left, for pins_lift(). A folder that a
 * running daemon owns is left alone.
 */
int pins_open(const char *state_dir, bool keep, struct error *error);
/* Whether an earlier run left pins. */
bool pins_were_left(void);

/* A descriptor of the pinned map if it has this name and shape, or a negative errno. */
int pins_find_map(const char *name, unsigned type, unsigned key_size, unsigned value_size);
/* Replaces an earlier pin of the name in one step. After pins_seal() it does nothing. */
int pins_keep(const char *name, int fd);
/* The rights are about to be dropped. */
void pins_seal(void);
/* Removes every pin and the folder. Needs no privilege. */
void pins_lift(void);

#endif
