"""The share of a busy machine's CPU that leaving the profiler on takes, the interrupt aside."""

import os
from collections.abc import Iterator

from benchmarks.bench import Bench, Case
from benchmarks.figure import Figure
from benchmarks.trial import Trial


def _percent(trial: Trial) -> float | None:
    if trial.deferred_its_work:
        return None
    return 100 * trial.steady.cpu_s / trial.steady.time_s / (os.cpu_count() or 1)


def measure(bench: Bench) -> Iterator[Figure]:
    for case in bench.cases(["mix", "build"]):
        target = 0.05 if case == Case("mix", 19) else None
        yield Figure("steady CPU", case, "% of machine", bench.each_tool(case, _percent), target)
