strayflow_tests: 1
match:
  - {'@repeat': 3, event.kind: alert, tags: [attack.exfiltration, strayflow.exfiltration],
     host.name: 'web-{n}', DestinationSite: collector.example}
  - - {'@repeat': 2, event.kind: alert, tags: strayflow.exfiltration, host.name: 'web-{n}',
       DestinationSite: '203.0.113.9'}
    - {'@after': 14m, event.kind: alert, tags: strayflow.leak, host.name: db,
       DestinationSite: '203.0.113.9'}
no_match:
  - {'@repeat': 20, event.kind: alert, tags: strayflow.exfiltration, host.name: web,
     DestinationSite: collector.example}
  - {'@repeat': 5, event.kind: alert, tags: strayflow.exfiltration, host.name: 'web-{n}',
     DestinationSite: 'site-{n}.example'}
  - {'@repeat': 5, '@after': 8m, event.kind: alert, tags: strayflow.exfiltration,
     host.name: 'web-{n}', DestinationSite: collector.example}
  - {'@repeat': 5, event.kind: alert, tags: strayflow.internal, host.name: 'web-{n}',
     DestinationSite: collector.example}
  - {'@repeat': 5, event.kind: alert, tags: strayflow.exfiltration, host.name: 'web-{n}',
     DestinationSite: example.com, strayflow.tls.unread: QUIC is not read}
