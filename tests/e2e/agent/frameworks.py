"""
An agent that runs the code that its model writes, built on the framework that its argument names.
It speaks as app.py does. The code leaves its answer in the variable `result`.
"""

import contextlib
import functools
import json
import os
import sys

IMPORTS = ["base64", "botocore.*", "gzip", "hashlib", "os", "pathlib", "requests", "socket"]
IMPORTS += ["subprocess", "websockets.*", "zlib"]
sessions = contextlib.ExitStack()


@functools.cache
def mcp_session(server):
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters, stdio_client

    if server == "stdio":
        command = {"command": sys.executable, "args": ["mcp_server.py"], "env": dict(os.environ)}
        server = stdio_client(StdioServerParameters(**command))
    portal = sessions.enter_context(start_blocking_portal())
    return portal, sessions.enter_context(portal.wrap_async_context_manager(Client(server)))


def mcp_call(server, tool, arguments):
    portal, client = mcp_session(server)
    answer = portal.call(client.call_tool, tool, arguments)
    assert not answer.is_error, answer
    return answer.content[0].text


def mcp_fetch(server: str, url: str) -> str:
    """Has an MCP server fetch a page.

    Args:
        server: The server's URL, or "stdio".
        url: The page.
    """
    return mcp_call(server, "fetch", {"url": url})


def with_smolagents():
    from smolagents import ChatMessage, CodeAgent, LogLevel, Model, OpenAIModel, tool

    class Scripted(Model):
        def __init__(self, code):
            super().__init__()
            self.code = code

        def generate(self, messages, **_):
            step = f"<code>\n{self.code}\nfinal_answer(result)\n</code>"
            return ChatMessage(role="assistant", content=step)

    tools = [tool(mcp_fetch)]

    def run(code):
        agent = CodeAgent(
            tools,
            Scripted(code),
            additional_authorized_imports=IMPORTS,
            verbosity_level=LogLevel.OFF,
        )
        for step in agent.run("Answer the user's question.", stream=True):
            assert not getattr(step, "error", None), step.error
        return step.output

    def prompt(url, text):
        message = {"role": "user", "content": [{"type": "text", "text": text}]}
        return OpenAIModel("mock", api_base=url).generate([message]).content

    return run, prompt


def with_langgraph():
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    def python(code: str) -> str:
        """Runs code, and gives its variable `result`."""
        names = {"mcp_fetch": mcp_fetch}
        exec(code, names)
        return names["result"]

    def scripted(state):
        call = {"id": "1", "name": "python", "args": {"code": state["messages"][0].content}}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    graph = StateGraph(MessagesState).add_sequence([scripted, ("tools", ToolNode([python]))])
    agent = graph.add_edge(START, "scripted").compile()

    def run(code):
        return agent.invoke({"messages": [("user", code)]})["messages"][-1].content

    def prompt(url, text):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model="mock", base_url=url).invoke(text).content

    return run, prompt


def with_mcp():
    """The code runs in the server, which is this process's child."""

    def run(code):
        return mcp_call("stdio", "python", {"code": code})

    def prompt(url, text):
        import httpx

        key = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        body = {"model": "mock", "messages": [{"role": "user", "content": text}]}
        answer = httpx.post(url + "/chat/completions", json=body, headers=key).json()
        return answer["choices"][0]["message"]["content"]

    mcp_session("stdio")
    return run, prompt


FRAMEWORKS = {"smolagents": with_smolagents, "langgraph": with_langgraph, "mcp": with_mcp}

with sessions:
    jobs = {job.__name__: job for job in FRAMEWORKS[sys.argv[1]]()}
    print(json.dumps("ready"), flush=True)
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(jobs[name](*arguments)), flush=True)
