/* The privileged process's requests, up to the point where it would act; and libssl's symbols. */
#include <fcntl.h>

#include "fuzz.h"
#include "kernel/tls_hooks.h"
#include "privsep/monitor.h"

static bool has(struct bytes text, struct bytes part)
{
	return bytes_search(text, part) < text.len;
}

static void check_path(struct bytes path, bool writes)
{
	FUZZ_CHECK(path.p[0] == '/' && !has(path, BYTES("\0")));
	FUZZ_CHECK(!has(path, BYTES("/../")) && !bytes_ends(path, BYTES("/..")));
	FUZZ_CHECK(!writes || (has(path, BYTES("/out/")) && has(path, BYTES("/alerts.json"))));
}

static size_t requests(struct bytes input)
{
	struct grants g = { .processes = true };
	struct privsep_request r;
	struct buffer again = { 0 };

	grants_add(&g, GRANT_SETTINGS, "/site/rules");
	grants_add(&g, GRANT_LOG, "/logs/*/access.log");
	grants_add(&g, GRANT_OUTPUT, "/out/alerts.json");
	bool admitted = monitor_admit(&g, input, &r) == 0;
	grants_free(&g);
	if (!admitted)
		return 0;
	privsep_encode(&r, &again);
	FUZZ_CHECK(bytes_equal(buffer_bytes(&again), input));
	buffer_free(&again);
	FUZZ_CHECK(r.kind < PRIVSEP_LIBRARY_LIST);
	if (r.kind <= PRIVSEP_UNLINK)
		check_path(r.text, r.kind == PRIVSEP_OPEN
		                           ? (r.numbers[0] & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0
		                           : r.kind >= PRIVSEP_RENAME);
	if (r.kind == PRIVSEP_RENAME)
		check_path(r.more, true);
	return 1;
}
FUZZ_TARGET("privilege", requests, "sensor/privsep/grants.c sensor/privsep/monitor.c")

static size_t symbols(struct bytes input)
{
	struct tls_plan plan;

	if (!tls_hooks_plan(input, &plan))
		return 0;
	for (size_t i = 0; i < plan.count; i++)
		FUZZ_CHECK(plan.sites[i].offset < input.len);
	return plan.count;
}
FUZZ_TARGET("symbols", symbols, "sensor/source/tls/symbols.c")
