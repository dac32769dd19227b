"""Drives compose with the official MCP client: mcp_client.py stdio|http|cluster SPECS STORE

It starts the command "compose" itself, since it also kills and restarts it.
"""

import asyncio
import contextlib
import os
import re
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

TOKEN = "the-token"
LATEST = "2026-07-28"
TRANSPORT, SPECS, STORE = sys.argv[1], Path(sys.argv[2]), sys.argv[3]

User = Callable[[types.ElicitRequestFormParams], Awaitable[types.ElicitResult]]


def client_of(server: Any, mode: str, user: User | None) -> Client:
    async def elicit(context: Any, params: Any) -> types.ElicitResult:
        assert user is not None
        return await user(params)

    return Client(server, mode=mode, elicitation_callback=elicit if user else None)


class Stdio:
    """Each client has a "compose mcp" of its own."""

    @contextlib.asynccontextmanager
    async def connect(self, mode: str, user: User | None = None) -> AsyncIterator[Client]:
        script = 'echo $$ > "$0/pid"; exec compose mcp "$0" --store "$1" --elicit-approvals'
        server = StdioServerParameters(command="sh", args=["-c", script, str(SPECS), STORE], env=dict(os.environ))
        async with client_of(server, mode, user) as client:
            yield client

    def send(self, number: int) -> None:
        os.kill(int((SPECS / "pid").read_text()), number)

    async def drop(self) -> None:
        self.send(signal.SIGTERM)

    async def restart(self) -> None:
        self.send(signal.SIGKILL)


