#include "taint/tracker.h"

#include <errno.h>
#include <unistd.h>

#include "base/timestamp.h"

#define REPAID_PER_SECOND ((uint64_t)4 << 20)

int taint_open(struct taint **out, struct counters *counters)
{
	struct taint *t = calloc(1, sizeof(*t));

	if (!t)
		return -ENOMEM;
	symbol_tables_fill(&t->tables);
	t->common = calloc((size_t)1 << TAINT_COMMON_BITS, sizeof(*t->common));
	int err = !t->common                            ? -ENOMEM
	          : getentropy(&t->key, sizeof(t->key)) ? -errno
	                                                : accounts_init(&t->accounts, counters);
	if (err) {
		taint_close(t);
		return err;
	}
	*out = t;
	return 0;
}

void taint_close(struct taint *t)
{
	if (!t)
		return;
	accounts_free(&t->accounts);
	prints_clear(&t->boilerplate);
	decoding_free(&t->decoding);
	free(t->common);
	free(t);
}

void taint_advance(struct taint *t, int64_t now)
{
	uint64_t repaid = (uint64_t)llabs(now / SECOND - t->repaid_at) * REPAID_PER_SECOND;

	t->decoding.borrowed -= repaid < t->decoding.borrowed ? repaid : t->decoding.borrowed;
	t->repaid_at = now / SECOND;
}

struct holding taint_holding(struct taint *t, struct bytes agent)
{
	const struct account *a = accounts_find(&t->accounts, agent);

	if (a)
		return (struct holding){ a->sources,      a->held,     a->lost,
			                 a->lost_secrets, a->exposure, a->version };
	if (accounts_was_closed(&t->accounts, agent))
		return (struct holding){ .lost = DATA_CREDENTIAL, .lost_secrets = true };
	return (struct holding){ 0 };
}

void taint_expose(struct taint *t, struct bytes agent, struct taint_origin *from)
{
	struct account *a = accounts_open(&t->accounts, agent);

	if (!a || a->exposure)
		return;
	a->exposure = origin_hold(from);
	a->origin_bytes += from->size;
	accounts_settle(&t->accounts, a);
}

void taint_note_loss(struct taint *t, struct bytes agent, enum sensitivity sensitivity)
{
	struct account *a = accounts_open(&t->accounts, agent);

	if (a)
		account_note_loss(a, sensitivity, TEXTURE_PROSE);
}
