"""One emulated machine that runs shell snippets, as many as you like per boot.

    with Guest(MACHINES["6.12"]) as guest:
        result = guest.run("wideprof record -d 1s")
        dump = result.files["profile.wprof"]
"""

import io
import shlex
import socket
import subprocess
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from vm import builds, initramfs, kernels
from vm.debian import GuestError


@dataclass(frozen=True)
class Machine:
    """Vary one of MACHINES with dataclasses.replace."""

    kernel: kernels.Kernel
    cpu_model: str
    cpus: int = 2
    # Each instruction takes 2^shift cycles and nanoseconds, and instructions can be counted. The
    # CPUs then take turns on one thread.
    icount_shift: int | None = None
    command_line: str = ""
    modules: tuple[str, ...] = ()  # what a snippet can load with modprobe
    programs: tuple[Path, ...] = ()  # more to put in, with their libraries


MACHINES = {
    "6.1": Machine(kernels.X86_6_1, "qemu64"),
    "6.12": Machine(kernels.X86_6_12, "qemu64"),
    "arm64": Machine(kernels.ARM64_6_1, "cortex-a72,pmu=on"),
    "arm64-pauth": Machine(kernels.ARM64_6_1, "max,pauth-impdef=on"),
}

_BOARDS = {
    "amd64": ("qemu-system-x86_64", "q35", "ttyS0"),
    "arm64": ("qemu-system-aarch64", "virt", "ttyAMA0"),
}


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    files: dict[str, bytes]  # what the snippet left in its working folder

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def _pack(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        folder = tarfile.TarInfo("files")
        folder.type, folder.mode = tarfile.DIRTYPE, 0o777
        archive.addfile(folder)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _unpack(reply: bytes) -> Result:
    # Many files come as several archives, one after the other.
    with tarfile.open(fileobj=io.BytesIO(reply), ignore_zeros=True) as archive:
        files = {each.name: file.read() for each in archive if (file := archive.extractfile(each))}
    return Result(
        status=int(files.pop("status")),
        stdout=files.pop("stdout").decode(errors="replace"),
        stderr=files.pop("stderr").decode(errors="replace"),
        files={name.removeprefix("files/"): content for name, content in files.items()},
    )


class Guest:
    """Boots at the first snippet, and again at the next one after a crash or a timeout."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.build = builds.for_architecture(machine.kernel.architecture)
        self._scratch = tempfile.TemporaryDirectory(prefix="wideprof-guest-")
        self._console = Path(self._scratch.name, "console")
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.power_off()
        self._scratch.cleanup()

    def run(
        self, snippet: str, files: Mapping[str, bytes] | None = None, timeout_s: float = 120
    ) -> Result:
        """Runs it as root in busybox's sh, in a new folder that holds `files`.

        wideprof and the workloads are on PATH. The timeout is on this machine's clock.
        """
        path = ":".join([*map(str, self.build.folders()), "/bin", "/usr/bin"])
        script = f"export PATH={shlex.quote(path)}; {snippet}\n".encode()
        inputs = {f"files/{name}": content for name, content in (files or {}).items()}
        request = _pack({"snippet": script} | inputs)
        if self._running is None:
            self._running = self._boot()
            # Bytes that reach the port before the guest has opened it would be dropped.
            self._exchange(b"", timeout_s=120, doing="booting")
        return _unpack(self._exchange(b"%d\n%b" % (len(request), request), timeout_s, snippet))

    def console(self) -> str:
        return self._console.read_text(errors="replace")

    def power_off(self) -> None:
        if self._running is not None:
            qemu, port = self._running
            qemu.kill()
            qemu.wait()
            port.close()
            self._running = None

    def _exchange(self, request: bytes, timeout_s: float, doing: str) -> bytes:
        assert self._running is not None
        _, port = self._running
        port.settimeout(timeout_s)
        try:
            port.sendall(request)
            with port.makefile("rb") as stream:
                if size := stream.readline():
                    return stream.read(int(size))
            fault = "stopped"
        except TimeoutError:
            fault = f"did not answer within {timeout_s:g} s"
        except ConnectionError:
            fault = "stopped"
        self.power_off()
        tail = "\n".join(self.console().splitlines()[-60:])
        raise GuestError(f"the guest {fault}: {doing}\nIts console ends with:\n{tail}")

    def _boot(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        machine = self.machine
        archive = Path(self._scratch.name, "initramfs")
        initramfs.write(archive, machine.kernel, machine.modules, self.build, machine.programs)
        emulator, board, console = _BOARDS[machine.kernel.architecture]
        # The self-tests of the kernel's ciphers take seconds under emulation.
        command_line = f"console={console} quiet panic=-1 cryptomgr.notests {machine.command_line}"
        ours, theirs = socket.socketpair()
        options = {
            "-machine": board,
            "-accel": "tcg",
            "-cpu": machine.cpu_model,
            "-smp": str(machine.cpus),
            "-m": "1G",
            "-display": "none",
            "-nic": "none",
            "-serial": "stdio",
            "-kernel": str(machine.kernel.folder() / "vmlinuz"),
            "-initrd": str(archive),
            "-append": command_line,
            "-chardev": f"socket,id=snippets,fd={theirs.fileno()}",
        }
        if machine.icount_shift is not None:
            options["-icount"] = f"shift={machine.icount_shift}"
        # The emulator must not outlive a test run that is killed.
        command = ["setpriv", "--pdeathsig=KILL", emulator, "-nodefaults", "-no-reboot"]
        command += [word for option in options.items() for word in option]
        command += ["-device", "virtio-serial-pci", "-device", "virtserialport,chardev=snippets"]
        shared = [theirs.fileno()]
        with theirs, self._console.open("wb") as log:
            qemu = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=shared
            )
        return qemu, ours
