strayflow_tests: 1
match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     LeakBytes: 24, LeakKind: unexpected}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     LeakBytes: 24, LeakKind: credential}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     LeakBytes: 24, LeakKind: expected, LeakHidden: true}
no_match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/'}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     LeakBytes: 24, LeakKind: expected}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     LeakBytes: 24, LeakKind: unexpected, LeakPlace: prompt}
