"""How long the commands that read a dump take on a million samples."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import WIDEPROF, built, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool

_SAMPLES = 1_000_000


def seconds(*command: str | Path) -> float:
    start = time.monotonic()
    output(*command)
    return time.monotonic() - start


def median_seconds(*arguments: str | Path) -> float:
    return statistics.median(seconds(WIDEPROF, *arguments) for _ in range(3))


def large_dump(bench: Bench, samples: int = _SAMPLES) -> Path:
    dump = bench.scratch / "large.wprof"
    compiler = output("/usr/bin/g++", "-print-prog-name=cc1plus").strip()
    libc = output("/usr/bin/g++", "-print-file-name=libc.so.6").strip()
    binaries = [Path(path).resolve() for path in (compiler, libc, "/usr/bin/python3")]
    output(built("make_large_dump", "bin/make_large_dump"), dump, str(samples), *binaries)
    return dump


def measure(bench: Bench) -> Iterator[Figure]:
    dump = large_dump(bench)
    for command, target in (("report", 1), ("report --by process", 1), ("info", None)):
        median = median_seconds(*command.split(), dump)
        yield Figure(command, "10^6 generated samples", "s", {Tool.WIDEPROF: median}, target)
