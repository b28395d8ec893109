"""Where the build's programs are, and running a command for its output."""

import json
import subprocess
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"
WIDEPROF = BUILD / "bin/wideprof"


class BenchError(Exception):
    """Something could not be measured."""


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")
    return done.stdout


def info(dump: Path, *options: str) -> Any:
    return json.loads(output(WIDEPROF, "info", dump, "--json", *options))


def built(target: str, path: str) -> Path:
    """Brings a CMake target up to date, and returns its file, given from the build folder."""
    output("cmake", "--build", BUILD, "--target", target)
    return BUILD / path
