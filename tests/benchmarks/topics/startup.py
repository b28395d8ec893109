"""How soon a recording on a busy machine begins, and what beginning and ending one costs."""

import bisect
import statistics
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks import workloads
from benchmarks.bench import Bench
from benchmarks.commands import info
from benchmarks.figure import Figure
from benchmarks.recorder import Tool, recording

_RUNS = 3
_FIRST_SAMPLE = "launch to first sample"


def _first_sample_unix_s(dump: Path) -> float:
    start = datetime.fromisoformat(info(dump)["start"])
    times = [start + timedelta(milliseconds=ms) for ms in range(1, 1000)]

    def samples_until(end: datetime) -> int:
        return int(info(dump, "--to", end.isoformat())["events"][0]["samples"])

    return times[bisect.bisect_left(times, 1, key=samples_until)].timestamp()


def _once(tool: Tool, hz: int, bench: Bench) -> dict[str, float]:
    with recording(tool, hz, bench.scratch) as recorder:
        seconds = {
            "launch to sampling": recorder.ready_unix_s - recorder.launched_unix_s,
            "CPU until sampling": recorder.cgroup.cpu_s(),
        }
        time.sleep(0.5)
        recorder.stop()
        cpu_s = recorder.cgroup.cpu_s()
    if tool is Tool.WIDEPROF:
        cpu_s += info(recorder.dump)["cost"]["bpf_s"]
        seconds[_FIRST_SAMPLE] = _first_sample_unix_s(recorder.dump) - recorder.launched_unix_s
    return seconds | {"CPU of a whole 0.5 s recording": cpu_s}


def measure(bench: Bench) -> Iterator[Figure]:
    for case in bench.cases(["mix"], [99]):
        with workloads.running(case.workload, bench.scratch):
            runs = {
                tool: [_once(tool, case.hz, bench) for _ in range(_RUNS)] for tool in bench.tools
            }
        for name in runs[Tool.WIDEPROF][0]:
            values = {
                tool: 1000 * statistics.median(run[name] for run in runs[tool])
                for tool in runs
                if name in runs[tool][0]
            }
            yield Figure(name, case, "ms", values, at_most=300 if name == _FIRST_SAMPLE else None)
