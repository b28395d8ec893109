"""Resident memory of all the profiler's processes, plus its BPF maps and perf buffers."""

import os
from collections.abc import Iterator

from benchmarks.bench import Bench, Case
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from benchmarks.trial import Trial

_MB = 1e6


def _steady(trial: Trial) -> float:
    return trial.moments[-1].memory.now_bytes / _MB


def _peak(trial: Trial) -> float:
    return max(moment.memory.peak_bytes for moment in trial.moments) / _MB


def _growth(trial: Trial, case: Case) -> Iterator[Figure]:
    last = trial.moments[-1]
    samples = trial.totals(last).samples
    for moment in reversed(trial.moments):
        if (fewer := trial.totals(moment).samples) * 10 <= samples:
            ratio = {Tool.WIDEPROF: last.memory.now_bytes / moment.memory.now_bytes}
            note = f"{moment.memory.now_bytes / _MB:.1f} MB at {fewer} samples, "
            note += f"{_steady(trial):.1f} at {samples}"
            yield Figure("after ten times the samples", case, "x", ratio, at_most=1.05, note=note)
            return


def measure(bench: Bench) -> Iterator[Figure]:
    budget = 40 + 0.5 * max(0, (os.cpu_count() or 1) - 2)
    for case in bench.cases(["mix", "build"]):
        target = budget if case == Case("mix", 19) else None
        yield Figure("steady", case, "MB", bench.each_tool(case, _steady), target)
        yield Figure("peak", case, "MB", bench.each_tool(case, _peak), target)
        yield from _growth(bench.trial(Tool.WIDEPROF, case), case)
