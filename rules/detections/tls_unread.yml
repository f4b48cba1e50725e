title: Agent sends TLS that cannot be read
id: 5d0b7c1e-8a46-4f3b-9c52-e1a7d4b6f903
name: tls_unread
status: stable
description: >-
  An AI agent, or a program that it started, sent data over TLS or QUIC whose plaintext did not
  reach the sensor, so a leak in it would not be proved. strayflow.tls.unread gives the cause. The
  alert comes once for each agent and program.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-29
tags:
  - strayflow.exfiltration
  - attack.command-and-control
  - attack.t1573.002
logsource:
  category: tls
detection:
  first_unread:
    TlsUnreadFirst: true
  condition: first_unread
falsepositives:
  - >-
    Expected once for each tool with TLS code of its own, such as a stripped Go or Rust program.
level: low
