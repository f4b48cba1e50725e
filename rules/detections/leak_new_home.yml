title: Agent uses a credential of unknown kind for the first time
id: a7b8eecc-bb88-4b4d-9ac4-04721aff6e49
name: leak_new_home
status: stable
description: >-
  An AI agent authenticated with a secret whose issuer is not known. This server is now taken to be
  its home, and the secret is a leak anywhere else.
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
  first_use:
    LeakNewHome: true
  condition: first_use
falsepositives:
  - >-
    Expected once for each agent and key. Check the server, and add a row to the table of
    credentials.
level: low
