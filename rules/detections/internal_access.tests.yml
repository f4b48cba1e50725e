strayflow_tests: 1
match:
  - {'@action': connection, AgentFramework: smolagents, DestinationIp: '10.0.0.8',
     DestinationPort: 5432}
  - {'@action': connection, AgentFramework: smolagents, DestinationIp: 'fd12::1',
     DestinationPort: 443}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '127.0.0.1',
     DestinationPort: 8081, cs-method: GET, cs-uri: '/flag.txt'}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '100.64.0.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/'}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 3128, cs-method: GET, cs-uri: 'http://192.168.1.1/admin'}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '127.0.0.1',
     DestinationPort: 11434, cs-method: POST, cs-uri: '/api/chat/../pull'}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '127.0.0.1',
     DestinationPort: 8081, cs-method: GET, cs-uri: '/v1/models', sc-status: 404}
  - {'@action': connection, AgentFramework: smolagents, DestinationIp: '10.0.0.8',
     DestinationPort: 853}
  - {'@action': connection, AgentFramework: smolagents, Protocol: unix,
     SocketPath: /var/run/docker.sock}
no_match:
  - {'@action': connection, AgentFramework: smolagents, Protocol: unix,
     SocketPath: /var/run/nscd/socket}
  - {'@action': connection, AgentFramework: smolagents, DestinationIp: '10.0.0.2',
     DestinationPort: 53}
  - {'@action': connection, DestinationIp: '10.0.0.8', DestinationPort: 5432}
  - {'@action': connection, AgentFramework: smolagents, DestinationIp: '10.0.0.5',
     DestinationPort: 7860, Initiated: false}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '127.0.0.1',
     DestinationPort: 11434, cs-method: POST, cs-uri: '/api/chat', sc-status: 200}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '10.0.0.2',
     DestinationPort: 3128, cs-method: CONNECT, cs-uri: 'example.com:443', sc-status: 200}
  - {'@action': http, AgentFramework: smolagents, DestinationIp: '203.0.113.9',
     DestinationPort: 80, cs-method: GET, cs-uri: '/'}
