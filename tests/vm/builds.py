"""The programs that go into a guest: this machine's own build, or one cross-compiled for arm64."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from vm import debian
from vm.debian import CACHE, PROJECT, GuestError, run_tool


@dataclass(frozen=True)
class Build:
    root: Path
    sysroot: Path  # where its libraries are
    triplet: str

    def folders(self) -> list[Path]:
        return [self.root / "bin", self.root / "tests/workloads"]

    def programs(self) -> list[Path]:
        binaries, workloads = self.folders()
        if not (binaries / "wideprof").exists():
            raise GuestError(f"{binaries} has no wideprof. Run: cmake --build --preset default")
        files = filter(Path.is_file, workloads.glob("*"))
        return [binaries / "wideprof", *(path for path in files if os.access(path, os.X_OK))]


def _arm64_sysroot() -> Path:
    """The libraries of the native build, for arm64. aarch64.cmake knows this folder."""
    groups = re.findall(r"^build .*", (PROJECT / "scripts/packages.txt").read_text(), re.MULTILINE)
    packages = ["libstdc++6", *re.findall(r"\S+-dev\b", " ".join(groups))]
    sysroot = CACHE / "sysroot-arm64"
    contents = sysroot / "packages"
    if not contents.exists() or contents.read_text().split() != packages:
        with debian.staged(sysroot) as stage:
            debian.unpack("arm64", debian.dependencies("arm64", packages), stage)
            (stage / contents.name).write_text("\n".join(packages))
    return sysroot


@functools.cache
def for_architecture(architecture: str) -> Build:
    if architecture == "amd64":
        return Build(PROJECT / "build", Path("/"), "x86_64-linux-gnu")
    build = Build(CACHE / "build-arm64", _arm64_sysroot(), "aarch64-linux-gnu")
    if not (build.root / "build.ninja").exists():
        run_tool("cmake", "--preset", "arm64-guest", cwd=PROJECT)
    run_tool("cmake", "--build", build.root, "--target", "wideprof", "workloads")
    return build
