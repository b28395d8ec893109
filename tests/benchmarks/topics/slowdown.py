"""How much longer a CPU-bound job takes while it is profiled, the interrupt included."""

from collections.abc import Iterator

from benchmarks import paired
from benchmarks.bench import Bench
from benchmarks.figure import Figure


def measure(bench: Bench) -> Iterator[Figure]:
    script = f"head -c 400000 '{bench.scratch}/words.txt' | /usr/bin/xz -6 -T1 >/dev/null"
    for hz in bench.rates_hz or [999]:
        runs = {tool: paired.run(script, tool, hz, bench.scratch) for tool in bench.tools}
        values = {
            tool: 100 * run.added_s / run.alone_s if run.added_s > run.noise_s else None
            for tool, run in runs.items()
        }
        noise = ", ".join(f"{100 * run.noise_s / run.alone_s:.1f}" for run in runs.values())
        yield Figure("slowdown", f"xz, {hz} Hz", "%", values, note=f"- is within noise: {noise}")
