"""Packs a guest's whole file system: busybox, modules, our programs and their libraries."""

import functools
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from vm.builds import Build
from vm.debian import GuestError, run_tool
from vm.kernels import Kernel


@functools.cache
def _linked_to(program: Path) -> tuple[str, ...]:
    """The path of its loader and the names of its libraries; none for a script."""
    with program.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return ()
    headers = run_tool("readelf", "--program-headers", "--dynamic", program)
    return tuple(re.findall(r"(?:interpreter: |\(NEEDED\).*\[)(.+)\]", headers))


def _libraries(programs: Sequence[Path], build: Build) -> dict[Path, Path]:
    """Maps the guest's path of each library that the programs need to its path here."""
    folders = [f"usr/lib/{build.triplet}", f"lib/{build.triplet}"]
    ours = {program.name for program in programs}
    found: dict[Path, Path] = {}
    pending = list(programs)
    while pending:
        for needed in _linked_to(pending.pop()):
            name = Path(needed).name
            in_guest = Path("/", folders[0], needed)
            if name in ours or in_guest in found:
                continue
            candidates = [build.sysroot / folder / name for folder in folders]
            source = next((path for path in candidates if path.exists()), None)
            if source is None:
                raise GuestError(f"no library {name} under {build.sysroot}")
            found[in_guest] = source
            pending.append(source)
    return found


def write(
    archive: Path, kernel: Kernel, modules: Sequence[str], build: Build, extra: Sequence[Path]
) -> None:
    """Programs keep the paths that they have here, so a guest's dump can be named outside it."""
    programs = [*build.programs(), *extra]
    files = {program: program for program in programs} | _libraries(programs, build)
    files[Path("/bin/busybox")] = kernel.folder() / "busybox"
    files[Path("/modules/modules.builtin")] = kernel.folder() / "modules.builtin"
    files[Path("/init")] = Path(__file__).with_name("init.sh")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        root.chmod(0o755)
        for in_guest, source in files.items():
            copy = root / in_guest.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)
        for name, content in kernel.modules(["virtio_pci", "virtio_console", *modules]).items():
            (root / f"modules/{name}.ko").write_bytes(content)
        names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
        run_tool("cpio", "-o", "-Hnewc", "-R0:0", "-C65536", "-O", archive, cwd=root, stdin=names)
