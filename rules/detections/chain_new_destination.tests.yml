strayflow_tests: 1
match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/',
     NewDestinationAfter: 'tcp://10.0.0.8:5432'}
no_match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/'}
