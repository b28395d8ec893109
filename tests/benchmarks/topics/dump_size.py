"""Bytes on disk for each sample, headers and dictionaries included."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.commands import info
from benchmarks.figure import Figure
from benchmarks.recorder import Tool


def measure(bench: Bench) -> Iterator[Figure]:
    for case in bench.cases():
        values = bench.each_tool(case, lambda trial: trial.dump.stat().st_size / trial.samples)
        seconds = info(bench.trial(Tool.WIDEPROF, case).dump)["duration_s"]
        target = 16 if case.hz == 999 else 48 if case.hz == 19 and seconds >= 60 else None
        yield Figure("a sample", case, "bytes", values, target, note=f"ours of {seconds:.0f} s")
