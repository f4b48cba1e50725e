#include "source/capture/interface.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/buffer.h"
#include "base/log.h"

#define MAX_NAMES_LISTED 32

int interface_check_name(const char *name, struct error *error)
{
	if (if_nametoindex(name))
		return 0;
	if (errno != ENODEV) {
		int cause = errno;
		return error_set(error, -cause, "cannot look up interface '%s': %s", name,
		                 strerror(cause));
	}
	struct if_nameindex *all = if_nameindex();
	struct buffer names = { 0 };
	for (size_t i = 0; all && all[i].if_name && i <= MAX_NAMES_LISTED; i++)
		buffer_printf(&names, ", %s", i < MAX_NAMES_LISTED ? all[i].if_name : "...");
	error_format(error, "there is no interface '%s'; choose one of: any%s", name,
	             buffer_text(&names));
	buffer_free(&names);
	if (all)
		if_freenameindex(all);
	return -ENODEV;
}

static bool ask(const struct interface_watch *w, unsigned long question, struct ifreq *answer)
{
	*answer = (struct ifreq){ 0 };
	memcpy(answer->ifr_name, w->name, sizeof(w->name));
	return ioctl(w->socket, question, answer) == 0;
}

int interface_watch_start(struct interface_watch *w, const char *name, int socket,
                          struct counter *outages, struct error *error)
{
	struct ifreq hardware;

	*w = (struct interface_watch){ .socket = socket, .outages = outages };
	snprintf(w->name, sizeof(w->name), "%s", name);
	if (!ask(w, SIOCGIFHWADDR, &hardware))
		return error_set(error, -ENODEV, "interface '%s' has just gone away", name);
	w->hardware_type = hardware.ifr_hwaddr.sa_family;
	return 0;
}

/* The kernel unbinds the socket of a deleted interface. Binding it again needs no privilege. */
static bool bind_again(const struct interface_watch *w, int index)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
		                       .sll_protocol = htons(ETH_P_ALL),
		                       .sll_ifindex = index };

	return bind(w->socket, (struct sockaddr *)&address, sizeof(address)) == 0;
}

static int bound_index(const struct interface_watch *w)
{
	struct sockaddr_ll address = { 0 };
	socklen_t size = sizeof(address);

	return getsockname(w->socket, (struct sockaddr *)&address, &size) ? -1
	                                                                  : address.sll_ifindex;
}

static void enter(struct interface_watch *w, enum interface_state state)
{
	static const char *const outages[] = {
		[INTERFACE_DOWN] = "is down; capture resumes when it is up",
		[INTERFACE_GONE] = "is gone; capture resumes when it is back",
		[INTERFACE_REPLACED] = "is back with another link type; restart to capture on it",
	};

	if (state == w->state)
		return;
	if (w->state == INTERFACE_UP)
		counter_add(w->outages, 1);
	if (state == INTERFACE_UP)
		log_info("interface %s is up again", w->name);
	else
		log_warning("interface %s %s", w->name, outages[state]);
	w->state = state;
}

bool interface_watch_update(struct interface_watch *w)
{
	struct ifreq index, hardware, flags;

	if (!ask(w, SIOCGIFINDEX, &index) || !ask(w, SIOCGIFHWADDR, &hardware) ||
	    !ask(w, SIOCGIFFLAGS, &flags)) {
		enter(w, INTERFACE_GONE);
		return true;
	}
	if (bound_index(w) != index.ifr_ifindex) {
		bool same_kind = hardware.ifr_hwaddr.sa_family == w->hardware_type;

		enter(w, same_kind ? INTERFACE_GONE : INTERFACE_REPLACED);
		if (!same_kind || !bind_again(w, index.ifr_ifindex))
			return true;
	}
	bool was_out = w->state != INTERFACE_UP;
	enter(w, flags.ifr_flags & IFF_UP ? INTERFACE_UP : INTERFACE_DOWN);
	return was_out || w->state != INTERFACE_UP;
}
