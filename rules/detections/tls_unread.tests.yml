strayflow_tests: 1
match:
  - {'@action': tls, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 443, TlsUnread: QUIC is not read, TlsUnreadFirst: true}
no_match:
  - {'@action': tls, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 443, TlsUnread: QUIC is not read}
  - {'@action': tls, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 443, ServerName: example.com}
