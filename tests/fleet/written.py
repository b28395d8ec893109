"""Dumps written from plain lists, so that a test knows every right answer."""

import hashlib
import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fleet.stores import Store
from reading import dump
from reading.dump import message, zigzag_deltas

START = 1_780_272_000  # 2026-06-01 00:00 UTC
PERIOD_NS = 10**7
UNITS = {"cpu": "nanoseconds", "locks": "nanoseconds", "memory": "bytes"}


class Stack(NamedTuple):
    """`frames` are outermost first, with ";" between. Each is NAME or BINARY!NAME, where NAME is a
    function, "inner<outer" for an inlined call, or a number for an unnamed frame."""

    service: str
    frames: str
    count: int
    event: str = "cpu"
    weight: int = PERIOD_NS  # of each


def counters(counts: Sequence[int | None]) -> list[bytes]:
    """Cycles and instructions; None is a counter that never ran."""
    pairs = zip(("cycles", "instructions"), counts)
    return [message(name, "", value or 0, 100, 0 if value is None else 100) for name, value in pairs]


def repeated(number: int, values: Sequence[Any]) -> bytes:
    return b"".join(dump.field(number, value) for value in values)


@dataclass
class Window:
    host: str
    minute: int
    stacks: Sequence[Stack]
    labels: dict[str, str] = field(default_factory=dict)
    platform: str = "Zen"
    build_id: bytes = b"\1"  # of the binary "app"
    target: str = "the whole machine"
    host_counts: Sequence[int | None] = ()
    service_counts: dict[str, Sequence[int | None]] = field(default_factory=dict)
    busy_seconds: float | None = None
    weight: float = 1
    campaign: str = ""

    def chunk(self) -> bytes:
        events = list(dict.fromkeys(stack.event for stack in self.stacks))
        services = list(dict.fromkeys(stack.service for stack in self.stacks))
        paths = [stack.frames.split(";") for stack in self.stacks]
        frames = [frame.rpartition("!")[::2] for path in paths for frame in path]
        binaries = list(dict.fromkeys(binary for binary, _ in frames))
        calls = [[] if name.isdigit() else name.split("<") for _, name in frames]
        names = [name for call in calls for name in call]
        cgroups = [f"/system.slice/{service}.service" for service in services]
        strings = list(dict.fromkeys([*services, *cgroups, *names, "app.c"]))
        ids = {text: i for i, text in enumerate(strings, 1)}
        offsets = [int(name) if name.isdigit() else 0 for _, name in frames]
        host = message(self.host, "6.1.0", b"", "x86_64", self.platform, 2)
        host += repeated(7, [message(*label) for label in self.labels.items()])
        header = message(host, (START + 60 * self.minute) * 10**9, self.target)
        header += repeated(4, [message(event, UNITS.get(event, "count")) for event in events])
        zeros = [0] * len(self.stacks)
        frame_columns = message(
            [binaries.index(binary) for binary, _ in frames],
            deltas_within(offsets, [binary for binary, _ in frames]),
            [len(call) for call in calls],
            [ids[name] for name in names],
            [ids["app.c"]] * len(names),
            [len(name) for name in names],
        )
        sample_columns = message(
            zeros,
            zeros,
            [events.index(stack.event) for stack in self.stacks],
            deltas_within([s.weight * s.count for s in self.stacks], [s.event for s in self.stacks]),
            [services.index(stack.service) for stack in self.stacks],
            zeros,
            zeros,
            [len(path) for path in paths],
            [0] * len(frames),
            [stack.count - 1 for stack in self.stacks],
        )
        threads = [
            message(pid, pid, ids[service], ids[service], 0, 0, 0, 0, ids[cgroup])
            for pid, (service, cgroup) in enumerate(zip(services, cgroups), 1)
        ]
        return b"".join(
            [
                dump.field(1, header),
                repeated(3, strings),
                repeated(4, [self.binary(i, name) for i, name in enumerate(binaries)]),
                repeated(5, threads),
                dump.field(6, frame_columns),
                dump.field(7, sample_columns),
                self.gauge(),
                dump.field(9, self.totals(len(events))),
                dump.LAST,
            ]
        )

    def binary(self, number: int, name: str) -> bytes:
        if name.startswith("["):
            return message(number, 1, name)
        return message(number, 0, f"/nowhere/{name or 'app'}", name or self.build_id)

    def gauge(self) -> bytes:
        if self.busy_seconds is None:
            return b""
        value = b"\x19" + struct.pack("<d", self.busy_seconds)
        return dump.field(8, message(0, "busy_cpu_seconds") + value)

    def totals(self, events: int) -> bytes:
        cgroups = [
            message(f"/system.slice/{service}.service", 10**9) + repeated(3, counters(counts))
            for service, counts in self.service_counts.items()
        ]
        head = message(60 * 10**9) + repeated(2, [b""] * events)
        return head + repeated(3, counters(self.host_counts)) + repeated(8, cgroups)


def deltas_within(values: Sequence[int], groups: Sequence[str]) -> list[int]:
    previous: dict[str, int] = {}
    deltas = []
    for value, group in zip(values, groups):
        deltas.append(zigzag_deltas([previous.get(group, 0), value])[1])
        previous[group] = value
    return deltas


def deliver(store: Store, windows: Sequence[Window]) -> None:
    """Leaves them pending, as the collector does."""
    (store.folder / "raw/pending").mkdir(parents=True, exist_ok=True)
    for window in windows:
        key = f"{window.host}/{window.minute}/{window.campaign}"
        name = hashlib.sha256(key.encode()).hexdigest()[:32]
        folder = store.folder / "raw/dumps" / name[:2]
        folder.mkdir(parents=True, exist_ok=True)
        dump.write_chunks(folder / f"{name}.wprof", window.chunk())
        delivery = {"key": key, "host": "", "host_id": window.host, "labels": {}}
        delivery |= {"clock_skew_ns": 0, "has_spare_counters": False}
        delivery |= {"weight": window.weight, "campaign": window.campaign, "received_unix_ns": 1}
        (store.folder / f"raw/pending/{name}.json").write_text(json.dumps(delivery))


def fill(store: Store, windows: Sequence[Window]) -> Store:
    deliver(store, windows)
    store.run("ingest")
    return store
