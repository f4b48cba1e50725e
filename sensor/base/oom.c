#include "base/oom.h"

#include "base/counters.h"

static struct counter failed;

void oom_note(void)
{
	counter_add(&failed, 1);
}

uint64_t oom_count(void)
{
	return counter_get(&failed);
}
