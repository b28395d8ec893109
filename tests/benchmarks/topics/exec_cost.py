"""What a fork and exec costs the profiler, and how much longer it takes."""

from collections.abc import Iterator

from benchmarks import paired
from benchmarks.bench import Bench
from benchmarks.figure import Figure

_EXECS = 300


def measure(bench: Bench) -> Iterator[Figure]:
    script = f"for n in $(seq {_EXECS}); do /bin/true; done"
    to_us = 1e6 / _EXECS
    for hz in bench.rates_hz or [19]:
        runs = {tool: paired.run(script, tool, hz, bench.scratch) for tool in bench.tools}
        case = f"/bin/true, {hz} Hz"
        cpu = {tool: run.profiler_cpu_s * to_us for tool, run in runs.items()}
        yield Figure("profiler's CPU per exec", case, "us", cpu)
        added = {tool: run.added_s * to_us for tool, run in runs.items()}
        note = f"of {min(run.alone_s for run in runs.values()) * to_us:.0f}; noise "
        note += ", ".join(f"{run.noise_s * to_us:.0f}" for run in runs.values())
        yield Figure("added to the exec", case, "us", added, note=note)
