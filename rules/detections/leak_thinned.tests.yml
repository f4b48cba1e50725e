strayflow_tests: 1
match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     LeakUnsearched: thinned}
no_match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     LeakUnsearched: forgotten}
