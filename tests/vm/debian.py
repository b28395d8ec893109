"""Unpacks Debian packages of any architecture into build/vm, leaving the machine's own alone."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
CACHE = PROJECT / "build/vm"


class GuestError(Exception):
    """A guest could not be prepared, or stopped answering."""


def run_tool(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> str:
    """Returns what the command prints, or raises with it."""
    done = subprocess.run(command, cwd=cwd, input=stdin, capture_output=True, text=True)
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise GuestError(f"{words} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


@functools.cache
def _apt_options(architecture: str) -> list[str]:
    """Options that give apt fresh lists and an empty set of installed packages."""
    state = CACHE / f"apt-{architecture}"
    (state / "lists/partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "Acquire::Languages": "none",
        "Dir::Cache": state,
        "Dir::State::Lists": state / "lists",
        "Dir::State::status": state / "status",
    }
    options = [f"-o{name}={value}" for name, value in settings.items()]
    run_tool("apt-get", *options, "update")
    return options


def dependencies(architecture: str, packages: Sequence[str]) -> list[str]:
    """The packages, and all that they need on an empty machine."""
    options = _apt_options(architecture)
    plan = run_tool("apt-get", *options, "install", "-s", "--no-install-recommends", *packages)
    return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A folder that takes the place of `folder` once whole, so no half of one is ever cached."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        stage = Path(scratch, "stage")
        stage.mkdir()
        yield stage
        shutil.rmtree(folder, ignore_errors=True)
        stage.rename(folder)


def unpack(architecture: str, packages: Sequence[str], root: Path) -> None:
    with tempfile.TemporaryDirectory() as downloads:
        run_tool("apt-get", *_apt_options(architecture), "download", *packages, cwd=Path(downloads))
        for archive in Path(downloads).iterdir():
            run_tool("dpkg", "-x", archive, root)
    # An absolute link would lead out of the root, to this machine's own files.
    for link in [path for path in root.rglob("*") if path.is_symlink()]:
        target = link.readlink()
        if target.is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))
