"""Any number of hosts on loopback that answer over TLS as docs/api.md says, or do not."""

import asyncio
import collections
import contextlib
import datetime
import json
import resource
import secrets
import ssl
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

Query = dict[str, str]
# Takes the path and the connection. Returns whether it has dealt with the request.
Fault = Callable[[str, asyncio.StreamWriter], Awaitable[bool]]


def respond(writer: asyncio.StreamWriter, status: int, body: bytes, length: int = -1) -> bool:
    head = f"HTTP/1.1 {status} X\r\nContent-Length: {len(body) if length < 0 else length}\r\n\r\n"
    writer.write(head.encode() + body)
    return True


@dataclass
class SimulatedHost:
    host_id: str = field(default_factory=lambda: secrets.token_hex(16))
    epoch: str = field(default_factory=lambda: secrets.token_hex(8))
    windows: dict[int, tuple[float, bytes]] = field(default_factory=dict)  # start and dump
    next_sequence: int = 1
    events: list[str] = field(default_factory=lambda: ["cpu"])
    binaries: dict[str, bytes] = field(default_factory=dict)
    profile: Callable[[Query], bytes] | None = None
    fault: Fault | None = None
    skew_s: float = 0
    port: int = 0
    asked: collections.Counter[str] = field(default_factory=collections.Counter)  # by route

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def add(self, dump: bytes, start: float = 0) -> None:
        self.windows[self.next_sequence] = (start or time.time() + self.skew_s, dump)
        self.next_sequence += 1

    def listing(self, query: Query) -> dict[str, Any]:
        epoch, _, after = query.get("after", "").partition("-")
        last = int(after) if epoch == self.epoch else 0
        end = self.next_sequence
        waiting = [each for each in list(self.windows) if last < each < end]
        listed = waiting[: int(query["limit"])]
        more = len(listed) < len(waiting)
        dumps = []
        for sequence in listed:
            start, dump = self.windows[sequence]
            moment = datetime.datetime.fromtimestamp(start, datetime.UTC).isoformat()
            cursor = f"{self.epoch}-{sequence}"
            dumps.append({"cursor": cursor, "start": moment, "duration_s": 0.1, "bytes": len(dump)})
        return {
            "host_id": self.host_id,
            "now": int(time.time() + self.skew_s),
            "events": self.events,
            "pushes": False,
            "dumps": dumps,
            "restarted": epoch not in ("", self.epoch),
            "next": f"{self.epoch}-{listed[-1] if more else end - 1}",
            "more": more,
        }

    async def answer(self, target: str, writer: asyncio.StreamWriter) -> None:
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        route, slash, name = path.removeprefix("/v1/").partition("/")
        self.asked[route + slash] += 1
        if self.fault and await self.fault(path, writer):
            return
        body = None
        if path == "/v1/dumps":
            body = json.dumps(self.listing(query)).encode()
        elif route == "dumps":
            body = self.windows.get(int(name.partition("-")[2]), (0, None))[1]
        elif route == "binaries":
            body = self.binaries.get(name)
        elif route == "profile" and self.profile:
            body = self.profile(query)
        respond(writer, 404 if body is None else 200, body or b"there is no such thing\n")


class SimulatedFleet:
    """Serves from a thread of its own, for as long as the `with` block lasts."""

    def __init__(self, keys: Path, token: str) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._keys, self._token = keys, token
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._servers: list[asyncio.Server] = []
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda *_: None)  # clients hang up on purpose
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        async def close() -> None:
            for server in self._servers:
                server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self, host: SimulatedHost, certificate: str = "host") -> SimulatedHost:
        if certificate not in self._contexts:
            context = self._contexts[certificate] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            stem = self._keys / certificate
            context.load_cert_chain(f"{stem}.pem", f"{stem}.key")

        async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.closing(writer):
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                if f"Bearer {self._token}\r\n" in head:
                    await host.answer(head.split()[1], writer)
                else:
                    respond(writer, 401, b"unknown token\n")
                await writer.drain()

        starting = asyncio.start_server(serve, "127.0.0.1", 0, ssl=self._contexts[certificate])
        self._servers.append(asyncio.run_coroutine_threadsafe(starting, self._loop).result())
        host.port = self._servers[-1].sockets[0].getsockname()[1]
        return host
