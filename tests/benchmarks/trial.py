"""One recording of one busy workload, with the running totals that the topics take apart.

Costs are differences between two moments of the same run, so start-up drops out of them. For both
tools a sample is a firing on a CPU that was not idle.
"""

import functools
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks import footprint, perf_script
from benchmarks.commands import WIDEPROF, BenchError, info, output
from benchmarks.recorder import Recorder, Tool


@dataclass(frozen=True)
class Moment:
    time_s: float
    process_s: float
    dump_bytes: int
    memory: footprint.Footprint


@dataclass(frozen=True)
class Totals:
    time_s: float
    cpu_s: float  # BPF included
    samples: int
    bpf_s: float = 0
    finished_late: int = 0

    def __sub__(self, earlier: "Totals") -> "Totals":
        return Totals(**{name: now - getattr(earlier, name) for name, now in vars(self).items()})


def _moment(recorder: Recorder) -> Moment:
    cgroup = recorder.cgroup
    size = recorder.dump.stat().st_size
    return Moment(recorder.elapsed_s(), cgroup.cpu_s(), size, footprint.measure(cgroup.pids()))


class Trial:
    def __init__(self, recorder: Recorder, seconds: float) -> None:
        """Watches the recorder for that long, then stops it."""
        self.tool, self.dump = recorder.tool, recorder.dump
        self.moments: list[Moment] = []
        if self.tool is Tool.WIDEPROF:
            self._watch_chunks(recorder, seconds)
        else:
            for share in (0.25, 1):
                time.sleep(max(0, seconds * share - recorder.elapsed_s()))
                self.moments.append(_moment(recorder))
        recorder.stop()

    def _watch_chunks(self, recorder: Recorder, seconds: float) -> None:
        """Our dump has running totals at the end of each chunk, so those are the moments."""
        size = 0
        while recorder.elapsed_s() < seconds + 0.5:
            time.sleep(0.02)
            if recorder.elapsed_s() > 0.5 and self.dump.stat().st_size > size:
                time.sleep(0.02)
                self.moments.append(_moment(recorder))
                size = self.moments[-1].dump_bytes
                if recorder.elapsed_s() > seconds - 0.2:
                    return
            elif recorder.elapsed_s() <= 0.5 and self.dump.exists():
                size = self.dump.stat().st_size

    @functools.cached_property
    def script(self) -> perf_script.Script:
        return perf_script.run(self.dump)

    def totals(self, moment: Moment) -> Totals:
        if self.tool is not Tool.WIDEPROF:
            end_s = self.script.samples[0].time_s + moment.time_s
            count = sum(not s.idle and s.time_s <= end_s for s in self.script.samples)
            return Totals(moment.time_s, moment.process_s, count)
        so_far = self.dump.with_suffix(".part")
        so_far.write_bytes(self.dump.read_bytes()[: moment.dump_bytes])
        facts = info(so_far)
        bpf_s = facts["cost"]["bpf_s"]
        return Totals(
            time_s=facts["duration_s"],
            cpu_s=moment.process_s + bpf_s,
            samples=facts["events"][0]["samples"],
            bpf_s=bpf_s,
            finished_late=facts["stacks"]["finished_late"],
        )

    @functools.cached_property
    def steady(self) -> Totals:
        """What was added after the first quarter of the run."""
        late = [moment for moment in self.moments if moment.time_s > self.moments[-1].time_s / 5]
        if len(late) < 2:
            raise BenchError("the run was too short to have a steady state: raise --seconds")
        return self.totals(late[-1]) - self.totals(late[0])

    @property
    def deferred_its_work(self) -> bool:
        """At a low rate perf sleeps until a buffer fills, which a short run may never see."""
        return self.moments[0].dump_bytes == self.moments[-1].dump_bytes

    @functools.cached_property
    def samples(self) -> int:
        if self.tool is Tool.WIDEPROF:
            return int(info(self.dump)["events"][0]["samples"])
        return sum(not sample.idle for sample in self.script.samples)


def folded_stacks(dump: Path) -> list[tuple[list[str], int]]:
    """Each stack of our dump (the process, then its frames from the outermost) and its count."""
    lines = output(WIDEPROF, "export", dump, "-f", "folded", "-o", "-").splitlines()
    parts = (line.rpartition(" ") for line in lines)
    return [(stack.split(";"), int(count)) for stack, _, count in parts]
