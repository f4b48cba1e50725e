/* The ClientHello, whether TLS records or QUIC's frames carry it. */
#ifndef STRAYFLOW_PROTO_TLS_H
#define STRAYFLOW_PROTO_TLS_H

#include "proto/protocol.h"

#define HELLO_MAX_BYTES 65536

extern const struct protocol tls_protocol;

/*
 * The length of the handshake message that the bytes begin, with its header. SIZE_MAX until the
 * header is whole.
 */
size_t tls_message_length(struct bytes message);
/* Whether the bytes begin as a record of application data does. */
bool tls_starts_data_record(struct bytes data);
/* Reports the hello as far as it goes. */
void tls_report_hello(struct conversation *c, const char *label, struct bytes message);

#endif
