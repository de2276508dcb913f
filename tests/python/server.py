"""A FastMCP server: `python server.py` speaks stdio, `python server.py PORT` HTTP."""

import sys
from dataclasses import dataclass

from fastmcp import Context, FastMCP

mcp = FastMCP("notes")


@dataclass
class Person:
    name: str


@mcp.tool(annotations={"readOnlyHint": True})
async def add(a: int, b: int, ctx: Context) -> int:
    await ctx.report_progress(1, 2)
    return a + b


@mcp.tool(annotations={"readOnlyHint": True})
async def greet(ctx: Context) -> str:
    answer = await ctx.elicit("Who are you?", response_type=Person)
    return f"Hello, {answer.data.name}"


@mcp.tool
def erase() -> str:
    return "erased"


if len(sys.argv) > 1:
    mcp.run("http", host="127.0.0.1", port=int(sys.argv[1]), show_banner=False)
else:
    mcp.run(show_banner=False)
