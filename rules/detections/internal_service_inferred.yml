title: Agent uses an undeclared internal service
id: fdccd8b5-1a09-4456-b09c-31ba128f3d31
name: internal_service_inferred
status: stable
description: >-
  An internal server answered an AI agent as a model server, MCP server, executor, telemetry
  collector or proxy does, so such exchanges with it raise no further alert. A server that the
  attacker runs can answer so too: declare the real service with the option in
  strayflow.service.declare_with, and no other of its kind is taken on trust.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-25
tags:
  - strayflow.internal
  - attack.initial-access
  - attack.t1190
logsource:
  category: proxy
detection:
  first_use:
    DeclareWith|exists: true
  condition: first_use
falsepositives:
  - >-
    Expected once for each such service until it is declared.
level: low
