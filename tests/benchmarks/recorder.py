"""Starts and stops each profiler on the whole machine, in a cgroup of its own."""

import contextlib
import enum
import itertools
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.cgroup import Cgroup
from benchmarks.commands import WIDEPROF, BenchError

_serial = itertools.count()


class Tool(enum.StrEnum):
    WIDEPROF = "wideprof"
    PERF_DWARF = "perf dwarf"
    PERF_FP = "perf -g"


def perf_environment(dump: Path) -> dict[str, str]:
    """Keeps perf's build-id cache beside its dump, and the user's settings and servers out."""
    return {"HOME": str(dump.parent), "PATH": os.environ["PATH"]}


class Recorder:
    """Is sampling from the end of its constructor until `stop`."""

    def __init__(self, tool: Tool, hz: int, dump: Path, cgroup: Cgroup) -> None:
        self.tool, self.dump, self.cgroup = tool, dump, cgroup
        options: list[str | Path] = ["record", "-a", "-F", str(hz), "-o", dump]
        if tool is Tool.WIDEPROF:
            command = [WIDEPROF, *options]
        else:
            stacks = ["-z", "--call-graph", "dwarf"] if tool is Tool.PERF_DWARF else ["-g"]
            # perf starts its command once it samples, and stops when that ends.
            wait = ["sh", "-c", "echo perf: recording; read line; exit 0"]
            command = ["perf", *options, "-e", "cpu-clock", *stacks, "--", *wait]
        self._process = cgroup.spawn(
            *command,
            env=perf_environment(dump),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.launched_unix_s = time.time()
        assert self._process.stdout is not None
        said = ""
        while ": recording" not in said:
            if not (line := self._process.stdout.readline()):
                raise BenchError(f"{tool} did not start: {said.strip()}")
            said += line
        self.ready_unix_s = time.time()
        self._ready_s = time.monotonic()

    def elapsed_s(self) -> float:
        return time.monotonic() - self._ready_s

    def stop(self) -> None:
        if self.tool is Tool.WIDEPROF:
            self._process.send_signal(signal.SIGINT)
        said, _ = self._process.communicate()
        if self._process.returncode != 0:
            raise BenchError(f"{self.tool} ended with {self._process.returncode}: {said.strip()}")


@contextlib.contextmanager
def recording(tool: Tool, hz: int, scratch: Path) -> Iterator[Recorder]:
    """The dump stays in `scratch` afterwards."""
    with Cgroup() as cgroup:
        yield Recorder(tool, hz, scratch / f"dump-{next(_serial)}", cgroup)
