strayflow_tests: 1
match:
  - {'@action': connection, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 443, Enforcement: blocked, RefusalReason: undeclared-outside}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/', Enforcement: would-block,
     RefusalReason: quarantine}
no_match:
  - {'@action': connection, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 443}
