/* All eBPF programs, as one object. They use only what Linux 6.1 offers to their program types. */
#include "kernel/bpf/import_hooks.h"
#include "kernel/bpf/process_hooks.h"
#include "kernel/bpf/socket_hooks.h"

/* The kernel lets only programs under a GPL-compatible licence read its memory. */
char licence[] SEC("license") = "Dual BSD/GPL";
