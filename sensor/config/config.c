#include "config/config.h"

#include "base/timestamp.h"

void config_init(struct config *c, bool live)
{
	*c = (struct config){
		.detection.alerting = { .throttle = live ? 60 * SECOND : 0,
		                        .fail_on = LEVEL_NEVER },
		.output = { .spool_bytes = 256 << 20, .rotate_count = 5 },
		.sensor.record_bytes = 256 << 20,
		.agents.fail_on = LEVEL_NEVER,
		.daemon.state_dir = "/var/lib/strayflow",
	};
}

void config_free(struct config *c)
{
	arena_free(&c->arena);
}
