title: Credentials that an agent fetched are used from another address
id: 7c1d52e4-96b3-4f0e-8a57-3be2c40d9f16
name: leak_key_used
status: stable
description: >-
  CloudTrail shows a call with the role credentials that an AI agent got from a metadata service,
  from an address that is not the host's. They have left the host: revoke the role's sessions.
references:
  - https://nvd.nist.gov/vuln/detail/CVE-2026-2654
author: Strayflow
date: 2026-12-29
tags:
  - strayflow.leak
  - attack.credential-access
  - attack.t1552.005
logsource:
  product: aws
  service: cloudtrail
detection:
  used_elsewhere:
    LeakPlace: cloudtrail
  condition: used_elsewhere
falsepositives:
  - >-
    A host that reaches AWS from several public addresses. Name them with --define
    internal_networks=ADDRESS,ADDRESS.
level: critical
