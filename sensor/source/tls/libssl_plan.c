#include "source/tls/libssl_plan.h"

#include "source/tls/elf_symbols.h"

/*
 * Probes are attached in this order, so that no session is seen to begin while its end would go
 * unseen. OpenSSL has had the _ex functions since 1.1.1.
 */
static const struct {
	const char *name;
	enum tls_function function;
	bool optional;
} functions[] = {
	{ "SSL_free", TLS_NO_CALL, false },     { "SSL_do_handshake", TLS_HANDSHAKE, false },
	{ "SSL_write_ex", TLS_WRITE_EX, true }, { "SSL_write", TLS_WRITE, false },
	{ "SSL_read_ex", TLS_READ_EX, true },   { "SSL_read", TLS_READ, false },
};

static void add_site(struct libssl_plan *plan, enum tls_function function, struct libssl_site site)
{
	plan->functions[plan->count] = function;
	plan->sites[plan->count++] = site;
}

bool libssl_plan_make(struct bytes library, struct libssl_plan *out)
{
	_Static_assert(2 * COUNT_OF(functions) - 1 == TLS_MAX_SITES, "SSL_free has one site");

	out->count = 0;
	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		enum tls_function function = functions[i].function;
		uint64_t offset = elf_symbols_offset(library, functions[i].name);

		if (!offset && !functions[i].optional)
			return false;
		if (offset && function != TLS_NO_CALL)
			add_site(out, function, (struct libssl_site){ offset, true });
		if (offset)
			add_site(out, function, (struct libssl_site){ offset, false });
	}
	return true;
}
