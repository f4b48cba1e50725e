/* One HTTPS answer of events at a steady rate. The client prints its bytes and nanoseconds. */
#include <openssl/err.h>
#include <openssl/ssl.h>

#include "load.h"

#define MAX_MEGABITS 10000
#define RECORD 16384
#define RECORDS_AT_ONCE 8 /* if they are of full size */
#define TIME_TO_BE_MARKED INT64_C(300000000)
#define REQUEST "GET /answer HTTP/1.1\r\nHost: files.example.org\r\n\r\n"
#define HEAD "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"

static void must_tls(bool done, const char *what)
{
	if (!done) {
		ERR_print_errors_fp(stderr);
		errx(1, "%s failed", what);
	}
}

static SSL *session(SSL_CTX *context, int fd)
{
	SSL *tls = SSL_new(context);

	must_tls(tls && SSL_set_fd(tls, fd) == 1, "SSL_new");
	return tls;
}

static void serve(SSL_CTX *context, const struct sockaddr_in *at, long seconds, long megabits,
                  int size)
{
	static char record[RECORD];
	int64_t records = seconds * megabits * INT64_C(125000) / size;
	int listener = listen_at(at);

	say_ready();
	SSL *tls = session(context, must(accept(listener, NULL, NULL), "accept"));
	must_tls(SSL_accept(tls) == 1, "SSL_accept");
	must_tls(SSL_read(tls, record, RECORD) > 0, "SSL_read");
	must_tls(SSL_write(tls, HEAD, sizeof(HEAD) - 1) > 0, "SSL_write");
	snprintf(record, sizeof(record), "data: %0*d\n", size - 8, 0);
	record[size - 1] = '\n';
	int64_t start = now(CLOCK_MONOTONIC);
	for (int64_t sent = 0; sent < records; sent++) {
		if (size < RECORD || sent % RECORDS_AT_ONCE == 0)
			sleep_until(start + sent * size * 8000 / megabits);
		must_tls(SSL_write(tls, record, size) == size, "SSL_write");
	}
	SSL_shutdown(tls);
	SSL_free(tls);
}

static void download(SSL_CTX *context, const struct sockaddr_in *at)
{
	sleep_until(now(CLOCK_MONOTONIC) + TIME_TO_BE_MARKED);
	SSL *tls = session(context, connect_to(at));
	char record[RECORD];
	long long bytes = 0;
	int got;

	SSL_set_verify(tls, SSL_VERIFY_PEER, NULL);
	SSL_set_tlsext_host_name(tls, "files.example.org");
	must_tls(SSL_connect(tls) == 1, "SSL_connect");
	must_tls(SSL_write(tls, REQUEST, sizeof(REQUEST) - 1) > 0, "SSL_write");
	int64_t start = now(CLOCK_MONOTONIC);
	while ((got = SSL_read(tls, record, RECORD)) > 0)
		bytes += got;
	must_tls(SSL_get_error(tls, got) == SSL_ERROR_ZERO_RETURN, "SSL_read");
	printf("%lld %lld\n", bytes, (long long)(now(CLOCK_MONOTONIC) - start));
	SSL_free(tls);
}

int main(int argc, char **argv)
{
	if (argc != 8)
		errx(2,
		     "usage: tls_load server|client ADDRESS PORT SECONDS MEGABITS PEM RECORD_SIZE");
	struct sockaddr_in at = endpoint(argv[2], number(argv[3], UINT16_MAX));
	long seconds = limit_run(argv[4]);
	const char *pem = argv[6];
	int size = (int)number(argv[7], RECORD);
	SSL_CTX *context = SSL_CTX_new(TLS_method());

	if (size < 16)
		errx(2, "a record needs 16 bytes");
	must_tls(context != NULL, "SSL_CTX_new");
	if (strcmp(argv[1], "server") == 0) {
		must_tls(SSL_CTX_use_certificate_chain_file(context, pem) == 1, pem);
		must_tls(SSL_CTX_use_PrivateKey_file(context, pem, SSL_FILETYPE_PEM) == 1, pem);
		serve(context, &at, seconds, number(argv[5], MAX_MEGABITS), size);
	} else {
		must_tls(SSL_CTX_load_verify_locations(context, pem, NULL) == 1, pem);
		download(context, &at);
	}
	SSL_CTX_free(context);
	return 0;
}
