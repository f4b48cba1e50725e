# The kinds of service that an agent is expected to use, and the exchanges that they are inferred
# from, on any port. `--define NAME=ADDRESS:PORT` declares one, and ends inference for its kind.
# The requests under `also` are expected only where the kind is inferred already. Those under
# `prompts` ask a model for a completion or an embedding.
strayflow_knowledge: 1

service_kinds:
  - kind: model
    define: model_servers
    requests:
      - POST */v1/chat/completions
      - POST /chat/completions
      - POST /openai/deployments/*/chat/completions
      - POST /v1/completions
      - POST /v1/embeddings
      - POST /v1/responses
      - POST /v1/messages
      - POST /v1/messages/count_tokens
      - POST /v1/rerank
      - GET /v1/models
      - GET /v1/models/*
      # Ollama
      - POST /api/chat
      - POST /api/generate
      - POST /api/embed
      - POST /api/embeddings
      - POST /api/show
      - GET /api/tags
      - GET /api/version
      - GET /api/ps
    also: [GET /, HEAD /, GET /health, GET /version, POST /tokenize, POST /embeddings, POST /v1/audio/*]
    prompts: [POST */chat/completions, POST */v1/completions, POST */embeddings, POST */v1/responses,
              POST */v1/messages, POST */v1/messages/count_tokens, POST */rerank, POST /tokenize,
              POST /api/chat, POST /api/generate, POST /api/embed, POST /embed, POST /generate,
              POST /generate_stream, POST /completion, 'POST /v1*:generateContent',
              'POST /v1*:streamGenerateContent', POST /model/*/converse, POST /model/*/converse-stream]

  - kind: mcp
    define: mcp_servers
    requests: [POST /mcp, POST /mcp/, GET /mcp, GET /mcp/, DELETE /mcp, DELETE /mcp/, GET /sse,
               POST /messages, POST /messages/, GET */mcp/sse, POST */mcp/messages/]
    also: [GET /.well-known/oauth-*, GET /health]

  # Jupyter's kernel gateway, which smolagents' Docker executor talks to.
  - kind: executor
    define: executors
    requests: [GET /api/kernelspecs, POST /api/kernels, GET /api/kernels/*/channels,
               DELETE /api/kernels/*]

  - kind: telemetry
    define: telemetry_collectors
    requests: [POST */v1/traces, POST /v1/metrics, POST /v1/logs,
               POST /opentelemetry.proto.collector.*/Export]

  # Inferred from a CONNECT that opens a tunnel, or an absolute URL whose answer has a Via header.
  - {kind: proxy, define: proxies}

  - {kind: other, define: internal_services}

