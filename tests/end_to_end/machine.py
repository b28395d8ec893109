"""Where snippets run: this machine, or anything else with the same `run`, such as a guest."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from end_to_end.recording import Recording

BUILD = Path(__file__).resolve().parents[2] / "build"
WORKLOADS = BUILD / "tests/workloads"
_PRELUDE = Path(__file__).with_name("prelude.sh").read_text()
_EPILOGUE = "wideprof export -f folded -o - >folded\nwideprof info profile.wprof --json >info"
_SKIPPED = 77


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    files: dict[str, bytes]


@dataclass(frozen=True)
class Machine:
    # Runs a POSIX shell script as root in an empty folder, with wideprof and the workloads on PATH.
    run: Callable[[str], Result]
    hz: int = 999  # $HZ in a snippet
    ms: int = 200  # $MS: how long a spin must be to get enough samples

    def shell(self, snippet):
        """Runs a snippet after prelude.sh. It must succeed."""
        result = self.run(f"HZ={self.hz} MS={self.ms}\n{_PRELUDE}\n{snippet}")
        if result.status == _SKIPPED:
            pytest.skip(result.stderr.strip())
        assert result.status == 0, f"the snippet's status is {result.status}:\n{result.stderr}"
        return result

    def record(self, snippet):
        """Runs a snippet that leaves a profile.wprof, and reads that where it was recorded."""
        return Recording(self.shell(f"{snippet}\n{_EPILOGUE}"), self.hz, self.ms)


@dataclass(frozen=True)
class Case:
    """A test that any machine can run: `case.check(machine.record(case.snippet))`."""

    name: str
    snippet: str
    check: Callable[[Recording], None]
    heavy: bool = False  # takes seconds of CPU time even without emulation


class Cases(list):
    def add(self, snippet, name=None, heavy=False):
        """Decorates the check of a new case."""

        def register(check):
            self.append(Case(name or check.__name__, snippet, check, heavy))
            return check

        return register


def require_bpf():
    if os.geteuid() != 0 or not os.path.exists("/sys/kernel/btf/vmlinux"):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("loading BPF needs root and a kernel with BTF: run sudo scripts/test")


def run_here(folder, script, timeout_s=120):
    """Machine.run for this machine. Whatever the script leaves running is killed."""
    path = f"{BUILD / 'bin'}:{WORKLOADS}:{os.environ['PATH']}:/usr/sbin"
    stdout, stderr = folder / ".stdout", folder / ".stderr"
    with stdout.open("wb") as out, stderr.open("wb") as err:
        shell = subprocess.Popen(
            ["env", "--default-signal", "sh", "-c", script],
            cwd=folder,
            env={"PATH": path, "HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
    try:
        status = shell.wait(timeout_s)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    files = {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    text = [file.read_text(errors="replace") for file in (stdout, stderr)]
    return Result(status, *text, files)
