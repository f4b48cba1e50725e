/*
 * Times connect() to a listener of its own in several places, each a cgroup and a network
 * namespace. One process visits them all, so that nothing else differs between them. Each line
 * is a round: the mean nanoseconds in each place, or the median if $MEDIAN is set.
 */
#include <fcntl.h>
#include <sched.h>

#include "load.h"

#define MAX_PLACES 8
#define ROUNDS_A_SECOND 10
#define WARM_UP 20
#define TIMED 100

struct place {
	int cgroup, namespace, listener;
	struct sockaddr_in at;
	int64_t mean;
};

static void enter(const struct place *p)
{
	must((int)write(p->cgroup, "0", 1), "cgroup.procs");
	must(setns(p->namespace, CLONE_NEWNET), "setns");
}

static void prepare(struct place *p, const char *cgroup_procs, const char *namespace)
{
	socklen_t size = sizeof(p->at);

	p->cgroup = must(open(cgroup_procs, O_WRONLY), cgroup_procs);
	p->namespace = must(open(namespace, O_RDONLY), namespace);
	enter(p);
	p->at = endpoint("127.0.0.1", 0);
	p->listener = listen_at(&p->at);
	must(getsockname(p->listener, (struct sockaddr *)&p->at, &size), "getsockname");
}

static int compare(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t time_connects(const struct place *p, int count)
{
	/* Sockets left in TIME_WAIT would slow the choice of a port from round to round. */
	static const struct linger reset = { .l_onoff = 1 };
	int64_t total = 0, times[TIMED];

	for (int i = 0; i < count; i++) {
		int fd = new_socket();
		int64_t start = now(CLOCK_MONOTONIC);

		must(connect(fd, (const struct sockaddr *)&p->at, sizeof(p->at)), "connect");
		total += times[i] = now(CLOCK_MONOTONIC) - start;
		int accepted = must(accept(p->listener, NULL, NULL), "accept");
		must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)), "SO_LINGER");
		close(fd);
		close(accepted);
	}
	qsort(times, (size_t)count, sizeof(*times), compare);
	return getenv("MEDIAN") ? times[count / 2] : total / count;
}

int main(int argc, char **argv)
{
	struct place places[MAX_PLACES];
	int count = (argc - 2) / 2;

	if (argc % 2 || count < 1 || count > MAX_PLACES)
		errx(2, "usage: connect_load SECONDS (CGROUP.PROCS NAMESPACE)...");
	long rounds = limit_run(argv[1]) * ROUNDS_A_SECOND;
	for (int i = 0; i < count; i++)
		prepare(&places[i], argv[2 + 2 * i], argv[3 + 2 * i]);

	int64_t start = now(CLOCK_MONOTONIC);
	for (long round = 0; round < rounds; round++) {
		sleep_until(start + round * SECOND / ROUNDS_A_SECOND);
		/* Each place has each turn equally often. */
		for (int turn = 0; turn < count; turn++) {
			struct place *p = &places[(round + turn) % count];

			enter(p);
			time_connects(p, WARM_UP);
			p->mean = time_connects(p, TIMED);
		}
		for (int i = 0; i < count; i++)
			printf("%lld%c", (long long)places[i].mean, i + 1 < count ? ' ' : '\n');
	}
	return 0;
}
