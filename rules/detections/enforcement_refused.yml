title: Agent does what the policy refuses
id: 9b1f4e62-3c7d-4a58-b0e9-6d2a85c1f734
name: enforcement_refused
status: stable
description: >-
  Under --enforce, an AI agent tried a connection or a send that the policy refuses.
  strayflow.enforcement says whether it was stopped, strayflow.refusal.reason why, and
  strayflow.refusal.allow_with what would allow it. Where the event raises another alert of this
  level or above, that one carries these fields, and this one stays silent.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-29
tags:
  - strayflow.enforcement
  - attack.exfiltration
  - attack.t1048
logsource:
  category: traffic
detection:
  refused:
    Enforcement|exists: true
  condition: refused
falsepositives:
  - A service or destination that the agent needs, and that is not declared yet.
level: medium