class Nodes:
    """Some of "compose serve", behind a relay that gives each request to the next one."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.is_sticky = False
        self.requests = 0
        self.processes: list[asyncio.subprocess.Process] = []
        self.ports: list[int] = []
        self.writers: set[asyncio.StreamWriter] = set()

    async def start(self) -> None:
        self.ports = await asyncio.gather(*(self.start_node() for _ in range(self.count)))

    async def start_node(self) -> int:
        process = await asyncio.create_subprocess_exec(
            *("compose", "serve", SPECS, "--store", STORE, "--addr", "127.0.0.1:0"),
            env={**os.environ, "COMPOSE_TOKEN": TOKEN},
            stderr=asyncio.subprocess.PIPE,
        )
        self.processes.append(process)
        assert process.stderr is not None
        async for line in process.stderr:
            if found := re.search(rb"msg=serving address=\S+:(\d+)", line):
                return int(found[1])
            print(line.decode(), end="", file=sys.stderr)
        raise RuntimeError("compose serve did not start")

    async def stop(self) -> None:
        while self.processes:
            process = self.processes.pop()
            process.kill()
            await process.wait()

    async def relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            with contextlib.closing(sink), contextlib.suppress(ConnectionError):
                while data := await source.read(1 << 16):
                    sink.write(data)

        self.requests += 1
        port = self.ports[0 if self.is_sticky else self.requests % self.count]
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            node_reader, node_writer = await asyncio.open_connection("127.0.0.1", port)
            self.writers.add(writer)
            await asyncio.gather(copy(reader, node_writer), copy(node_reader, writer))

    @contextlib.asynccontextmanager
    async def connect(self, mode: str, user: User | None = None) -> AsyncIterator[Client]:
        self.is_sticky = mode == "legacy"
        relay = await asyncio.start_server(self.relay, "127.0.0.1")
        url = f"http://127.0.0.1:{relay.sockets[0].getsockname()[1]}/mcp"
        headers = {"Authorization": f"Bearer {TOKEN}", "Connection": "close"}  # a connection for each request
        with contextlib.closing(relay):
            async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http:
                transport = streamable_http_client(url, http_client=http, keep_open_on_network_error=True)
                async with client_of(transport, mode, user) as client:
                    yield client

    async def drop(self) -> None:
        while self.writers:
            self.writers.pop().transport.abort()

    async def restart(self) -> None:
        await self.stop()
        await self.start()


Site = Stdio | Nodes


def text_of(result: types.CallToolResult) -> str:
    return "\n".join(part.text for part in result.content if isinstance(part, types.TextContent))


def status_of(result: types.CallToolResult) -> str:
    assert result.meta is not None
    return str(result.meta["compose"]["status"])


def take_lines(name: str) -> int:
    path = SPECS / name
    count = len(path.read_text().splitlines()) if path.exists() else 0
    path.unlink(missing_ok=True)
    return count


async def text_and_structure(site: Site, mode: str) -> None:
    messages: list[str | None] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        messages.append(message)

    async with site.connect(mode) as client:
        assert (client.session.protocol_version == LATEST) == (mode == "auto")
        assert [tool.name for tool in (await client.list_tools()).tools] == ["ask", "hello", "hold", "pay", "primes"]

        result = await client.call_tool("hello", {"prompt": "Hi", "session": f"hello-{mode}"}, progress_callback=note)
        assert (text_of(result), result.is_error) == ("Hello there.", False), result
        assert messages[:2] == [f"Session hello-{mode}", "Asking the model"], messages

        result = await client.call_tool("primes", {"prompt": "Some primes"})
        assert result.structured_content == {"value": [2, 3, 5]}, result

        # The tool has an output schema, and the client takes this all the same.
        result = await client.call_tool("pay", {"prompt": "Pay"})
        assert status_of(result) == "suspended" and "approval to run pay" in text_of(result), result


async def question_and_approval(site: Site, mode: str) -> None:
    responses = [
        types.ElicitResult(action="accept", content={"region": "eu"}),
        types.ElicitResult(action="decline"),
        types.ElicitResult(action="cancel"),
        types.ElicitResult(action="accept"),
    ]
    asked: list[str] = []

    async def user(params: types.ElicitRequestFormParams) -> types.ElicitResult:
        asked.append(params.message)
        assert take_lines("paid") == 0
        if not responses[1:] and mode == "auto" and isinstance(site, Nodes):
            await site.restart()  # the approval reaches a node that has never heard of the question
        return responses.pop(0)

    async with site.connect(mode, user) as client:
        assert text_of(await client.call_tool("ask")) == "Going to eu."
        assert status_of(await client.call_tool("pay", {"prompt": "Pay"})) == "succeeded"
        assert status_of(await client.call_tool("pay", {"prompt": "Pay", "session": f"pay-{mode}"})) == "suspended"
        result = await client.call_tool("pay", {"session": f"pay-{mode}"})
        assert result.structured_content == {"done": True}, result
    assert asked[0] == "Where to?" and '"cents": 500' in asked[3], asked
    assert take_lines("paid") == 1


async def interruption(site: Site, mode: str, interrupt: Callable[[], Awaitable[None]]) -> None:
    gate = f"{interrupt.__name__}-{mode}"
    messages: asyncio.Queue[str] = asyncio.Queue()

    async def note(progress: float, total: float | None, message: str | None) -> None:
        messages.put_nowait(message or "")

    async with site.connect(mode) as client:
        call = asyncio.create_task(client.call_tool("hold", {"prompt": gate}, progress_callback=note))
        session = (await messages.get()).removeprefix("Session ")
        while await messages.get() != "Running hold":
            pass
        await interrupt()
        (SPECS / gate).touch()
        await asyncio.gather(call, return_exceptions=True)

    async with site.connect(mode) as client:
        result = await client.call_tool("hold", {"session": session})
        while status_of(result) == "running":
            result = await client.call_tool("hold", {"session": session})
    assert text_of(result) == "Released.", result
    assert take_lines("begun") == 1


async def main() -> None:
    site: Site = Stdio() if TRANSPORT == "stdio" else Nodes(2 if TRANSPORT == "cluster" else 1)
    try:
        if isinstance(site, Nodes):
            await site.start()
        for mode in ("auto", "legacy"):
            await text_and_structure(site, mode)
            await question_and_approval(site, mode)
            await interruption(site, mode, site.drop)
            await interruption(site, mode, site.restart)
    finally:
        if isinstance(site, Nodes):
            await site.stop()


asyncio.run(asyncio.wait_for(main(), timeout=600))
