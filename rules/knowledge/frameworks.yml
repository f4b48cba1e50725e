# Agent frameworks. A process that imports several is named after the first here, so each comes
# before those that it is built on. `memory` names modules that importing it always loads.
strayflow_knowledge: 1

frameworks:
  - name: smolagents
    imports: smolagents
    memory: smolagents.local_python_executor
    modules: smolagents
    launchers: [smolagent, webagent]
  - name: crewai
    imports: crewai
    memory: crewai.crew
    modules: [crewai, crewai_cli]
    launchers: [crewai, run_crew, kickoff]
  - name: autogen
    imports: [autogen, autogen_agentchat, autogen_core, ag2]
    memory: [autogen.agentchat, autogen_core._agent_id, ag2.agent]
    modules: [autogen, autogenstudio, magentic_one_cli]
    launchers: [autogenstudio, m1]
  # Many programs have a package of their own that is called agents.
  - name: openai-agents
    imports: agents.tracing
    memory: agents.tracing.processor_interface
  - name: pydantic-ai
    imports: pydantic_ai
    memory: pydantic_ai.messages
    modules: [pydantic_ai, clai]
    launchers: [clai, pai]
  - name: google-adk
    imports: google.adk
    memory: google.adk.version
    modules: google.adk
    launchers: adk
  - name: llamaindex
    imports: llama_index.core
    memory: llama_index.core.schema
    modules: llama_index
    launchers: llamaindex-cli
  # langgraph itself has no __init__.py.
  - name: langgraph
    imports: [langgraph.graph, langgraph.pregel]
    memory: langgraph.pregel
    modules: [langgraph_cli, langgraph_api]
    launchers: langgraph
  - name: langchain
    imports: [langchain, langchain_core, langchain_community, langchain_classic]
    memory: langchain_core._api
    modules: [langchain, langchain_cli]
    launchers: [langchain, langchain-cli]
  # `import mcp` loads mcp.server, so a client counts too.
  - name: mcp
    imports: [mcp.server, fastmcp]
    memory: [mcp.server.session, fastmcp.settings]
    modules: [mcp, fastmcp, 'mcp_server_*']
    launchers: [mcp, fastmcp, 'mcp-server-*']

  # Node. Each name is a file below node_modules that the package always loads.
  - name: openai-agents-js
    imports: &openai-agents-js
      - '@openai/agents-core/dist/agent.mjs'
      - '@openai/agents-core/dist/agent.js'
    memory: *openai-agents-js
  - name: langgraph-js
    imports: &langgraph-js
      - '@langchain/langgraph/dist/pregel/index.js'
      - '@langchain/langgraph/dist/pregel/index.cjs'
    memory: *langgraph-js
  - name: langchain-js
    imports: &langchain-js
      - '@langchain/core/dist/messages/base.js'
      - '@langchain/core/dist/messages/base.cjs'
    memory: *langchain-js
  - name: vercel-ai
    imports: &vercel-ai
      - 'ai/dist/index.js'
      - 'ai/dist/index.mjs'
    memory: *vercel-ai
  - name: mcp-js
    imports: &mcp-js
      - '@modelcontextprotocol/sdk/dist/esm/shared/protocol.js'
      - '@modelcontextprotocol/sdk/dist/cjs/shared/protocol.js'
      - '@modelcontextprotocol/server/dist/index.mjs'
      - '@modelcontextprotocol/server/dist/index.cjs'
      - '@modelcontextprotocol/client/dist/index.mjs'
      - '@modelcontextprotocol/client/dist/index.cjs'
    memory: *mcp-js
    scripts: ['mcp-server-*']

  # Coding agents. `scripts` are run by Node, and `programs` are executables.
  - name: claude-code
    scripts: [claude, '*@anthropic-ai*claude-code*cli.js']
    programs: [claude, '*/claude/versions/*']
  - name: codex
    scripts: [codex, '*@openai*codex*codex.js']
    programs: [codex, 'codex-*-unknown-linux-*']
  - name: gemini-cli
    scripts: [gemini, '*@google*gemini-cli*gemini.js', '*@google/gemini-cli/dist/index.js']
