#include "engine/turn.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/timestamp.h"

/* Waking a thread takes about as long as a turn lasts, so a short wait does not sleep. */
#define SPIN (MILLISECOND / 10)

enum {
	NOT_YET,
	ASLEEP,
	GIVEN
};

void turn_take(struct turn *t)
{
	for (int64_t until = 0; atomic_load(&t->state) != GIVEN;) {
		int64_t now = timestamp_monotonic();
		int awake = NOT_YET;

		if (!until)
			until = now + SPIN;
		if (now < until)
			continue;
		atomic_compare_exchange_strong(&t->state, &awake, ASLEEP);
		syscall(SYS_futex, &t->state, FUTEX_WAIT_PRIVATE, ASLEEP, NULL);
	}
	atomic_store(&t->state, NOT_YET);
}

void turn_give(struct turn *t)
{
	if (atomic_exchange(&t->state, GIVEN) == ASLEEP)
		syscall(SYS_futex, &t->state, FUTEX_WAKE_PRIVATE, 1);
}
