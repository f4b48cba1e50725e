#include "output/sink/libcurl.h"

#include <dlfcn.h>

int libcurl_load(struct libcurl *out, struct error *error)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
	struct libcurl found;
	bool whole = library;

#define FIND(name) whole = whole && (found.name = dlsym(library, "curl_" #name));
	LIBCURL_FUNCTIONS(FIND)
#undef FIND
	if (!whole)
		return error_set(error, -EIO, "Splunk and Elasticsearch need libcurl: %s",
		                 dlerror());
	*out = found;
	return 0;
}
