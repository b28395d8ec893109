"""Ingest, size and queries of a fleet's store of 100 million samples, and `go tool pprof` beside it.

With WIDEPROF_BENCH_STORE=DIR the store is kept there, and a later run only queries it.
"""

import json
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import WIDEPROF, BenchError, built, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from fleet.stores import Fleet, Store

_HOSTS, _HOURS, _SAMPLES_PER_DUMP = 500, 24, 8334
_SAMPLES = _HOSTS * _HOURS * _SAMPLES_PER_DUMP
_MIDNIGHT_S = 1_780_272_000
_PPROF_DUMPS = 120

# What the selection is, its filters, and its target in seconds.
_SELECTIONS = (
    ("a day of 500 hosts", (), 1),
    ("23 hours", (f"from={_MIDNIGHT_S + 3600}",), 1),
    ("one hour", (f"to={_MIDNIGHT_S + 3600}",), 1),
    ("one host", ("host=host-123",), 1),
    ("service and version", ("service=checkout", "version=1.1"), 1),
    ("a label", ("label:zone=us",), 1),
    ("odd minutes", (f"from={_MIDNIGHT_S + 1000}", f"to={_MIDNIGHT_S + 80_000}"), 5),
    ("a function on the stack", ("stack=malloc",), 5),
    ("two platforms", ("platform!=Neoverse-V2",), 5),
)


def _seconds(*command: str | Path) -> float:
    start = time.monotonic()
    output(*command)
    return time.monotonic() - start


def _figure(name: str, case: str, unit: str, value: float, **target: float) -> Figure:
    values = {Tool.WIDEPROF: value}
    return Figure(name, case, unit, values, target.get("at_most"), target.get("at_least"))


def _ingest(fleet: Fleet, store: Store) -> Iterator[Figure]:
    store.add_symbols(fleet.binaries)
    ingest_s = _seconds(*store.command("ingest", "--no-upkeep", fleet.folder / "dumps"))
    upkeep_s = _seconds(*store.command("upkeep"))
    for case, seconds in (("alone", ingest_s), ("with roll-ups", ingest_s + upkeep_s)):
        yield _figure("ingest", case, "10^6 samples/s", _SAMPLES / seconds / 1e6, at_least=1)


def _beside_pprof(fleet: Fleet, scratch: Path, timer: Path) -> Iterator[Figure]:
    store, dumps = Store(scratch / "small-store"), fleet.dumps[:_PPROF_DUMPS]
    store.add_symbols(fleet.binaries)
    store.run("ingest", *dumps)
    profiles = [scratch / f"{dump.stem}.pb.gz" for dump in dumps]
    for dump, profile in zip(dumps, profiles):
        output(WIDEPROF, "export", dump, "--symbols", store.folder / "symbols", "-o", profile)
    theirs_s = _seconds("go", "tool", "pprof", "-top", "-nodecount=100", *profiles)
    ours_s = _seconds(timer, store.folder, "functions")
    case = f"{len(dumps) * _SAMPLES_PER_DUMP:,} samples"
    yield _figure("top functions, whole process", case, "s", ours_s)
    yield _figure("go tool pprof -top", case, "s", theirs_s)
    yield _figure("faster than go tool pprof", case, "times", theirs_s / ours_s, at_least=10)


def _queries(store: Store, timer: Path) -> Iterator[Figure]:
    asked = [(question, *chosen) for question in ("functions", "flame") for chosen in _SELECTIONS]
    asked += [("lines", "a day", (), 5), ("series", "a day", (), 1), ("by=host", "a day", (), 1)]
    for question, case, filters, target_s in asked:
        answer = json.loads(output(timer, store.folder, question, *filters))
        if not filters and answer["samples"] != _SAMPLES:
            raise BenchError(f"{question} rests on {answer['samples']} samples, not {_SAMPLES}")
        for run, most_s in (("cold", target_s), ("warm", target_s), ("repeated", 0.05)):
            yield _figure(f"{question}, {run}", case, "s", answer[run], at_most=most_s)
    for sql in (
        "SELECT service, sum(value) FROM totals GROUP BY 1",
        "SELECT function, sum(value) FROM samples GROUP BY 1 ORDER BY 2 DESC LIMIT 100",
    ):
        command = store.command("query", f"{sql} -- {time.time()}")
        yield _figure("SQL", sql[:40], "s", _seconds(*command))
        yield _figure("SQL, repeated", sql[:40], "s", _seconds(*command), at_most=0.05)


def measure(bench: Bench) -> Iterator[Figure]:
    built("wideprof-fleet", "bin/wideprof-fleet")
    built("make_fleet", "bin/make_fleet")
    timer = built("time_queries", "bin/time_queries")
    store = Store(Path(os.environ.get("WIDEPROF_BENCH_STORE", bench.scratch / "store")))
    if not (store.folder / "catalog").exists():
        shape = {"hosts": _HOSTS, "hours": _HOURS, "dumps": 1, "samples": _SAMPLES_PER_DUMP}
        fleet = Fleet.make(bench.scratch / "fleet", **shape, services=20, width=200, branching=50)
        yield from _ingest(fleet, store)
        yield from _beside_pprof(fleet, bench.scratch, timer)
        shutil.rmtree(fleet.folder)
    table_bytes = sum(path.stat().st_size for path in store.folder.glob("tables/*/*/*"))
    yield _figure("tables", "with roll-ups", "bytes/sample", table_bytes / _SAMPLES, at_most=10)
    stacks = store.one("SELECT count(*) FROM (SELECT DISTINCT shard, node FROM stored_daily)")
    yield _figure("distinct stacks", "", "10^6", stacks / 1e6)
    yield from _queries(store, timer)
