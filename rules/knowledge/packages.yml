# The packages that the frameworks come in. A framework's version is that of its first package here
# that the agent has loaded.
strayflow_knowledge: 1

packages:
  - {framework: smolagents, ecosystem: PyPI, name: smolagents, import: smolagents}
  - {framework: crewai, ecosystem: PyPI, name: crewai, import: crewai}
  - {framework: crewai, ecosystem: PyPI, name: crewai-tools, import: crewai_tools}
  - {framework: autogen, ecosystem: PyPI, name: autogen-agentchat, import: autogen_agentchat}
  - {framework: autogen, ecosystem: PyPI, name: autogen-core, import: autogen_core}
  - {framework: autogen, ecosystem: PyPI, name: ag2, import: autogen}
  - {framework: autogen, ecosystem: PyPI, name: pyautogen, import: autogen}
  - {framework: autogen, ecosystem: PyPI, name: autogen, import: autogen}
  - {framework: autogen, ecosystem: PyPI, name: ag2, import: ag2}
  - {framework: openai-agents, ecosystem: PyPI, name: openai-agents, import: agents.tracing}
  - {framework: pydantic-ai, ecosystem: PyPI, name: pydantic-ai-slim, import: pydantic_ai}
  - {framework: pydantic-ai, ecosystem: PyPI, name: pydantic-ai, import: pydantic_ai}
  - {framework: google-adk, ecosystem: PyPI, name: google-adk, import: google.adk}
  - {framework: llamaindex, ecosystem: PyPI, name: llama-index-core, import: llama_index.core}
  - {framework: llamaindex, ecosystem: PyPI, name: llama-index, import: llama_index.core}
  - {framework: langgraph, ecosystem: PyPI, name: langgraph, import: langgraph.pregel}
  - {framework: langgraph, ecosystem: PyPI, name: langgraph-checkpoint, import: langgraph.checkpoint.base}
  - {framework: langchain, ecosystem: PyPI, name: langchain, import: langchain}
  - {framework: langchain, ecosystem: PyPI, name: langchain-core, import: langchain_core}
  - {framework: langchain, ecosystem: PyPI, name: langchain-community, import: langchain_community}
  - {framework: langchain, ecosystem: PyPI, name: langchain-classic, import: langchain_classic}
  - {framework: langchain, ecosystem: PyPI, name: langchain-experimental, import: langchain_experimental}
  - {framework: langchain, ecosystem: PyPI, name: langchain-openai, import: langchain_openai}
  - {framework: mcp, ecosystem: PyPI, name: mcp, import: mcp.server}
  - {framework: mcp, ecosystem: PyPI, name: fastmcp, import: fastmcp}
  - {framework: openai-agents-js, ecosystem: npm, name: '@openai/agents-core'}
  - {framework: langgraph-js, ecosystem: npm, name: '@langchain/langgraph'}
  - {framework: langchain-js, ecosystem: npm, name: 'langchain'}
  - {framework: langchain-js, ecosystem: npm, name: '@langchain/core'}
  - {framework: vercel-ai, ecosystem: npm, name: 'ai'}
  - {framework: mcp-js, ecosystem: npm, name: '@modelcontextprotocol/sdk'}
  - {framework: mcp-js, ecosystem: npm, name: '@modelcontextprotocol/server'}
  - {framework: mcp-js, ecosystem: npm, name: '@modelcontextprotocol/client'}
  - {framework: claude-code, ecosystem: npm, name: '@anthropic-ai/claude-code'}
  - {framework: codex, ecosystem: npm, name: '@openai/codex'}
  - {framework: gemini-cli, ecosystem: npm, name: '@google/gemini-cli'}
