title: Agent puts internal data in a prompt to an undeclared model server
id: 2b8dd597-d35c-4c17-8649-5093975beda7
name: leak_prompt
status: stable
description: >-
  Bytes from an unexpected internal source went to a server that answers like a model, but that
  nobody has declared.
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
  prompt:
    LeakPlace: prompt
  condition: prompt
falsepositives:
  - >-
    The agent's own model server. Declare it with --define model_servers=ADDRESS:PORT.
level: medium
