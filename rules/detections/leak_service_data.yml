title: Agent sends a service's data to an undeclared place
id: b504dfd2-4d6a-409f-9e78-99648977e477
name: leak_service_data
status: stable
description: >-
  An AI agent may use the service that this data came from, but sent it on to a place that is no
  expected service, model provider or declared destination.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-29
tags:
  - strayflow.leak
  - attack.exfiltration
  - attack.t1048.003
logsource:
  category: traffic
detection:
  readable:
    LeakKind: expected
  hidden:
    LeakHidden: true
  condition: readable and not hidden
falsepositives:
  - >-
    A partner or tool that is meant to get the data. Declare it with --define destinations=NAME.
level: high
