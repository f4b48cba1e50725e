#include "fleet/fleet_link.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/timestamp.h"

#define TIMEOUT (4 * SECOND)

struct fleet_link {
	pthread_t thread;
	bool started;
	int asked, answered, cancel; /* event descriptors */
	pthread_mutex_t turn;        /* orders the two threads' use of what follows */
	struct lease_round *round;
	struct redis_client *client;
	int err;
	struct error error;
};

static void exchange(struct fleet_link *link)
{
	const struct transport_limits limits = { TIMEOUT, link->cancel };

	if (link->client && redis_hung_up(link->client)) {
		redis_close(link->client);
		link->client = NULL;
	}
	link->err = link->client
	                    ? 0
	                    : redis_connect(&link->client, link->round->url, limits, &link->error);
	if (!link->err)
		link->err = leases_exchange(link->client, link->round, &link->error);
	if (link->err) {
		redis_close(link->client);
		link->client = NULL;
	}
}

static void *serve(void *context)
{
	struct fleet_link *link = context;
	struct pollfd fds[] = { { .fd = link->asked, .events = POLLIN },
		                { .fd = link->cancel, .events = POLLIN } };
	eventfd_t ignored;

	while (!fds[1].revents) {
		if (poll(fds, COUNT_OF(fds), -1) <= 0 || fds[1].revents ||
		    eventfd_read(link->asked, &ignored))
			continue;
		pthread_mutex_lock(&link->turn);
		exchange(link);
		pthread_mutex_unlock(&link->turn);
		eventfd_write(link->answered, 1);
	}
	return NULL;
}

int fleet_link_open(struct fleet_link **out, struct lease_round *round, struct error *error)
{
	struct fleet_link *link = malloc(sizeof(*link));

	if (!link)
		return error_no_memory(error);
	*link = (struct fleet_link){ .asked = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		                     .answered = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		                     .cancel = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		                     .turn = PTHREAD_MUTEX_INITIALIZER,
		                     .round = round };
	int err = link->asked < 0 || link->answered < 0 || link->cancel < 0
	                  ? -EMFILE
	                  : thread_start(&link->thread, serve, link);
	link->started = !err;
	if (err) {
		fleet_link_close(link);
		return error_set(error, -EIO, "cannot start reading Redis: %s", strerror(-err));
	}
	*out = link;
	return 0;
}

void fleet_link_close(struct fleet_link *link)
{
	if (!link)
		return;
	if (link->started) {
		eventfd_write(link->cancel, 1);
		pthread_join(link->thread, NULL);
	}
	redis_close(link->client);
	const int fds[] = { link->asked, link->answered, link->cancel };
	for (size_t i = 0; i < COUNT_OF(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	free(link);
}

void fleet_link_start(struct fleet_link *link)
{
	pthread_mutex_lock(&link->turn);
	link->err = 0;
	pthread_mutex_unlock(&link->turn);
	eventfd_write(link->asked, 1);
}

bool fleet_link_wait(struct fleet_link *link, int64_t time, const char **failure)
{
	struct pollfd answered = { .fd = link->answered, .events = POLLIN };
	eventfd_t ignored;

	if (poll(&answered, 1, (int)(time / MILLISECOND)) <= 0 ||
	    eventfd_read(link->answered, &ignored))
		return false;
	pthread_mutex_lock(&link->turn);
	*failure = link->err ? link->error.text : NULL;
	pthread_mutex_unlock(&link->turn);
	return true;
}
