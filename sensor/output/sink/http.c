#include "output/sink/http.h"

#include <poll.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/timestamp.h"
#include "output/sink/libcurl.h"

#define CONNECT_SECONDS 10L
#define REQUEST_SECONDS 90L /* Elasticsearch waits a minute for a shard before it answers */
#define GRACE (3 * SECOND)
#define MAX_RETRY_AFTER_SECONDS 3600

struct http {
	struct libcurl lib;
	CURL *curl;
	int stop_fd;
	int64_t give_up; /* 0 until it is told to stop */
	struct buffer answer;
	char problem[CURL_ERROR_SIZE];
};

static size_t take_answer(char *data, size_t size, size_t count, void *context)
{
	struct http *h = context;

	if (h->answer.len + size * count > HTTP_MAX_ANSWER)
		return 0;
	buffer_add(&h->answer, bytes_make(data, size * count));
	return h->answer.failed ? 0 : size * count;
}

/* libcurl calls it at least once a second. */
static int check_stop(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                      curl_off_t sent)
{
	struct http *h = context;
	struct pollfd stop = { .fd = h->stop_fd, .events = POLLIN };

	(void)to_get, (void)got, (void)to_send, (void)sent;
	if (!h->give_up && poll(&stop, 1, 0) > 0)
		h->give_up = timestamp_monotonic() + GRACE;
	return h->give_up && timestamp_monotonic() > h->give_up;
}

void http_close(struct http *h)
{
	if (!h)
		return;
	h->lib.easy_cleanup(h->curl);
	h->lib.global_cleanup();
	buffer_free(&h->answer);
	free(h);
}

static bool configure(struct http *h, const struct http_options *options)
{
	CURLcode (*set)(CURL *, CURLoption, ...) = h->lib.easy_setopt;
	CURL *curl = h->curl;

	if (options->ca_file &&
	    (set(curl, CURLOPT_CAINFO, options->ca_file) || set(curl, CURLOPT_CAPATH, NULL)))
		return false;
	return !(set(curl, CURLOPT_SSLCERT, options->cert_file) ||
	         set(curl, CURLOPT_SSLKEY, options->key_file) ||
	         set(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
	         set(curl, CURLOPT_USERAGENT, "strayflow") || set(curl, CURLOPT_NOSIGNAL, 1L) ||
	         set(curl, CURLOPT_TCP_KEEPALIVE, 1L) ||
	         set(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) ||
	         set(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS) ||
	         set(curl, CURLOPT_ERRORBUFFER, h->problem) ||
	         set(curl, CURLOPT_WRITEFUNCTION, take_answer) || set(curl, CURLOPT_WRITEDATA, h) ||
	         set(curl, CURLOPT_XFERINFOFUNCTION, check_stop) ||
	         set(curl, CURLOPT_XFERINFODATA, h) || set(curl, CURLOPT_NOPROGRESS, 0L));
}

int http_open(struct http **out, const struct http_options *options, struct error *error)
{
	struct libcurl lib;
	int err = libcurl_load(&lib, error);

	if (err)
		return err;
	struct http *h = calloc(1, sizeof(*h));

	if (!h)
		return error_no_memory(error);
	h->lib = lib;
	h->stop_fd = options->stop_fd;
	if (h->lib.global_init(CURL_GLOBAL_DEFAULT) || !(h->curl = h->lib.easy_init()) ||
	    !configure(h, options)) {
		http_close(h);
		return error_set(error, -EIO, "cannot set up libcurl");
	}
	*out = h;
	return 0;
}

static int failure(const struct http *h, CURLcode code, struct error *error)
{
	const char *why = h->problem[0] ? h->problem : h->lib.easy_strerror(code);

	switch (code) {
	case CURLE_PEER_FAILED_VERIFICATION:
		return error_set(error, -EPERM, "%s; ca=FILE names a private authority", why);
	case CURLE_WRITE_ERROR:
		return error_set(error, -EPERM, "the answer exceeds %zu bytes", HTTP_MAX_ANSWER);
	case CURLE_SSL_CACERT_BADFILE:
	case CURLE_SSL_CERTPROBLEM:
	case CURLE_URL_MALFORMAT:
	case CURLE_UNSUPPORTED_PROTOCOL:
		return error_set(error, -EPERM, "%s", why);
	default:
		return error_set(error, -EAGAIN, "%s", why);
	}
}

static CURLcode perform(struct http *h, const char *url, struct curl_slist *headers,
                        struct bytes body)
{
	if (!headers || h->lib.easy_setopt(h->curl, CURLOPT_URL, url) ||
	    h->lib.easy_setopt(h->curl, CURLOPT_HTTPHEADER, headers) ||
	    h->lib.easy_setopt(h->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.len) ||
	    h->lib.easy_setopt(h->curl, CURLOPT_POSTFIELDS, (const char *)body.p))
		return CURLE_OUT_OF_MEMORY;
	return h->lib.easy_perform(h->curl);
}

int http_post(struct http *h, const char *url, const char *const *headers, struct bytes body,
              struct http_answer *out, struct error *error)
{
	struct curl_slist *list = h->lib.slist_append(NULL, "Accept: application/json");
	bool whole = list;
	curl_off_t seconds = 0;

	for (; whole && *headers; headers++)
		whole = h->lib.slist_append(list, *headers);
	buffer_clear(&h->answer);
	h->problem[0] = '\0';
	CURLcode code = perform(h, url, whole ? list : NULL, body);

	h->lib.slist_free_all(list);
	if (code)
		return failure(h, code, error);
	*out = (struct http_answer){ .body = buffer_bytes(&h->answer) };
	h->lib.easy_getinfo(h->curl, CURLINFO_RESPONSE_CODE, &out->status);
	h->lib.easy_getinfo(h->curl, CURLINFO_RETRY_AFTER, &seconds);
	if (seconds > 0)
		out->retry_after =
			(seconds < MAX_RETRY_AFTER_SECONDS ? seconds : MAX_RETRY_AFTER_SECONDS) *
			SECOND;
	return 0;
}
