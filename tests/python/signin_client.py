"""Connects with fastmcp's client, lists the tools and calls one.

    python signin_client.py URL CALLBACK_PORT
"""

import asyncio
import sys
import webbrowser

from fastmcp import Client
from fastmcp.client.auth import OAuth

webbrowser.open = lambda url: print("open", url, flush=True)


async def main(url, port):
    async with Client(url, auth=OAuth(callback_port=int(port))) as client:
        print("tools:", ",".join(tool.name for tool in await client.list_tools()))
        print("failed:", (await client.call_tool("read_item", {})).is_error)
        print("refusal:", (await client.call_tool("delete_item", {}, raise_on_error=False)).content[0].text)


asyncio.run(main(*sys.argv[1:]))
