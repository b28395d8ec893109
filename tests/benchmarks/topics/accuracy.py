"""Profiles of programs whose call chain, CPU shares and CPU time are known."""

import math
import re
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.commands import WIDEPROF, built, info, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool
from benchmarks.trial import folded_stacks

_CHAIN = ["main", "Run", "LargeFrame", "VariableFrame", "Compare", "Leaf"]
_SHARES = {"Fifty": 0.5, "Thirty": 0.3, "Twenty": 0.2}


def _record(bench: Bench, workload: str) -> tuple[list[tuple[list[str], int]], Figure]:
    """Its stacks, and the profile's CPU time against the workload's own getrusage."""
    dump = bench.scratch / f"{workload}.wprof"
    program = built(f"workload_{workload}", f"tests/workloads/{workload}")
    said = output(WIDEPROF, "record", "-F", "999", "-o", dump, "--", program, "2000")
    true_ns = 1000 * int(re.findall(r"cpu_us=(\d+)", said)[0])
    error = {Tool.WIDEPROF: 100 * abs(info(dump)["events"][0]["total"] / true_ns - 1)}
    return folded_stacks(dump), Figure("CPU time off getrusage", workload, "%", error, at_most=2)


def _is_wrong(stack: list[str]) -> bool:
    """The chain's functions, as far as a stack has any, must be its first few, in order."""
    known = [name for name in stack if name in _CHAIN]
    return known != _CHAIN[: len(known)]


def measure(bench: Bench) -> Iterator[Figure]:
    stacks, cpu_time = _record(bench, "bfd_pie")
    yield cpu_time
    wrong = {Tool.WIDEPROF: sum(count for stack, count in stacks if _is_wrong(stack))}
    whole = sum(count for stack, count in stacks if set(_CHAIN) <= set(stack))
    yield Figure("wrong chains", "bfd_pie", "samples", wrong, 0, note=f"{whole} have all of it")

    stacks, cpu_time = _record(bench, "shares")
    yield cpu_time
    total = sum(count for _, count in stacks)
    for function, share in _SHARES.items():
        seen = sum(count for stack, count in stacks if function in stack) / total
        error = {Tool.WIDEPROF: 100 * abs(seen - share)}
        three_sigma = 300 * math.sqrt(share * (1 - share) / total)
        yield Figure("share off the truth", function, "points", error, at_most=three_sigma)
