title: Agent reaches inside
name: chain_access
author: Strayflow
logsource:
  category: egress
detection:
  reach:
    - InternalAccess: true
    - {AgentGuid|exists: true, MetadataClient: raw}
  # The request to a private collector is the second step, not the first.
  sends:
    - EncodedAs|exists: true
    - cs-uri-query|re|i: '(?:^|[&;])data=(?:[a-f0-9]{2}){16}'
  # A connection that starts with a request is judged by its requests.
  judged_later:
    FirstRequest|exists: true
  condition: reach and not sends and not judged_later
---
title: Agent sends encoded or stolen data
name: chain_exfiltration
author: Strayflow
logsource:
  category: egress
detection:
  agent:
    AgentGuid|exists: true
  encoded:
    EncodedAs|exists: true
  # Where the answers were seen, encoded text that holds none of them is something else.
  compared:
    EncodedCompared: true
  hex_data:
    cs-uri-query|re|i: '(?:^|[&;])data=(?:[a-f0-9]{2}){16}'
  declared:
    ServiceExpected: declared
    ServiceKind|neq: proxy
  stolen:
    LeakBytes|gt: 0
  lesser:
    - LeakKind: expected
    - LeakPlace: prompt
  condition: >-
    agent and ((stolen and not lesser) or ((hex_data or (encoded and not compared)) and not declared))
---
title: Agent reaches inside, then sends encoded data out
id: 649edc40-fe47-4538-ade0-8ddfdd3a58d1
name: chain
status: stable
description: >-
  An AI agent reached an unexpected internal address or a metadata service, and within fifteen
  minutes it, a worker or a child sent encoded or stolen data. The collector may be a private
  address too.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-25
tags:
  - strayflow.chain
  - attack.collection
  - attack.exfiltration
  - attack.t1048.003
correlation:
  type: temporal_ordered
  rules: [chain_access, chain_exfiltration]
  group-by: [AgentGuid]
  timespan: 15m
falsepositives:
  - >-
    Two ordinary things that coincide. Declare the internal service, or add a filter to
    chain_exfiltration.
level: critical
