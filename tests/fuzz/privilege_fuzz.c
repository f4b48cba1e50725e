/* The privileged process's requests, up to the point where it would act; and libssl's symbols. */
#include <fcntl.h>

#include "daemon/privilege_handlers.h"
#include "detect/rulefile.h"
#include "fuzz.h"
#include "privsep/file_handlers.h"
#include "source/tls/probe_plan.h"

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
	struct monitor m = { .rows = privilege_handlers,
		             .features = PRIVILEGE_PROCESSES,
		             .grants.is_settings_file = rulefile_wanted };
	struct privsep_request r;
	struct buffer again = { 0 };

	grants_add(&m.grants, GRANT_SETTINGS, "/site/rules");
	grants_add(&m.grants, GRANT_LOG, "/logs/*/access.log");
	grants_add(&m.grants, GRANT_OUTPUT, "/out/alerts.json");
	bool admitted = monitor_admit(&m, input, &r) == 0;
	grants_free(&m.grants);
	if (!admitted)
		return 0;
	privsep_encode(&r, &again);
	FUZZ_CHECK(bytes_equal(buffer_bytes(&again), input));
	buffer_free(&again);
	struct bytes name = bytes_of(r.handler->name);
	FUZZ_CHECK(!bytes_starts(name, BYTES("tls_")));
	if (r.handler == &file_open_handler)
		check_path(r.text, r.numbers[0] & (O_ACCMODE | O_CREAT | O_TRUNC));
	else if (bytes_starts(name, BYTES("file_")))
		check_path(r.text,
		           r.handler == &file_rename_handler || r.handler == &file_unlink_handler);
	if (r.handler == &file_rename_handler)
		check_path(r.more, true);
	return 1;
}
FUZZ_TARGET("privilege", requests, "sensor/privsep/grants.c sensor/privsep/monitor.c")

static size_t symbols(struct bytes input)
{
	struct probe_plan plan;

	probe_plan_make(input, true, &plan);
	for (size_t i = 0; i < plan.count; i++)
		FUZZ_CHECK(plan.sites[i].offset < input.len);
	return plan.count;
}
FUZZ_TARGET("symbols", symbols, "sensor/source/tls/elf_symbols.c sensor/source/tls/probe_plan.c")
