# The Sigma log sources that each kind of event feeds. docs/reference/rules.md describes the format.
strayflow_mappings: 1

sources:
  - format: sensor
    product: linux

  - action: connection
    category: [network_connection, firewall, network]
    service: connection

  - action: http
    when: {Initiated: 'true'}
    category: proxy

  - action: http
    when: {Initiated: 'false'}
    category: webserver

  - action: dns
    category: [dns, dns_query, network]
    service: dns

  # Whatever this host asks of another, so that one rule can judge a connection or a request.
  - action: [connection, http, dns, tls]
    when: {Initiated: 'true'}
    category: egress

  # Whatever may carry data off this host, which an answer to a client can too.
  - action: [connection, http, dns, tls]
    category: traffic

  - action: tls
    category: tls

  - action: process
    category: process_creation

  - action: health
    category: health
