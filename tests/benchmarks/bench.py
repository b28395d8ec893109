"""What the topics share: the user's selection, and recordings that several of them read."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.recorder import Tool, recording
from benchmarks.trial import Trial
from benchmarks.workloads import WORKLOADS, running

RATES_HZ = (19, 99, 999)


@dataclass(frozen=True)
class Case:
    workload: str
    hz: int

    def __str__(self) -> str:
        return f"{self.workload}, {self.hz} Hz"


# These have targets that only a long run can show.
_LONG_S = {Case("mix", 19): 60, Case("mix", 999): 24}


@dataclass
class Bench:
    scratch: Path  # holds the workloads' inputs and the dumps
    tools: Sequence[Tool]
    # Each is None unless the user chose.
    workloads: Sequence[str] | None
    rates_hz: Sequence[int] | None
    seconds: float | None
    _trials: dict[tuple[Tool, Case], Trial] = field(default_factory=dict)

    def cases(
        self,
        names: Sequence[str] = tuple(WORKLOADS),
        rates_hz: Sequence[int] = RATES_HZ,
    ) -> Iterator[Case]:
        """The user's selection, else the topic's."""
        for hz in self.rates_hz or rates_hz:
            for name in self.workloads or names:
                yield Case(name, hz)

    def _length_s(self, tool: Tool, case: Case) -> float:
        if tool is Tool.WIDEPROF:
            usual_s = _LONG_S.get(case, 8)
            return self.seconds or usual_s
        if tool is Tool.PERF_FP and case.hz < 500 and not self.seconds:
            return 1  # it would need minutes to fill a buffer and show a cost
        # perf has nothing to warm up, and is slow to read back.
        return (self.seconds or 8) / 2

    def trial(self, tool: Tool, case: Case) -> Trial:
        if (tool, case) not in self._trials:
            seconds = self._length_s(tool, case)
            print(f"bench: {tool} on {case}, {seconds:g} s", file=sys.stderr)
            with (
                running(case.workload, self.scratch),
                recording(tool, case.hz, self.scratch) as recorder,
            ):
                self._trials[tool, case] = Trial(recorder, seconds)
        return self._trials[tool, case]

    def each_tool(
        self, case: Case, value: Callable[[Trial], float | None]
    ) -> dict[Tool, float | None]:
        return {tool: value(self.trial(tool, case)) for tool in self.tools}
