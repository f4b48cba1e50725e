title: Agent reads inside, then sends to a new outside destination
id: 0f12ca47-de7d-4abc-9e03-32dda6ce242f
name: chain_new_destination
status: stable
description: >-
  An AI agent got an answer from an unexpected internal source, or fetched credentials without an
  SDK, and then sent something to an outside destination that it had not used before. What it sent
  need not be readable.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-29
tags:
  - strayflow.chain
  - attack.exfiltration
  - attack.t1048.003
logsource:
  category: egress
detection:
  new:
    NewDestinationAfter|exists: true
  # That completes the critical chain.
  hex_data:
    cs-uri-query|re|i: '(?:^|[&;])data=(?:[a-f0-9]{2}){16}'
  condition: new and not hex_data
falsepositives:
  - >-
    An agent that uses an undeclared database and also browses. Declare the database with --define
    internal_services=ADDRESS:PORT.
level: high
