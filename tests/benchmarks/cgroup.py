"""A cgroup of our own, which gives the exact CPU time of a family of processes."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from benchmarks.commands import BenchError


def _hierarchy() -> Path:
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, point, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(point)
    raise BenchError("cgroup v2 is not mounted, and CPU time is read from it")


class Cgroup:
    """Leaving the `with` block ends its processes and removes it."""

    def __init__(self, prefix: str = "wideprof-bench-") -> None:
        self._path = Path(tempfile.mkdtemp(prefix=prefix, dir=_hierarchy()))
        self._children: list[subprocess.Popen[str]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        (self._path / "cgroup.kill").write_text("1")
        for child in self._children:
            child.wait()
        while "populated 1" in (self._path / "cgroup.events").read_text():
            time.sleep(0.01)
        for folder, _, _ in os.walk(self._path, topdown=False):
            os.rmdir(folder)

    def spawn(self, *command: str | Path, below: str = "", **options: Any) -> subprocess.Popen[str]:
        """Returns once the command has been executed, in this cgroup or that one below it."""
        (self._path / below).mkdir(parents=True, exist_ok=True)
        procs = self._path / below / "cgroup.procs"
        child = subprocess.Popen(
            command,
            preexec_fn=lambda: procs.write_text(str(os.getpid())),
            text=True,
            errors="replace",
            **options,
        )
        self._children.append(child)
        return child

    def pids(self) -> list[int]:
        return [int(pid) for pid in (self._path / "cgroup.procs").read_text().split()]

    def cpu_s(self) -> float:
        """User and system time of every process that has been in it."""
        fields = dict(line.split() for line in (self._path / "cpu.stat").read_text().splitlines())
        return int(fields["usage_usec"]) / 1e6
