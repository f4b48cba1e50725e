#include "source/process/memory_scan.h"

#include "source/process/heap_search.h"
#include "source/process/inspect.h"

/*
 * The request's text has the modules' names, each ended by a NUL. The reply says only which was
 * found, so no memory of the process leaves the privileged side.
 */
static int serve_scan(const struct privsep_request *request, struct privsep_reply *reply)
{
	struct framework_indicator items[MEMORY_MODULES_MAX];
	struct framework_indicators memory_modules = { items, 0 };
	uint64_t pid = request->numbers[0];

	for (struct bytes rest = request->text; rest.len;) {
		struct bytes module = bytes_split(&rest, 0);

		if (!module.len || module.len > MODULE_NAME_MAX ||
		    memory_modules.count == MEMORY_MODULES_MAX)
			return -EINVAL;
		items[memory_modules.count++] = (struct framework_indicator){ .module = module };
	}
	if (!pid || pid > INT32_MAX || !memory_modules.count)
		return -EINVAL;
	struct heap_search_result result = heap_search_find(
		(uint32_t)pid, &memory_modules,
		(struct heap_search_limits){ MEMORY_SCAN_MAX_BYTES,
	                                     timestamp_monotonic() + MEMORY_SCAN_MAX_TIME });
	const uint32_t answer[] = { result.outcome, (uint32_t)result.index };
	buffer_add(&reply->data, bytes_make(answer, sizeof(answer)));
	return 0;
}

const struct privsep_handler memory_scan_handler = {
	.name = "memory_scan",
	.serve = serve_scan,
	.capabilities = INSPECT_CAPABILITIES,
};

static struct heap_search_result request_scan(uint32_t pid,
                                              const struct framework_indicators *memory_modules)
{
	uint32_t answer[] = { HEAP_SEARCH_FAILED, (uint32_t)memory_modules->count };
	struct privsep_reply reply = { 0 };
	struct buffer names = { 0 };

	for (size_t i = 0; i < memory_modules->count; i++) {
		buffer_add(&names, memory_modules->items[i].module);
		buffer_add_byte(&names, 0);
	}
	const struct privsep_request request = { .handler = &memory_scan_handler,
		                                 .numbers = { pid },
		                                 .text = buffer_bytes(&names) };
	if (!names.failed && !privsep_ask(request, &reply) && reply.data.len == sizeof(answer))
		memcpy(answer, reply.data.p, sizeof(answer));
	privsep_reply_free(&reply);
	buffer_free(&names);
	return (struct heap_search_result){ (enum heap_search_outcome)answer[0], answer[1] };
}

void memory_scan_init(struct memory_scan *s, const struct framework_indicators *memory_modules,
                      struct counter *stats)
{
	*s = (struct memory_scan){
		memory_modules, stats, MEMORY_SCAN_STARTUP_TIME, { .one_in = MEMORY_SCAN_ONE_IN }
	};
}

bool memory_scan_process(struct memory_scan *s, uint32_t pid,
                         const struct framework_indicator **out)
{
	int64_t began = timestamp_monotonic();

	*out = NULL;
	if (!pid || !s->memory_modules->count)
		return true;
	if (s->startup_time <= 0 && !duty_cycle_allows(&s->duty_cycle, began)) {
		counter_add(&s->stats[PROC_STAT_MEMORY_SCANS_SKIPPED], 1);
		return false;
	}
	struct heap_search_result result = request_scan(pid, s->memory_modules);
	int64_t ended = timestamp_monotonic();

	if (s->startup_time > 0)
		s->startup_time -= ended - began;
	else
		duty_cycle_charge(&s->duty_cycle, began, ended);
	counter_add(&s->stats[PROC_STAT_MEMORY_SCANS],
	            result.outcome == HEAP_SEARCH_WHOLE || result.outcome == HEAP_SEARCH_CUT);
	counter_add(&s->stats[PROC_STAT_MEMORY_SCANS_CUT], result.outcome == HEAP_SEARCH_CUT);
	counter_add(&s->stats[PROC_STAT_MEMORY_SCANS_FAILED], result.outcome == HEAP_SEARCH_FAILED);
	if (result.index < s->memory_modules->count)
		*out = &s->memory_modules->items[result.index];
	return true;
}
