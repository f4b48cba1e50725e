"""A real MCP server: on stdio, or over HTTP if it is given a port."""

import sys
import urllib.request

from mcp.server.mcpserver import MCPServer

server = MCPServer("tools", log_level="ERROR")


@server.tool()
def fetch(url: str) -> str:
    """Gives the text at a URL."""
    return urllib.request.urlopen(url).read().decode()


@server.tool()
def python(code: str) -> str:
    """Runs code, and gives its variable `result`."""
    names = {}
    exec(code, names)
    return names["result"]


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run("stdio")
