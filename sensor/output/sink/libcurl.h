/*
 * libcurl, loaded on demand. Only `forward` needs it, and linking it would put its two dozen
 * libraries (Kerberos, LDAP, SSH, a second TLS) and 5 MiB into the daemon, which starts as root.
 */
#ifndef STRAYFLOW_OUTPUT_SINK_LIBCURL_H
#define STRAYFLOW_OUTPUT_SINK_LIBCURL_H

#include <curl/curl.h>

#include "base/error.h"

#define LIBCURL_FUNCTIONS(X)                                                                       \
	X(global_init)                                                                             \
	X(global_cleanup)                                                                          \
	X(easy_init)                                                                               \
	X(easy_cleanup)                                                                            \
	X(easy_setopt)                                                                             \
	X(easy_perform)                                                                            \
	X(easy_getinfo)                                                                            \
	X(easy_strerror)                                                                           \
	X(slist_append)                                                                            \
	X(slist_free_all)

/* curl.h cannot check the types of easy_setopt's and easy_getinfo's values through a pointer. */
struct libcurl {
#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);
	LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
#undef LIBCURL_MEMBER
};

/* The library stays until the process ends, since its own libraries cannot all be unloaded. */
int libcurl_load(struct libcurl *out, struct error *error);

#endif
