title: Agent has read more from its services than is remembered
id: 0657b478-1a68-443f-ac06-00dd1bd880b6
name: leak_thinned
status: stable
description: >-
  Older text from an AI agent's expected services was given up for lack of room, and the agent then
  sent something to an undeclared place. Its credentials and named secrets were still searched for.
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
  only_bulk:
    LeakUnsearched: thinned
  condition: only_bulk
falsepositives:
  - >-
    Expected of an agent that retrieves all day.
level: low
