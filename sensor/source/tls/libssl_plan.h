/* Finds the places in a copy of libssl that are to be probed. */
#ifndef STRAYFLOW_SOURCE_TLS_LIBSSL_PLAN_H
#define STRAYFLOW_SOURCE_TLS_LIBSSL_PLAN_H

#include "kernel/tls_hooks.h"
#include "source/tls/libssl_handlers.h"

/* Where one library is to be probed, and for what. */
struct libssl_plan {
	struct libssl_site sites[TLS_MAX_SITES];
	enum tls_function functions[TLS_MAX_SITES];
	size_t count;
};

/* From the bytes of a library. False if it lacks OpenSSL's functions. */
bool libssl_plan_make(struct bytes library, struct libssl_plan *out);

#endif
