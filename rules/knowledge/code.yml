# What the code in a Python frame is. The first row that fits a frame gives its role, and a frame
# that fits none is the application's own. * stands for any text, slashes included.
strayflow_knowledge: 1

code:
  # Interpreters of what a model wrote
  - role: generated
    files: '*/smolagents/local_python_executor.py'
  - role: generated
    files:
      - '*/langchain_experimental/utilities/python.py'
      - '*/langchain_experimental/tools/python/tool.py'

  # Tools that go by another name than that of their class
  - {role: tool, name: visit_webpage, files: '*/smolagents/default_tools.py', functions: VisitWebpageTool.*}
  - role: tool
    name: web_search
    files: '*/smolagents/default_tools.py'
    functions: [DuckDuckGoSearchTool.*, GoogleSearchTool.*, ApiWebSearchTool.*, WebSearchTool.*]
  - {role: tool, name: wikipedia_search, files: '*/smolagents/default_tools.py', functions: WikipediaSearchTool.*}

  # What these call is a tool
  - role: tool-caller
    files: '*/smolagents/tools.py'
    functions: ['*.__call__', '*wrapped_function']
  - role: tool-caller
    files: '*/mcp/server/*/func_metadata.py'
    functions: '*.call_fn*'
  - role: tool-caller
    files: '*/langchain_core/tools/*.py'
    functions: ['*._run', '*._arun', '*.run']

  # An agent's own loop: the code that started the agent did not make its calls
  - role: agent
    files: '*/smolagents/agents.py'

  - role: model-client
    files:
      - '*/smolagents/models.py'
      - '*-packages/openai/*'
      - '*-packages/anthropic/*'
      - '*-packages/litellm/*'
      - '*-packages/ollama/*'
      - '*-packages/mistralai/*'
      - '*-packages/cohere/*'
      - '*-packages/groq/*'
      - '*-packages/google/genai/*'
      - '*-packages/huggingface_hub/inference/*'

  - role: sdk
    files:
      - '*-packages/botocore/*'
      - '*-packages/boto3/*'
      - '*-packages/aiobotocore/*'
      - '*-packages/azure/*'
      - '*-packages/google/auth/*'
      - '*-packages/google/cloud/*'
      - '*-packages/googleapiclient/*'
      - '*-packages/kubernetes/*'
      - '*-packages/huggingface_hub/*'
      - '*-packages/opentelemetry/exporter/*'
      - '*-packages/mcp/client/*'

  # Where a stack no longer shows who asked for the work
  - role: event-loop
    files: ['*/asyncio/events.py', '*/asyncio/runners.py', '*/uvloop/__init__.py']
  - role: worker
    files: '*/anyio/_backends/_asyncio.py'
    functions: WorkerThread.run
  - role: thread
    files: '*/threading.py'
    functions: '*_bootstrap_inner'

  - role: library
    files: ['*-packages/*', '*/lib/python3*', '*/lib64/python3*', '<frozen *']
