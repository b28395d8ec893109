"""What `wideprof stat` adds to a context switch, between two processes on one CPU.

On a machine with a PMU the figure includes reading the counters, so it is not held to the target.
"""

import json
import statistics
import tempfile
from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.commands import WIDEPROF, built, output
from benchmarks.figure import Figure
from benchmarks.recorder import Tool

_REPEATS = 7
# With the most that each may add, in microseconds. The host's is the method's own noise.
_MODES = {"-a": 0.03, "-a --by cpu": None, "-a --by process": 0.3, "--by process": 0.3}


def _switch_us(*command: str) -> float:
    printed = dict(line.split("=") for line in output(*command, "50000").splitlines())
    return int(printed["thousand_switches_ns"]) / 1e6


def measure(bench: Bench) -> Iterator[Figure]:
    ping_pong = str(built("workload_ping_pong", "tests/workloads/ping_pong"))
    has_pmu = json.loads(output(WIDEPROF, "stat", "--json", "-d", "10ms").split("\n")[0])["cycles"]
    with tempfile.NamedTemporaryFile(dir=bench.scratch) as rows:
        for mode, limit in _MODES.items():
            stat = [str(WIDEPROF), "stat", "-o", rows.name, *mode.split(), "--"]
            # In pairs, since the machine's speed drifts.
            pairs = [(_switch_us(ping_pong), _switch_us(*stat, ping_pong)) for _ in range(_REPEATS)]
            yield Figure(
                "added to a switch",
                f"stat {mode}",
                "us",
                {Tool.WIDEPROF: statistics.median(during - alone for alone, during in pairs)},
                at_most=None if has_pmu and "process" in mode else limit,
                note=f"of {statistics.median(alone for alone, _ in pairs):.2f}",
            )
