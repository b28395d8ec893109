"""The memory that a profiler holds: its processes', its BPF maps' and its perf buffers'."""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Footprint:
    now_bytes: int
    peak_bytes: int  # with each process at its own peak


def _field(text: str, name: str) -> int:
    match = re.search(rf"^{name}:\s+(\d+)", text, re.MULTILINE)
    return int(match[1]) if match else 0


def _resident_kib(smaps: str) -> int:
    total = 0
    for region in re.split(r"^(?=[0-9a-f]+-[0-9a-f]+ )", smaps, flags=re.MULTILINE):
        if "anon_inode:[perf_event]" in region:
            # All of it is pinned, though only some kernels count it as resident.
            total += _field(region, "Size")
        elif "anon_inode:bpf-map" not in region:  # counted whole, by its descriptor
            total += _field(region, "Rss")
    return total


def measure(pids: Iterable[int]) -> Footprint:
    resident_kib = given_back_kib = 0
    map_bytes: dict[int, int] = {}
    for pid in pids:
        process = Path(f"/proc/{pid}")
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            resident_kib += _resident_kib((process / "smaps").read_text())
            status = (process / "status").read_text()
            given_back_kib += _field(status, "VmHWM") - _field(status, "VmRSS")
        for descriptor in process.glob("fdinfo/*"):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                text = descriptor.read_text()
                if "map_type:" in text:
                    map_bytes[_field(text, "map_id")] = _field(text, "memlock")
    now = resident_kib * 1024 + sum(map_bytes.values())
    return Footprint(now, now + given_back_kib * 1024)
