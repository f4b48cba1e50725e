strayflow_tests: 1
match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '127.0.0.1',
     DestinationPort: 11434, cs-method: POST, cs-uri: '/api/chat', sc-status: 200}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '10.0.0.2',
     DestinationPort: 3128, cs-method: GET, cs-uri: 'http://example.com/', sc-status: 200}
no_match:
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '127.0.0.1',
     DestinationPort: 8081, cs-method: GET, cs-uri: '/v1/models', sc-status: 404}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: POST, cs-uri: '/v1/chat/completions'}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '169.254.169.254',
     DestinationPort: 80, cs-method: GET, cs-uri: '/v1/models'}
