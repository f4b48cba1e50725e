#include "base/oom.h"

#include <stdatomic.h>

static _Atomic uint64_t failed;

void oom_note(void)
{
	atomic_fetch_add_explicit(&failed, 1, memory_order_relaxed);
}

uint64_t oom_count(void)
{
	return atomic_load_explicit(&failed, memory_order_relaxed);
}
