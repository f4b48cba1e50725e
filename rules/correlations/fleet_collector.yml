title: A host of the fleet sent encoded or stolen data
name: fleet_exfiltration
author: Strayflow
logsource:
  product: strayflow
  service: fleet
detection:
  reported:
    event.kind: alert
    tags: [strayflow.exfiltration, strayflow.leak]
  only_unread:
    strayflow.tls.unread|exists: true
  condition: reported and not only_unread
---
title: Several hosts send encoded data to one collector
id: 3f0c6b1e-8a47-4d52-9b6e-c2d51a7e04f9
name: fleet_collector
status: stable
description: >-
  Within fifteen minutes, the sensors of three hosts reported encoded or stolen data on its way to
  one site or address. That points to one campaign, such as a poisoned page that many agents read.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-25
tags:
  - strayflow.exfiltration
  - attack.exfiltration
  - attack.t1048.003
correlation:
  type: value_count
  rules: [fleet_exfiltration]
  group-by: [DestinationSite]
  timespan: 15m
  condition:
    field: host.name
    gte: 3
falsepositives:
  - >-
    An API with encoded cursors or ids that the whole fleet uses. Filter it on the sensors, or add a
    filter on DestinationSite to fleet_exfiltration.
level: critical
