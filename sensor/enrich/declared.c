#include "enrich/declared.h"

/* A client of localhost asks no resolver, and tries both ::1 and 127.0.0.1. */
static bool is_at(const struct place_patterns *patterns, const struct place *p)
{
	struct place same = place_canonical(p);

	if (p->has_address && address_is_loopback(&p->address))
		same.name = BYTES("localhost");
	return place_fits_any(patterns, p) || place_fits_any(patterns, &same);
}

static bool covers(const struct service *row, const struct place *p, const struct use *use)
{
	if (!use)
		return is_at(&row->places, p);
	return is_at(&row->places, p) && globs_allow(&row->frameworks, use->framework) &&
	       globs_allow(&row->command_lines, use->command_line) &&
	       (!use->request.len || globs_allow(&row->requests, use->request));
}

const struct service *declared_service(const struct knowledge *k, const struct place *p,
                                       const struct use *use)
{
	EACH_ROW(row, k->services)
		if (covers(row, p, use))
			return row;
	return NULL;
}

bool declared_destination(const struct knowledge *k, const struct place *p, const struct use *use)
{
	EACH_ROW(row, k->destinations)
		if (covers(row, p, use))
			return true;
	return false;
}

static size_t count_dots(struct bytes name)
{
	size_t dots = 0;

	for (size_t i = 0; i < name.len; i++)
		dots += name.p[i] == '.';
	return dots;
}

/* Here a * stays within its label, or a region's name could be a stranger's storage bucket. */
const struct model_provider *declared_provider(const struct knowledge *k, const struct place *p)
{
	if (!p->name.len)
		return NULL;
	EACH_ROW(row, k->model_providers)
		for (size_t i = 0; i < row->places.count; i++)
			if (place_fits(&row->places.items[i], p) &&
			    count_dots(row->places.items[i].name) == count_dots(p->name))
				return row;
	return NULL;
}

const struct system_socket *declared_system_socket(const struct knowledge *k, const struct place *p)
{
	EACH_ROW(row, k->system_sockets)
		if (place_fits_any(&row->places, p))
			return row;
	return NULL;
}

bool declared_resolver(const struct knowledge *k, const struct place *p)
{
	const struct place address = { .has_address = p->has_address,
		                       .address = p->address,
		                       .port = p->port };

	EACH_ROW(row, k->resolvers)
		for (size_t i = 0; i < row->places.count; i++)
			if (place_fits(&row->places.items[i], &address) &&
			    (row->places.items[i].port || p->port == PORT_DNS ||
			     p->port == PORT_DNS_OVER_TLS))
				return true;
	return false;
}

static bool names(const struct service *row, struct bytes name)
{
	for (size_t i = 0; i < row->places.count; i++)
		if (row->places.items[i].name.len && bytes_glob(row->places.items[i].name, name))
			return true;
	return false;
}

bool declared_name(const struct knowledge *k, struct bytes name)
{
	EACH_ROW(row, k->services)
		if (names(row, name))
			return true;
	EACH_ROW(row, k->destinations)
		if (names(row, name))
			return true;
	return false;
}
