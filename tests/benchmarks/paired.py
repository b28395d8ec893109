"""Times a fixed job while a profiler records, and just before and after."""

import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.commands import info, output
from benchmarks.recorder import Tool, recording

_REPEATS = 7


@dataclass(frozen=True)
class Paired:
    """Each is for one run of the job."""

    alone_s: float
    added_s: float
    noise_s: float  # how far two such timings differ by chance
    profiler_cpu_s: float


def _time(script: str) -> list[float]:
    times = []
    for _ in range(_REPEATS):
        start = time.monotonic()
        output("sh", "-c", script)
        times.append(time.monotonic() - start)
    return times


def run(script: str, tool: Tool, hz: int, scratch: Path) -> Paired:
    before = _time(script)
    with recording(tool, hz, scratch) as recorder:
        # One run first, so that learning the job's binaries is not counted.
        output("sh", "-c", script)
        time.sleep(0.3)
        cpu_s = -recorder.cgroup.cpu_s()
        during = _time(script)
        cpu_s += recorder.cgroup.cpu_s()
        recorder.stop()
    after = _time(script)
    cpu_s /= _REPEATS
    if tool is Tool.WIDEPROF:
        cpu_s += info(recorder.dump)["cost"]["bpf_s"] / (_REPEATS + 1)
    alone_s = statistics.median(before + after)
    low, _, high = statistics.quantiles(before + after)
    drift_s = abs(statistics.median(before) - statistics.median(after))
    return Paired(alone_s, statistics.median(during) - alone_s, max(high - low, drift_s), cpu_s)