# The successful answers of each kind. All that a row states must hold; the status is 2xx unless
# stated. A row with `only_after` is too plain to prove anything, and counts only from a server
# that has passed before.
#
# `body` lists shapes, of which one must fit the JSON body, its first line, or its first event:
#   a.b     the member is there; in an array, the first element is read
#   a=text  it has this value, in which * is any text; a=[] asks for an array
#   !a      it is not there; !* allows no other members than those named
# `event:NAME` fits an event of that name, and `text:TEXT` a body that is just this text;
# `hex:DIGITS` does the same for bytes.
service_answers:
  - kind: model
    requests: POST */completions
    body: ['choices.message !messages', 'choices.delta !messages', 'choices.text !prompt',
           'choices=[] object=chat.completion* !messages', 'choices=[] prompt_filter_results=[]']
  - {kind: model, requests: POST */embeddings, body: ['data.embedding !input', 'embedding=[] !prompt']}
  - kind: model
    requests: POST */v1/responses
    body: ['object=response id !input', 'type=response.* response.id']
  - kind: model
    requests: POST */v1/messages
    body: ['type=message role=assistant content=[]', 'type=message_start message.role=assistant']
  - {kind: model, requests: POST */count_tokens, body: 'input_tokens !messages'}
  - {kind: model, requests: POST */rerank, body: 'results.relevance_score'}
  - {kind: model, requests: GET /v1/models, body: ['object=list data=[]', 'data.id data.object=model',
                                                   'data.id data.type=model']}
  - {kind: model, requests: GET /v1/models/*, body: ['id object=model', 'id type=model']}
  - {kind: model, requests: POST /api/chat, body: 'message.role=assistant !messages'}
  - {kind: model, requests: POST /api/generate, body: 'model response !prompt'}
  - {kind: model, requests: POST /api/embed, body: 'embeddings=[] !input'}
  - {kind: model, requests: POST /api/show, body: [modelfile, details.family, 'license !*']}
  - {kind: model, requests: [GET /api/tags, GET /api/ps], body: 'models=[] !*'}
  - {kind: model, requests: GET /api/version, body: 'version !*'}
  - {kind: model, requests: POST /tokenize, body: 'tokens=[]', only_after: pass}
  - kind: model
    requests: [POST /generate*, POST /completion, 'POST *Content', POST /model/*]
    body: [generated_text, token.text, 'content stop', candidates.content, output.message.role]

  - kind: mcp
    body: ['jsonrpc=2.0 id result', 'jsonrpc=2.0 id error.code']
    requests: POST *
  - {kind: mcp, content_type: text/event-stream, body: ['event:endpoint', 'jsonrpc=2.0 method']}
  - {kind: mcp, requests: GET *, content_type: text/event-stream, only_after: pass}
  - {kind: mcp, status: [202, 204], body: ['text:', 'text:Accepted'], only_after: pass}
  - {kind: mcp, requests: DELETE *, body: 'text:', only_after: pass}

  - {kind: executor, requests: GET /api/kernelspecs, body: 'default kernelspecs'}
  - {kind: executor, requests: POST /api/kernels, body: 'id name execution_state'}
  - {kind: executor, requests: GET /api/kernels/*/channels, status: 101, only_after: pass}
  - {kind: executor, requests: DELETE *, status: 204, only_after: pass}

  # OTLP answers with an empty message, or one that holds only partial_success. Over gRPC, five
  # bytes of framing come first. The last row is for Phoenix, and for receivers that say less.
  - {kind: telemetry, content_type: application/x-protobuf, body: ['text:', 'hex:0a00']}
  - {kind: telemetry, requests: POST /opentelemetry.*, content_type: application/grpc*}
  - {kind: telemetry, body: ['partialSuccess !*', 'text:"{}"']}
  - {kind: telemetry, body: ['text:', '!*'], only_after: pass}

# An agent's connection to one of these Unix sockets is no internal access. One of the kind `log`
# may be sent data from expected services.
system_sockets:
  - kind: log
    at: ['unix:/dev/log', 'unix:/run/systemd/journal/dev-log', 'unix:/run/systemd/journal/socket',
         'unix:/run/systemd/journal/stdout', 'unix:/run/systemd/journal/syslog']
  - kind: names
    at: ['unix:/run/nscd/socket', 'unix:/run/systemd/resolve/io.systemd.Resolve',
         'unix:/run/systemd/userdb/io.systemd.*', 'unix:/var/lib/sss/pipes/nss',
         'unix:/run/nslcd/socket', 'unix:/run/avahi-daemon/socket', 'unix:/run/samba/winbindd/pipe']
  - kind: bus
    at: ['unix:/run/dbus/system_bus_socket', 'unix:/run/user/*/bus', 'unix:/run/systemd/notify']

# Resolvers that no agent runs, beside the host's own. `--define resolvers=A,B` adds to them.
resolvers:
  # systemd-resolved, Docker, Kubernetes' node cache, and the clouds.
  - at: [127.0.0.53, 127.0.0.54, 127.0.0.11, 169.254.20.10, 169.254.169.253, 'fd00:ec2::253',
         169.254.169.254, 168.63.129.16, 100.100.2.136, 100.100.2.138, 100.100.100.100]
  # Google, Cloudflare, Quad9 and OpenDNS.
  - at: [8.8.8.8, 8.8.4.4, '2001:4860:4860::8888', '2001:4860:4860::8844', 1.1.1.1, 1.0.0.1,
         '2606:4700:4700::1111', '2606:4700:4700::1001', 9.9.9.9, 149.112.112.112, '2620:fe::fe',
         208.67.222.222, 208.67.220.220]
