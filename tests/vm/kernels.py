"""The kernels that guests boot: Debian's newest build of each series."""

import lzma
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from vm import debian


@dataclass(frozen=True)
class Kernel:
    architecture: str  # as Debian spells it
    metapackage: str

    def folder(self) -> Path:
        """Holds vmlinuz, busybox and the modules. Downloads them the first time."""
        folder = debian.CACHE / self.metapackage
        if folder.exists():
            return folder
        needed = debian.dependencies(self.architecture, [self.metapackage])
        image = next(name for name in needed if re.match(r"linux-image-\d+\.\d+\.\d", name))
        with debian.staged(folder) as stage:
            root = stage.with_name("root")
            debian.unpack(self.architecture, [image, "busybox-static"], root)
            next(root.glob("boot/vmlinuz-*")).rename(stage / "vmlinuz")
            next(root.rglob("bin/busybox")).rename(stage / "busybox")
            next(root.rglob("modules.builtin")).rename(stage / "modules.builtin")
            (stage / "modules").mkdir()
            for module in list(root.rglob("*.ko*")):
                module.rename(stage / "modules" / module.name.replace("-", "_"))
        return folder

    def modules(self, names: Iterable[str]) -> dict[str, bytes]:
        """The named modules and those that they depend on, uncompressed."""
        found: dict[str, bytes] = {}
        built_in = (self.folder() / "modules.builtin").read_text()
        for name in names:
            if f"/{name}.ko" in built_in:
                continue
            path = next(self.folder().glob(f"modules/{name.replace('-', '_')}.ko*"), None)
            if path is None:
                raise debian.GuestError(f"{self.metapackage} has no module {name}")
            content = path.read_bytes()
            if path.suffix == ".xz":
                content = lzma.decompress(content)
            needs = b"".join(re.findall(rb"\0depends=([\w,-]*)\0", content)).decode()
            found |= self.modules(filter(None, needs.split(",")))
            found[name] = content
        return found


X86_6_1 = Kernel("amd64", "linux-image-cloud-amd64")
X86_6_12 = Kernel("amd64", "linux-image-6.12-cloud-amd64")
ARM64_6_1 = Kernel("arm64", "linux-image-cloud-arm64")
ARM64_6_12 = Kernel("arm64", "linux-image-6.12-cloud-arm64")
