"""How long the server takes over each web page's requests, on 100 million samples.

WIDEPROF_BENCH_STORE=DIR keeps the store there for later runs.
"""

import contextlib
import json
import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import BenchError, built
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from fleet.stores import Fleet, Store
from server.served import RUNAWAY, Server, api, serving

TARGET_S = 1.5
USERS = 10
FIRST_QUERY = """SELECT service, sum(value) / 1e9 AS cpu_seconds, sum(count) AS samples
FROM totals WHERE event = 'cpu' GROUP BY service ORDER BY cpu_seconds DESC"""

Request = tuple[str, str | None]  # a path, and the body of a POST


def _pages(server: Server) -> dict[str, list[Request]]:
    """What each page asks for at once. Its default selection is the latest 24 hours."""
    meta = server.get("meta")
    start = (meta["last"] - 86400) // 3600 * 3600
    day = {"from": start} if start > meta["first"] else {}
    middle = (max(start, meta["first"]) + meta["last"]) // 7200 * 3600
    halves = {"from": middle, "compare": 1, "base_from": day.get("from", 0), "base_to": middle}
    chart = api("breakdown", by="service", **day)
    paths = {
        "overview": [chart],
        "flame graph": [chart, api("graph", **day)],
        "top table": [chart, api("top", limit=5000, **day)],
        "call graph": [chart, api("callgraph", **day)],
        "function": [api("function", name="ValidateTwice", **day)],
        "shared function": [api("function", name="malloc", **day)],
        "compare": [api("top", limit=5000, **halves)],
        "compare, flame graph": [api("graph", **halves)],
        "CPI": [api("cpi", **day)],
        "hosts": [api("hosts")],
        "one service": [api("breakdown", by="version", filter="service=checkout", **day)],
        "by function": [api("breakdown", by="function", **day)],
    }
    pages: dict[str, list[Request]] = {name: [(p, None) for p in each] for name, each in paths.items()}
    return pages | {"SQL": [(api("query"), json.dumps({"sql": FIRST_QUERY}))]}


def _uncached(request: Request) -> Request:
    """The same samples, by a request that no cached result answers."""
    path, body = request
    if body is not None:
        return path, body.replace("SELECT", "SELECT ")
    return f"{path}&filter=host!%3Dnone&base_filter=host!%3Dnone", None


def _open(server: Server, requests: list[Request], users: int = 1) -> float:
    """The seconds until the last user has all of the page."""

    def fetch(request: Request) -> None:
        reply = server.ask(*request, {"Accept-Encoding": "gzip"})
        if reply.status != 200:
            raise BenchError(f"{request[0]}: {reply.error}")

    def visit(_: int) -> None:
        fetch(("/", None))
        fetch((api("meta"), None))
        with ThreadPoolExecutor(len(requests)) as pool:
            list(pool.map(fetch, requests))

    start = time.monotonic()
    with ThreadPoolExecutor(users) as pool:
        list(pool.map(visit, range(users)))
    return time.monotonic() - start


def _large_store(bench: Bench) -> Path:
    built("wideprof-fleet", "bin/wideprof-fleet")
    store = Store(Path(os.environ.get("WIDEPROF_BENCH_STORE", bench.scratch / "store")))
    if not (store.folder / "catalog").exists():
        built("make_fleet", "bin/make_fleet")
        shape = {"hosts": 500, "hours": 24, "dumps": 1, "samples": 8334}
        fleet = Fleet.make(bench.scratch / "fleet", **shape, services=20, width=200, branching=50)
        store.add_symbols(fleet.binaries)
        store.run("ingest", fleet.folder / "dumps")
    return store.folder


def measure(bench: Bench) -> Iterator[Figure]:
    source, store = _large_store(bench), bench.scratch / "served"
    for part in "catalog", "tables":
        shutil.copytree(source / part, store / part)
    with serving(store) as server:
        pages = _pages(server)
    for page, requests in pages.items():
        shutil.rmtree(store / "_cache", ignore_errors=True)
        with serving(store) as server, contextlib.closing(server.connect()) as runaway:
            seconds = {"first visit": _open(server, requests)}
            seconds["new selection"] = _open(server, list(map(_uncached, requests)))
            seconds[f"{USERS} users"] = _open(server, requests, USERS)
            runaway.request("POST", api("query"), json.dumps({"sql": RUNAWAY}))
            time.sleep(0.5)
            seconds[f"{USERS} users and a runaway"] = _open(server, requests, USERS)
        if page == "hosts":
            del seconds["new selection"]  # it has none
        for name, value in seconds.items():
            yield Figure(name, page, "s", {Tool.WIDEPROF: value}, TARGET_S)
