title: Agent that holds secrets sends what cannot be searched in full
id: 68890507-b830-4311-9104-4d67c30b5f79
name: leak_unsearched
status: stable
description: >-
  An AI agent holds tracked data, and sent something that may hide it: a decompression bomb, an
  unknown coding, bytes that were not captured, or anything after so much input that some secrets
  were forgotten. strayflow.leak.unsearched says which.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-29
tags:
  - strayflow.exfiltration
  - attack.exfiltration
  - attack.t1048.003
logsource:
  category: traffic
detection:
  unsearched:
    LeakUnsearched|exists: true
  only_bulk:
    LeakUnsearched: thinned
  condition: unsearched and not only_bulk
falsepositives:
  - >-
    Packet loss, or an agent that reads much from a service that is not declared.
level: medium
