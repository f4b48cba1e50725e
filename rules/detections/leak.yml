title: Agent leaks data from an internal source
id: 51c04178-45f8-4d4b-a98e-64f8e15f1495
name: leak
status: stable
description: >-
  A credential, bytes from an unexpected internal source, or an expected service's data in disguise
  left for a place where they may not go. strayflow.leak names the source, the encoding and how many
  bytes matched. Treat that data as stolen.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-25
tags:
  - strayflow.leak
  - attack.exfiltration
  - attack.t1048.003
logsource:
  category: traffic
detection:
  proven:
    LeakBytes|gt: 0
  expected:
    LeakKind: expected
  hidden:
    LeakHidden: true
  prompt:
    LeakPlace: prompt
  condition: proven and not prompt and (hidden or not expected)
falsepositives:
  - >-
    An agent that is meant to carry data there. Declare the place with --define destinations=NAME,
    or for a credential add a row to the table of credentials.
level: critical
