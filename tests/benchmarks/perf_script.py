"""Reads perf's samples through `perf script`, which is also what unwinds them."""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cgroup import Cgroup
from benchmarks.commands import BenchError
from benchmarks.recorder import perf_environment

# In a stripped program the outermost frame has no name, so the one above it counts too.
_ROOT = re.compile(r"(_start|_dl_start_user|__libc_start_main\w*|(__GI_)?_*clone3?|start_thread)\b")
_HEADER = re.compile(r"\s*(.*?)\s+(-?\d+)\s+(\d+\.\d+):")


@dataclass(frozen=True)
class Sample:
    process: str
    idle: bool
    time_s: float
    frames: list[str]  # leaf first

    @property
    def complete(self) -> bool:
        """An exiting task has no user stack left to walk."""
        return "do_exit" in self.frames or any(_ROOT.match(name) for name in self.frames[-3:])


@dataclass(frozen=True)
class Script:
    samples: list[Sample]
    lost: int
    cpu_s: float


def run(dump: Path, *options: str) -> Script:
    # Looking up inlined calls would take perf twenty times as long, and is no part of unwinding.
    command = ["perf", "script", "-i", str(dump), "--no-inline"]
    command += ["-Fcomm,pid,time,ip,sym", "--show-lost-events"]
    with Cgroup() as cgroup, tempfile.TemporaryFile("w+", errors="replace") as printed:
        perf = cgroup.spawn(
            *command, *options, env=perf_environment(dump), stdout=printed, stderr=subprocess.PIPE
        )
        _, said = perf.communicate()
        if perf.returncode != 0:
            raise BenchError(f"perf script failed: {said.strip()}")
        cpu_s = cgroup.cpu_s()
        printed.seek(0)
        lines = printed.read().splitlines()
    samples: list[Sample] = []
    lost = 0
    for line in lines:
        if line.startswith("\t"):
            samples[-1].frames.append(line.split(maxsplit=1)[-1])
        elif "PERF_RECORD_LOST" in line:
            lost += int(line.split()[-1])
        elif header := _HEADER.match(line):
            samples.append(Sample(header[1], header[2] == "0", float(header[3]), []))
    return Script(samples, lost, cpu_s)
